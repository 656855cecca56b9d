import random
import zlib

import numpy as np
import pytest

from hashlayer import _core
from hashlayer._checkpoint import checksum
from support.leaks import assert_no_leak

DATA = random.Random(0).randbytes(2**20 + 77)


def test_the_crc_is_zlibs_at_every_length_and_alignment(backend):
    for start in range(17):
        for size in [*range(330), len(DATA)]:
            piece = DATA[start : start + size]  # a copy, which a sanitizer guards
            assert checksum.crc32(memoryview(piece)) == zlib.crc32(piece)
            assert checksum.crc32(memoryview(DATA)[start : start + size]) == zlib.crc32(piece)


@pytest.mark.parametrize("cut", [0, 1, 63, 4096, 2**20, len(DATA)])
def test_the_crcs_of_two_pieces_give_that_of_the_whole(cut):
    first, second = zlib.crc32(DATA[:cut]), zlib.crc32(DATA[cut:])
    assert checksum.advance(first, len(DATA) - cut) ^ second == zlib.crc32(DATA)


def test_only_contiguous_memory_is_folded():
    for data in ("text", np.zeros(500, "u1")[::2]):
        with pytest.raises((TypeError, ValueError)):
            _core.crc_fold(data)


@pytest.mark.memory
def test_nothing_leaks():
    data = DATA[:200]
    assert_no_leak(lambda: _core.crc_fold(data), data)
