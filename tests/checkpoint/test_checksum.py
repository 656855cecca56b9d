import random
import zlib

import pytest

from hashlayer._checkpoint import checksum

DATA = random.Random(0).randbytes(2**20 + 77)


@pytest.mark.parametrize("cut", [0, 1, 63, 4096, 2**20, len(DATA)])
def test_the_crcs_of_two_pieces_give_that_of_the_whole(cut):
    first, second = zlib.crc32(DATA[:cut]), zlib.crc32(DATA[cut:])
    assert checksum.advance(first, len(DATA) - cut) ^ second == zlib.crc32(DATA)
