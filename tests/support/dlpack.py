"""DLPack's structures in ctypes, to make capsules and to look inside them."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as pointer

Deleter = ctypes.CFUNCTYPE(None, pointer)
NAMES = {False: b"dltensor", True: b"dltensor_versioned"}

_new = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, c_char_p, pointer)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(pointer, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", pointer),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Legacy(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", pointer), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", pointer),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def look_inside(capsule, versioned):
    return (Versioned if versioned else Legacy).from_address(_pointer(capsule, NAMES[versioned]))


class Capsules:
    """Makes capsules, and counts the calls of their deleter."""

    def __init__(self):
        self.made, self.deletions = [], []
        self.deleter = Deleter(self.deletions.append)

    def make(self, like, base, offset, device, version=None, read_only=False):
        """A capsule for memory at `base + offset` that is laid out as the ndarray `like` is."""
        numbers = c_int64 * like.ndim
        strides = numbers(*(stride // like.itemsize for stride in like.strides))
        kind = ({"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[like.dtype.kind], 8 * like.itemsize, 1)
        tensor = Tensor(base, *device, like.ndim, *kind, numbers(*like.shape), None, offset)
        if not like.flags.c_contiguous:
            tensor.strides = strides
        if version:
            managed = Versioned(*version, None, self.deleter, read_only, tensor)
        else:
            managed = Legacy(tensor, None, self.deleter)
        self.made.append(managed)
        return _new(ctypes.addressof(managed), NAMES[bool(version)], None)
