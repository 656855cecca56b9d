import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hashlayer._distributed.blocks import c_blocks, fortran_blocks


@settings(max_examples=200)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=5), st.integers(1, 150), st.booleans())
def test_blocks_cover_the_file_in_order_and_know_their_entries(shape, limit, fortran):
    x = np.arange(math.prod(shape)).reshape(shape)
    file, matrix = x.ravel("F" if fortran else "C"), x.reshape(len(x), -1)
    end, seen = 0, []
    for block in (fortran_blocks if fortran else c_blocks)(x.shape, limit):
        assert block.first == end
        assert 0 < block.size <= limit
        end += block.size
        for patch, entries in zip(block.patches, block.split(file[block.first : end]), strict=True):
            np.testing.assert_array_equal(entries, matrix[np.ix_(*patch)])
            seen += entries.ravel().tolist()
    assert sorted(seen) == list(range(x.size))


def test_short_leading_axes_do_not_make_a_patch_of_every_feature():
    blocks = list(fortran_blocks((2, 2, 10**7), 10**6))
    assert [len(block.patches) for block in blocks] == [2] * 40
