"""Keeps the sidecar's resident memory near what it really holds, and reads how much it may hold.

By default the allocators would keep all that a large request or window has needed for a moment. Python has no
call that makes glibc return freed memory, hence ctypes.
"""

import ctypes
import gc
import os
from contextlib import suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # options of mallopt(3)
# Polars' allocator otherwise gives memory back only when it is next called. Later options win.
_JEMALLOC = "background_thread:true,narenas:1,dirty_decay_ms:200,muzzy_decay_ms:0"
_DEFAULTS = {
    "NUMPY_MADVISE_HUGEPAGE": "0",
    # Each thread has buffers, and by default there is one for every core of the node.
    "POLARS_MAX_THREADS": "2",
    "OMP_NUM_THREADS": "2",
}
# A container sees its own control group at the root. The first is of version 2, and the second of version 1.
_LIMIT_FILES = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
_USABLE_SHARE_OF_LIMIT = 0.9
_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")


def configure_allocators() -> None:
    """Configures the allocators. Call it before NumPy and Polars load. Variables that are set stand."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    given = os.environ.get("_RJEM_MALLOC_CONF")
    os.environ["_RJEM_MALLOC_CONF"] = f"{_JEMALLOC},{given}" if given else _JEMALLOC
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)  # by default each thread keeps a heap of its own


def keep_freed() -> None:
    """Lets a fit reuse the memory of one block for the next, where glibc would return it in between."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def release_garbage() -> None:
    """Collects garbage and returns its memory. Call it after opening models."""
    gc.collect()
    release_freed()


def release_freed() -> None:
    """Returns the heap's free pages to the operating system."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)


def usable_in_container() -> int | None:
    """Returns the bytes that are safely below the container's limit, or None if there is no limit."""
    for file in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # no limit is written as `max`
            return int(_USABLE_SHARE_OF_LIMIT * int(file.read_text()))
    return None


def held() -> int:
    """Returns this process's resident bytes, or 0 on a system other than Linux."""
    return _resident_and_shared(os.getpid())[0]


def held_by_child(pid: int) -> int:
    """Returns a child's resident bytes without its libraries, which are this process's too."""
    resident, shared = _resident_and_shared(pid)
    return resident - shared


def _resident_and_shared(pid: int) -> tuple[int, int]:
    try:
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    except OSError:
        return 0, 0
    page = os.sysconf("SC_PAGE_SIZE")
    return resident * page, shared * page
