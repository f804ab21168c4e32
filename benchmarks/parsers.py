"""How each parser's CPU time grows with the size of awkward input.

    python benchmarks/parsers.py [--count 1000] [--seeds 3] [PARSER ...]

It reads each shape at one size and at four times that, and lists the cases that crash, that grow faster than
their bytes, or that are slow for their bytes. It exits with 1 if there are any.
"""

import argparse
import gc
import resource
import sys
import traceback
from pathlib import Path
from random import Random

from polars.exceptions import PanicException

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.awkward import PACKED_PARSERS, PARSERS, SHAPES, Parser

MOST_GROWTH = 2  # of the time for each byte, when the input is four times as large
MOST_MICROSECONDS = 3  # for each byte
NOISE_SECONDS = 0.03
CHILD_SECONDS = 1  # to start the process that unpacks


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(parser: Parser, shape: str, seed: int, count: int) -> tuple[int, float]:
    """Returns the body's size in bytes, and the seconds that reading it takes."""
    body = parser.encode(SHAPES[shape](Random(seed), count))
    began = cpu_seconds()
    parser.read(body)
    return len(body), cpu_seconds() - began


def explore(name: str, count: int, seeds: int) -> int:
    """Prints the parser's findings and its slowest case, and gives the number of findings."""
    parser, findings, rates = (PARSERS | PACKED_PARSERS)[name], 0, {}
    floor = CHILD_SECONDS if name in PACKED_PARSERS else NOISE_SECONDS
    measure(parser, "plain", 0, 100)  # loads what the parser imports
    gc.freeze()  # as the sidecar does, or a full collection would walk every module
    for shape in SHAPES:
        for seed in range(seeds if shape == "mixture" else 1):
            try:
                (few, quick), (many, slow) = (measure(parser, shape, seed, n) for n in (count, 4 * count))
            except (Exception, PanicException):
                print(f"  {name}, {shape}, seed {seed}: {traceback.format_exc(-3)}")
                findings += 1
                continue
            rate = rates[shape] = max(slow - floor, 0) / many * 1e6
            if rate > MOST_MICROSECONDS or slow - floor > MOST_GROWTH * quick * many / few:
                print(
                    f"  {name}, {shape}, seed {seed}: {few:,} B in {quick:.3f} s, {many:,} B in {slow:.3f} s"
                )
                findings += 1
    slowest = max(rates, key=lambda shape: rates[shape])
    print(f"{name}: {floor} s and at most {rates[slowest]:.2f} microseconds a byte ({slowest})", flush=True)
    return findings


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("parsers", nargs="*", default=[*PARSERS, *PACKED_PARSERS])
    arguments.add_argument("--count", type=int, default=1000)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    sys.exit(sum(explore(name, options.count, options.seeds) for name in options.parsers) > 0)


if __name__ == "__main__":
    main()
