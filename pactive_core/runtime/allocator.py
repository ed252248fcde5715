"""Returns a daemon's freed memory to the system. This does nothing without glibc.

Left alone, glibc keeps a heap for each thread, and lets each keep twice the size of a snapshot.
"""

import sys
from functools import cache
from typing import Any

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # From <malloc.h>.


def use_one_heap() -> None:
    """Let all threads share a heap, and keep large blocks out of it. Call this before threads."""
    if libc := _glibc():
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 128 * 1024)  # The default, which then stops growing.


def give_back() -> None:
    """Return the heap's free pages, such as those of SQLite's cache after a step of the index.

    This follows only `use_one_heap`. Another program's heap may be large, and slow to go through.
    """
    if _glibc.cache_info().currsize and (libc := _glibc()):
        libc.malloc_trim(0)


@cache
def _glibc() -> Any:
    if sys.platform != "linux":
        return None
    import ctypes

    libc = ctypes.CDLL(None)
    return libc if hasattr(libc, "gnu_get_libc_version") else None
