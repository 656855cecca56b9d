"""Shows that a call keeps neither references nor memory."""

import contextlib
import ctypes
import gc
import sys


class _MallocInfo(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]


def _malloc_bytes():
    """What glibc's malloc has handed out, from its heaps and by mmap."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = _MallocInfo
    info = mallinfo()
    return info.field7 + info.field4


def assert_no_leak(call, *watched, raises=None, calls=300):
    """Repeats `call`, which must raise `raises` if that is given, and watches for steady growth.

    Python's blocks, malloc's bytes and the reference count of each of `watched` must hold still in
    at least one round, which excuses caches that fill at first.
    """

    def measure():
        for _ in range(calls):
            with contextlib.suppress(raises or ()):
                call()
                assert raises is None, f"expected {raises}"
        gc.collect()
        # The cache of type attributes keeps the last few thousand names that C code looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return [sys.getallocatedblocks(), _malloc_bytes() // 16, *map(sys.getrefcount, watched)]

    gc.freeze()  # else each collection walks everything that the other tests imported
    try:
        before = measure()
        for _ in range(4):
            after = measure()
            growth = [a - b for a, b in zip(after, before, strict=True)]
            if max(map(abs, growth[2:]), default=0) < calls / 2 and max(growth) < calls / 2:
                return
            before = after
    finally:
        gc.unfreeze()
    raise AssertionError(f"{calls} calls grew [blocks, 16-byte units, references...] by {growth}")
