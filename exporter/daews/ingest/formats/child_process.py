"""Unpacks a request's Parquet or workbook in a child process whose memory is limited.

The headers of these formats need not state what they expand to, and their readers end the process if memory
runs out.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from daews.errors import InputError
from daews.ingest.limits import TooLargeError

MAX_UNPACKING_BYTES = 1 << 30
MAX_UNPACKING_SECONDS = 60
MAX_CHILDREN = 2
_CHILD_SLOTS = threading.Semaphore(MAX_CHILDREN)
_ERRORS_BY_EXIT_STATUS = {65: InputError, 66: TooLargeError}


def unpack(module: str, body: bytes, arguments: Iterable[str] = ()) -> bytes:
    """Runs `module` as a program on the body, and returns its output. The module calls `run_as_child`."""
    try:
        with _CHILD_SLOTS:
            child = subprocess.run(
                [sys.executable, "-P", "-m", module, *arguments],
                input=body,
                capture_output=True,
                timeout=MAX_UNPACKING_SECONDS,
                env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
    except subprocess.TimeoutExpired:
        raise TooLargeError(f"the body takes over {MAX_UNPACKING_SECONDS} s to unpack; split it") from None
    if child.returncode in _ERRORS_BY_EXIT_STATUS:
        raise _ERRORS_BY_EXIT_STATUS[child.returncode](child.stdout.decode())
    if child.returncode:
        raise TooLargeError(
            f"the body is damaged, or needs more than the limit of {MAX_UNPACKING_BYTES >> 20:,} MiB to "
            "unpack; split it"
        )
    return child.stdout


def run_as_child(convert: Callable[[bytes], bytes]) -> None:
    """Limits this process's memory, and converts its standard input to its standard output."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_UNPACKING_BYTES, MAX_UNPACKING_BYTES))
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read()))
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(next(status for status, kind in _ERRORS_BY_EXIT_STATUS.items() if type(error) is kind))
