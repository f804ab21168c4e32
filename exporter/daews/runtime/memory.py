"""Keeps the sidecar's resident memory near what it really holds.

A fit briefly needs several times the memory of serving, and by default the allocators would keep it all.
"""

import ctypes
import gc
import os

_M_ARENA_MAX = -8
# Polars' allocator otherwise gives memory back only when it is next called. Later options win.
_JEMALLOC = "background_thread:true,narenas:1,dirty_decay_ms:200,muzzy_decay_ms:0"
_DEFAULTS = {
    "NUMPY_MADVISE_HUGEPAGE": "0",
    # Each thread has buffers, and by default there is one for every core of the node.
    "POLARS_MAX_THREADS": "2",
    "OMP_NUM_THREADS": "2",
}
_LIBC = ctypes.CDLL(None)


def keep_small() -> None:
    """Before NumPy and Polars are imported. Variables that are already set stand."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    given = os.environ.get("_RJEM_MALLOC_CONF")
    os.environ["_RJEM_MALLOC_CONF"] = f"{_JEMALLOC},{given}" if given else _JEMALLOC
    if hasattr(_LIBC, "malloc_trim"):  # glibc, which would keep a heap for each thread
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_garbage() -> None:
    gc.collect()
    release_freed()


def release_freed() -> None:
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
