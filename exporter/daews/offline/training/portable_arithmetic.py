"""Runs work in a process whose numerical libraries compute alike on different x86-64 CPUs.

Each library picks the fastest routines for its CPU. They differ in the last bits, and training turns that
into other weights. The libraries read these variables as they load, so a running process cannot take them up.
"""

import multiprocessing
import os
import platform
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar
from unittest.mock import patch

import numpy as np

_Result = TypeVar("_Result")
_OPTIONAL = np.show_config("dicts")["SIMD Extensions"].get("found", [])
_OF_X86 = {
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        [*os.environ.get("NPY_DISABLE_CPU_FEATURES", "").split(), *_OPTIONAL]
    ),
    "OPENBLAS_CORETYPE": "Nehalem",
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",
}
# Sums over several threads depend on their number.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
PORTABLE_ARITHMETIC = _ONE_THREAD | (_OF_X86 if platform.machine() == "x86_64" else {})


def run_portably(function: Callable[..., _Result], *args: object) -> _Result:
    """Calls the function in a new process. It, its arguments and its result must be picklable."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, PORTABLE_ARITHMETIC), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(function, *args).result()
