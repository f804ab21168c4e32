"""Keeps the sidecar's resident memory near what it really holds.

A fit briefly needs several times the memory of serving, and by default the allocators would keep it all.
Python has no call that makes glibc return freed memory, hence ctypes. docs/validation.md has the gain.
"""

import ctypes
import gc
import os

_M_ARENA_MAX = -8  # the option of mallopt(3) that limits the number of heaps
# Polars' allocator otherwise gives memory back only when it is next called. Later options win.
_JEMALLOC = "background_thread:true,narenas:1,dirty_decay_ms:200,muzzy_decay_ms:0"
_DEFAULTS = {
    "NUMPY_MADVISE_HUGEPAGE": "0",
    # Each thread has buffers, and by default there is one for every core of the node.
    "POLARS_MAX_THREADS": "2",
    "OMP_NUM_THREADS": "2",
}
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


def release_garbage() -> None:
    """Collects garbage and returns its memory. Call it after a fit."""
    gc.collect()
    release_freed()


def release_freed() -> None:
    """Returns the heap's free pages to the operating system."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
