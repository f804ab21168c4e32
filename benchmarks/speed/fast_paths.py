"""What each hand-written fast path of ingest gives. docs/validation.md has the results.

Two real sidecars get the same requests in alternating rounds, and one of them has the fast path switched off.
The figure is the median ratio of their CPU time, from HTTP to the commit. No window closes. A request has
1,000 rows of 30 numbers, a cohort, a UUID and a time.
Arguments choose fast paths by their function's name.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.speed import load
from benchmarks.speed.measuring import cpu_seconds
from benchmarks.speed.protocols import TABLES, protobuf_bodies
from benchmarks.speed.served import rows, served
from support.senders import PROTOBUF
from support.sidecar import Sidecar

ROUNDS, ROWS = 5, 1000


class FastPath(NamedTuple):
    module: str  # It is below daews.ingest.
    function: str
    replacement: str  # Source code that takes the general path, in the namespace of the module.
    formats: tuple[str, ...]


FAST_PATHS = [
    FastPath("formats.json_rows", "_read_uniform_rows", "lambda *_: None", ("JSON", "JSON Lines")),
    FastPath("formats.csv_table", "_may_have_bad_rows", "lambda *_: True", ("CSV",)),
    FastPath("values.numbers", "_read_plain_numbers", "lambda *_: None", ("CSV",)),
    FastPath("values.categories", "_is_already_normal", "lambda *_: False", ("Arrow",)),
    FastPath("protocols.otlp_wire", "_MAX_KNOWN_ATTRIBUTES", "0", ("OTLP",)),
]


@contextmanager
def switched_off(path: FastPath) -> Iterator[None]:
    """Processes that start meanwhile run without the fast path."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(
            f"import daews.ingest.{path.module} as module\n"
            f"assert module.{path.function}\n"
            f"module.{path.function} = eval({path.replacement!r}, vars(module))\n"
            f"open({folder!r} + '/patched', 'w').close()\n"
        )
        search_path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        with patch.dict(os.environ, PYTHONPATH=search_path):
            yield
        if not Path(folder, "patched").exists():  # Python goes on if sitecustomize fails.
            raise RuntimeError(f"{path.function} was not switched off")


def cost(sidecar: Sidecar, requests: list[bytes]) -> float:
    before = cpu_seconds(sidecar.process.pid)
    load.fire(sidecar.port, requests)
    return cpu_seconds(sidecar.process.pid) - before


def new_requests(format_name: str) -> list[bytes]:
    """The requests of one round. None of them is a retry."""
    count = 50 if format_name in TABLES else 10
    table = load.with_ids(rows(0, 1, ROWS * count))
    if format_name == "OTLP":
        bodies = protobuf_bodies(table.head(ROWS), count)
        return [load.request("/v1/logs", body, PROTOBUF) for body in bodies]
    media_type, write = TABLES[format_name]
    headers = {"Content-Type": media_type}
    return [load.request(load.ROWS_PATH, write(part), headers) for part in table.iter_slices(ROWS)]


def gain(usual: Sidecar, slowed: Sidecar, format_name: str) -> float:
    ratios = []
    for _ in range(1 + ROUNDS):
        requests = new_requests(format_name)
        ratios.append(cost(slowed, requests) / cost(usual, requests))
    return statistics.median(ratios[1:])  # The first round loads libraries.


if __name__ == "__main__":
    for path in FAST_PATHS:
        if sys.argv[1:] and path.function not in sys.argv[1:]:
            continue
        reference = load.past(each=50, windows=30)
        settings = {"id": "id", "grace": "1000d"}
        with (
            served(reference, **settings) as usual,
            switched_off(path),
            served(reference, **settings) as slowed,
        ):
            for name in path.formats:
                print(f"{path.function}, {name}: {gain(usual, slowed, name):.2f} times", flush=True)
