"""Fitting a reference briefly needs several times the memory of serving, and glibc would keep it all."""

import ctypes


def release_freed() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
