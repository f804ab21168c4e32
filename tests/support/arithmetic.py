"""Makes NumPy and OpenBLAS compute alike on every x86-64 CPU.

Their fastest routines differ in the last bits. That can break a tie between two splits of the outcome layer's
trees, and move a warning by a window, which no tolerance covers. Both read these variables when they load.
"""

import os
import pkgutil
from contextlib import chdir

import numpy as np
from typer.testing import CliRunner

_OPTIONAL = np.show_config("dicts")["SIMD Extensions"].get("found", [])
PLAIN_ARITHMETIC = {
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        [*os.environ.get("NPY_DISABLE_CPU_FEATURES", "").split(), *_OPTIONAL]
    ),
    "OPENBLAS_CORETYPE": "Nehalem",
    "OPENBLAS_NUM_THREADS": "1",
}


def run_command(entry_point: str, folder: os.PathLike, arguments: list[str]) -> tuple[int, str]:
    """For a worker process that was started with those variables. Gives the exit status and the output."""
    with chdir(folder):
        result = CliRunner().invoke(pkgutil.resolve_name(entry_point), arguments, catch_exceptions=False)
    return result.exit_code, result.output
