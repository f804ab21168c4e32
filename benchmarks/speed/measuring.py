"""Measures CPU time and memory for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

DAEWS = Path(sys.executable).with_name("daews")
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
_ROOT = Path(__file__).resolve().parents[2]
# With this variable a process imports the daews of this checkout, whichever one is installed.
THIS_CHECKOUT = {"PYTHONPATH": os.pathsep.join([str(_ROOT / "exporter"), str(_ROOT / "tests")])}


def on_one_core() -> None:
    """Pins this process to the last core, which leaves the first to whatever sends the load."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def public_data(name: str) -> Path:
    if "DAEWS_DATA_DIR" not in os.environ:
        sys.exit(
            f"set DAEWS_DATA_DIR to a folder that holds {name}; benchmarks/results/README.md names its source"
        )
    return Path(os.environ["DAEWS_DATA_DIR"]) / name


def least_cpu(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@dataclass(frozen=True)
class Cost:
    seconds: float  # of CPU
    mebibytes: int  # at the peak


def cost_of(command: Sequence[str | Path], repeats: int = 3) -> Cost:
    """Returns the cost of a whole process, from the quickest of some runs."""
    costs = []
    for _ in range(repeats):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024))
    return min(costs, key=lambda cost: cost.seconds)


def cpu_seconds(pid: int, *, with_children: bool = False) -> float:
    """Only the children that have ended count."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_children else 13])) / os.sysconf("SC_CLK_TCK")


def mebibytes(pid: int, field: str = "VmRSS") -> int:
    """Returns a process's resident memory. The field `VmHWM` gives its peak instead."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) // 1024
