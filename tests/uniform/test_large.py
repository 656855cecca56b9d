import mmap
import re
from pathlib import Path

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import assert_same_bits, random_bits


@pytest.mark.heavy
@pytest.mark.memory
def test_more_than_two_to_the_31_entries():
    if int(re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) < 12e6:
        pytest.skip("needs 12 GB of free memory")
    untouched = mmap.mmap(-1, 4 * (2**31 + 1001), flags=mmap.MAP_PRIVATE)  # zeros, in no memory
    untouched.madvise(mmap.MADV_HUGEPAGE)
    x = np.frombuffer(untouched, "float32")
    x[-2000:] = random_bits(2000)
    result = hl.uniform_hash(x)
    assert_same_bits(result[-3000:], expected(x[-3000:]))
    assert_same_bits(result[::1_000_003], expected(x[::1_000_003]))
