"""The C index arithmetic and packing, against Python's ranges and NumPy's slices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hashlayer import _core
from support.distributed import assert_identical, noise
from support.leaks import assert_no_leak

LARGEST = 2**63 - 1
ONE = range(1)
ranges = st.builds(range, st.integers(0, 40), st.integers(0, 200), st.integers(1, 12))
slices = st.builds(slice, st.integers(0, 3), st.none(), st.integers(1, 3))


@settings(max_examples=200)
@given(ranges, ranges, ranges, ranges)
def test_overlap_has_the_common_rows_and_columns(a, b, c, d):
    rows, columns = _core.patch_overlap((a, b), (c, d))
    assert list(rows) == sorted(set(a) & set(c))
    assert list(columns) == sorted(set(b) & set(d))


@settings(max_examples=200)
@given(st.integers(0, LARGEST - 1), st.integers(1, LARGEST), st.integers(1, LARGEST))
def test_overlap_is_exact_up_to_64_bits(common, first_step, second_step):
    a, b = (range(common % step, LARGEST, step) for step in (first_step, second_step))
    both, _ = _core.patch_overlap((a, ONE), (b, ONE))
    assert common in both
    assert all(index in a and index in b for index in (both[0], both[len(both) // 2], both[-1]))


def arranged(matrix, way):
    """The same entries with other strides."""
    if way == "reversed":
        return matrix[::-1, ::-1].copy()[::-1, ::-1]
    if way == "unaligned":
        moved = np.frombuffer(bytearray(b"?" + matrix.tobytes()), matrix.dtype, offset=1)
        return moved.reshape(matrix.shape)
    return matrix.copy(order=way)


@settings(max_examples=300)
@given(
    st.tuples(*[st.sampled_from([1, 2, 7, 8, 9, 64, 65, 150])] * 2),
    st.sampled_from(["u1", "f2", ">f4", "i8", "c16"]),
    st.tuples(*[st.sampled_from(["C", "F", "reversed", "unaligned"])] * 2),
    st.tuples(slices, slices),
    st.tuples(slices, slices),
)
def test_copy_moves_the_part_and_nothing_else(shape, dtype, ways, to, of):
    new, old = noise(shape, dtype, seed=1), noise(shape, dtype, seed=2)
    wanted, held = ((range(shape[0])[s[0]], range(shape[1])[s[1]]) for s in (to, of))
    target, source = arranged(old[to], ways[0]), arranged(new[of], ways[1])
    _core.copy_patch(_core.patch_overlap(wanted, held), target, wanted, source, held)
    old[of] = new[of]
    assert_identical(target, old[to])


def test_a_flat_buffer_is_packed_from_its_start():
    x, buffer = np.arange(24).reshape(4, 6), np.full(8, -1)
    part = range(1, 4, 2), range(0, 6, 2)
    _core.copy_patch(part, buffer, part, x, (range(4), range(6)))
    assert buffer.tolist() == [6, 8, 10, 18, 20, 22, -1, -1]


PATCH = range(0, 4, 2), range(3)
SOURCE = np.ones((2, 3))
FROZEN = np.frombuffer(bytes(48))
BAD_COPIES = {
    "beyond the patch": (ValueError, {"part": (range(0, 6, 2), range(3))}),
    "between its rows": (ValueError, {"part": (range(1, 2), range(3))}),
    "finer than its rows": (ValueError, {"part": (range(3), range(3))}),
    "negative start": (ValueError, {"part": (range(-2, 0, 2), range(3))}),
    "backwards": (ValueError, {"held": (range(2, -1, -2), range(3))}),
    "beyond 64 bits": (OverflowError, {"held": (range(2**64), range(3))}),
    "size that wraps": (ValueError, {"held": (range(2**32), range(2**32))}),
    "no patch": (TypeError, {"part": (slice(2), slice(3))}),
    "short target": (ValueError, {"target": np.zeros(5)}),
    "strided buffer": (ValueError, {"target": np.zeros(12)[::2]}),
    "other item size": (TypeError, {"target": np.zeros(12, "f4")}),
    "read-only target": (ValueError, {"target": FROZEN}),
    "shared memory": (ValueError, {"target": SOURCE}),
    "objects": (ValueError, {"target": np.zeros(6, object), "source": np.ones(6, object)}),
    "no array": (TypeError, {"source": None}),
}


def copy(part=PATCH, target=None, source=SOURCE, held=PATCH):
    _core.copy_patch(part, np.zeros(6) if target is None else target, PATCH, source, held)


@pytest.mark.parametrize("case", BAD_COPIES)
def test_a_copy_that_could_leave_its_arrays_is_refused(case):
    kind, arguments = BAD_COPIES[case]
    with pytest.raises(kind):
        copy(**arguments)


@pytest.mark.parametrize(
    "arguments", [(-1, 1, 2, 1, 0), (1, 1, 0, 1, 0), (1, 1, 4, 0, 0), (1, 1, 4, 3, 0)]
)
def test_an_impossible_grid_has_no_shard(arguments):
    with pytest.raises(ValueError, match="no shard"):
        _core.shard_patch(*arguments)


@pytest.mark.memory
def test_nothing_leaks():
    assert_no_leak(copy, SOURCE, PATCH, PATCH[0])
    assert_no_leak(lambda: _core.patch_overlap(PATCH, _core.shard_patch(999, 999, 4, 2, 1)), PATCH)
    for kind, arguments in BAD_COPIES.values():
        assert_no_leak(lambda: copy(**arguments), SOURCE, PATCH, raises=kind)  # noqa: B023
