import io
import random

import numpy as np
import pytest

from hashlayer._io import npy


def saved(x, version=None):
    np.lib.format.write_array(stream := io.BytesIO(), x, version)
    return stream.getvalue()


def with_fields(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_is_read(version):
    x = np.ones((2, 3), ">i2", order="F")
    data = saved(x, version)
    assert npy.parse_header(data, "x") == ((2, 3), x.dtype, True, len(data) - x.nbytes)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"PK\x03\x04 an archive",
        b"\x93NUMPY\x04\x00\x00\x00\x00\x00",
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}",
        saved(np.ones(3))[:40],
        with_fields("(" * 5000),
        with_fields("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"),
        with_fields(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**62}, 0, 4)}}"),
        with_fields("{'descr': print(1), 'fortran_order': False, 'shape': ()}"),
    ],
    ids=range(9),
)
def test_a_damaged_header_is_refused(data):
    with pytest.raises(ValueError, match=r"x\.npy is not a \.npy file"):
        npy.parse_header(data, "x.npy")


@pytest.mark.parametrize("dtype", [object, "U3", "i4,f4", "M8[s]"])
def test_only_numbers_are_accepted(dtype):
    with pytest.raises(ValueError, match="must hold integers, floats"):
        npy.parse_header(saved(np.zeros(2, dtype)), "x.npy")


def test_a_mutated_header_is_refused_or_is_read_as_numpy_reads_it():
    rng, original, accepted = random.Random(5), saved(np.ones((4, 3), "f4")), 0
    for _ in range(1000):
        data = bytearray(original + bytes(4000))
        data[rng.randrange(76)] = rng.choice(b"0123456789(),'<>fiu{}: \x00\xff")
        try:
            header = npy.parse_header(data, "x.npy")
        except ValueError:
            continue
        x, accepted = np.load(io.BytesIO(data)), accepted + 1
        assert (header.shape, header.dtype) == (x.shape, x.dtype)
    assert 10 < accepted < 500
