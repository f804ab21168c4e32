"""Parquet and workbooks in a request are unpacked by a child process with a cap on its memory.

Their headers need not tell what they expand to, and their readers end the process if memory runs out.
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
_CHILDREN = threading.Semaphore(MAX_CHILDREN)
_REFUSALS = {65: InputError, 66: TooLargeError}  # by exit status


def unpack(module: str, body: bytes, arguments: Iterable[str] = ()) -> bytes:
    """What the function that `module` gives to `serve` makes of the body."""
    try:
        with _CHILDREN:
            child = subprocess.run(
                [sys.executable, "-P", "-m", module, *arguments],
                input=body,
                capture_output=True,
                timeout=MAX_UNPACKING_SECONDS,
                env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
    except subprocess.TimeoutExpired:
        raise TooLargeError(f"the body takes over {MAX_UNPACKING_SECONDS} s to unpack; split it") from None
    if child.returncode in _REFUSALS:
        raise _REFUSALS[child.returncode](child.stdout.decode())
    if child.returncode:
        raise TooLargeError(
            f"the body is damaged, or needs more than the limit of {MAX_UNPACKING_BYTES >> 20:,} MiB to "
            "unpack; split it"
        )
    return child.stdout


def serve(convert: Callable[[bytes], bytes]) -> None:
    """The child's side."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such caps
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_UNPACKING_BYTES, MAX_UNPACKING_BYTES))
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read()))
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(next(status for status, kind in _REFUSALS.items() if type(error) is kind))
