"""The header of a .npy file, which may be part of a larger file."""

import io
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from hashlayer._checks import check_shape
from hashlayer._io.files import File
from hashlayer._messages import shorten
from hashlayer._mpi import ALONE, Group

# The longest header that is read. NumPy allows 10,000 bytes, and writes under 2,000 for numbers.
MAX_HEADER_BYTES = 2**14


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool
    size: int  # its own bytes, after which the entries begin

    @property
    def data_size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def encode_header(
    shape: tuple[int, ...], dtype: np.dtype[Any], fortran_order: bool = False
) -> bytes:
    """The bytes that `np.save` would write before the entries."""
    stream = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": fortran_order, "shape": shape}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def parse_header(start: bytes | bytearray, name: str) -> Header:
    """Reads the header from the first MAX_HEADER_BYTES of a file, or from all of a shorter one.

    Raises ValueError, naming the file as `name`, unless it describes an array of numbers.
    """
    stream = io.BytesIO(start)
    try:
        version = npy_format.read_magic(stream)
        if version not in ((1, 0), (2, 0), (3, 0)):
            raise ValueError(f"expected format version 1.0, 2.0 or 3.0, not {version}")
        # Version 3 differs from 2 only in how field names are encoded, and numbers have none.
        v1, v2 = npy_format.read_array_header_1_0, npy_format.read_array_header_2_0
        shape, fortran_order, dtype = (v1 if version == (1, 0) else v2)(stream)
        shape = check_shape(shape)
    except Exception as error:  # Python's parser, which reads the fields, fails in many ways
        raise ValueError(
            f"{shorten(name)} is not a .npy file, or is truncated: {shorten(error)}"
        ) from None
    if dtype.kind not in "biufc":
        raise ValueError(
            f"{shorten(name)} must hold integers, floats or other numbers, not {shorten(dtype)}"
        )
    return Header(shape, dtype, fortran_order, stream.tell())


def read_header(file: File, group: Group = ALONE) -> Header:
    """The header of a .npy file, checked against the file's size. Collective."""
    with group.agreement() as values:
        size = file.size
        start = bytearray(min(size, MAX_HEADER_BYTES))
        file.read_into(0, start)
        header = parse_header(start, file.path)
        if size < header.size + header.data_size:
            raise ValueError(
                f"{shorten(file.path)} is truncated: a {header.dtype} array of shape "
                f"{header.shape} takes {header.size + header.data_size} bytes, but it has {size}; "
                "copy or write it again"
            )
        values.update(header=header)
    return header


def write_header(
    file: File,
    group: Group,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    fortran_order: bool = False,
) -> int:
    """Begins a .npy file, and returns where its entries go. Collective."""
    with group.agreement():
        header = encode_header(shape, dtype, fortran_order)
        if group.rank == 0:
            file.write(0, header)
    return len(header)
