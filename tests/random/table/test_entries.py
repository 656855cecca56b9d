"""A table's entries are the reference's, bit for bit, however they are asked for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits, load_vectors
from support.tables import (
    COLUMNS,
    DTYPES,
    FORMS,
    ID_DTYPES,
    as_slice,
    expected_block,
    expected_vectors,
    some_ids,
)

TOLERANCE = {"float32": 1e-6, "float64": 1e-14}
each_form = pytest.mark.parametrize(("distribution", "dtype"), FORMS)


@pytest.mark.parametrize("case", load_vectors("table.json")["rows"])
def test_the_table_and_the_reference_match_the_vectors(case):
    table = hl.RandomTable(case["seed"], case["distribution"], case["dtype"])
    row, cols = case["row"], range(case["col"], case["col"] + 5)
    bound = TOLERANCE[case["dtype"]] if case["distribution"] == "normal" else 0
    for entries in table[row, as_slice(cols)], expected_block(table, [row], cols)[0]:
        assert entries.dtype == case["dtype"]
        assert entries.tolist() == pytest.approx(case["entries"], rel=bound, abs=bound)


@each_form
def test_every_run_of_columns_matches_the_reference(backend, distribution, dtype):
    table = hl.RandomTable(7, distribution, dtype)
    for cols in COLUMNS:
        assert_same_bits(
            table[5:50:7, as_slice(cols)], expected_block(table, range(5, 50, 7), cols)
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("height", "cols"),
    [
        (1, range(3, 4000)),
        (3, range(0, 2048)),
        (37, range(64, 192)),
        (9, range(2**34 - 256, 2**34 + 256)),
        (2, range(1, 4000, 3)),
        (1000, range(1)),
        (500, range(7, 8)),
        (7, range(1, 257, 4)),
        (200, range(10)),
    ],
)
def test_blocks_of_several_chunks_match_the_reference(backend, dtype, height, cols):
    table, ids = hl.RandomTable("chunks", "normal", dtype), some_ids((height,))
    assert_same_bits(table[ids, as_slice(cols)], expected_vectors(table, ids, cols))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("height", "width"), [(130, 64), (110, 128), (30, 320), (2, 4160)])
def test_plain_blocks_that_skip_the_buffer_match_their_rows(backend, dtype, height, width):
    """Their chunks are as long as a number of rows. With a column more, a block is buffered."""
    table, ids = hl.RandomTable("plain", dtype=dtype), some_ids((height,))
    block = table[ids, :width]
    assert_same_bits(block, table[ids, : width + 1][:, :width])
    assert_same_bits(block[-1:], expected_vectors(table, ids[-1:], range(width)))


@given(
    form=st.sampled_from(FORMS),
    seed=st.integers() | st.text(),
    row=st.integers(-(2**63), 2**63),
    col=st.integers(0, 2**63),
    steps=st.tuples(st.integers(1, 2**50), st.integers(1, 9)),
    shape=st.tuples(st.integers(1, 9), st.integers(0, 70)),
)
def test_any_block_matches_the_reference(form, seed, row, col, steps, shape):
    table = hl.RandomTable(seed, *form)
    rows, cols = (
        range(first, 2**65, step)[:count]
        for first, step, count in zip((row, col), steps, shape, strict=True)
    )
    assert_same_bits(table[as_slice(rows), as_slice(cols)], expected_block(table, rows, cols))


@each_form
@pytest.mark.parametrize("cols", [slice(512), slice(1, 510), slice(2, 1000, 3), slice(0, 999, 5)])
def test_threads_do_not_change_the_entries(backend, threads, distribution, dtype, cols):
    table = hl.RandomTable(3, distribution, dtype)
    threads(1)
    alone = table[:700, cols]
    threads(4)
    assert_same_bits(table[:700, cols], alone)
    assert_same_bits(alone[::233], expected_block(table, range(0, 700, 233), range(1000)[cols]))


@pytest.mark.parametrize("id_dtype", [*ID_DTYPES, ">i2", ">u4", ">i8"])
def test_ids_of_every_integer_type_name_their_rows(id_dtype):
    table, ids = hl.RandomTable(1), some_ids((3, 200), id_dtype)
    assert_same_bits(table[ids, :3], expected_vectors(table, ids, range(3)))


def test_ids_may_have_any_shape_and_strides():
    table, cube = hl.RandomTable(1), some_ids((4, 5, 6))
    unaligned = np.frombuffer(b"\0" + cube.tobytes(), np.int64, offset=1)
    views = [cube.T, cube[::-1, :, ::2], cube[0, 0, 0, ...], cube[:, :0], unaligned]
    for ids in *views, np.broadcast_to(cube[0], (2, 5, 6)):
        assert_same_bits(table[ids, 1:6], expected_vectors(table, ids, range(1, 6)))


def test_a_negative_row_is_its_twos_complement():
    table = hl.RandomTable(0)
    expected = expected_block(table, [2**64 - 2, 2**64 - 1, 0], range(4))
    for rows in slice(-2, 1), [-2, -1, 0], [-2, 2**64 - 1, 0], np.array([-2, -1, 0], "int8"):
        assert_same_bits(table[rows, :4], expected)


def test_large_ids_get_as_many_distinct_entries_as_small_ones():
    vectors = hl.RandomTable(0)[np.array([1, 10**6, 10**8, 10**18]), :128]
    assert [len(set(vector)) for vector in vectors.tolist()] == [128] * 4


@each_form
def test_nothing_is_written_outside_out(backend, distribution, dtype):
    table = hl.RandomTable(2, distribution, dtype)
    size = table.dtype.itemsize
    for height, width in (1, 1), (3, 5), (2, 16), (5, 64), (1, 1795):
        guarded = np.full(height * width * size + 258, 0xA5, np.uint8)
        out = guarded[129:-129].view(dtype).reshape(height, width)  # at an odd address
        table.take(slice(height), slice(width), out=out)
        assert_same_bits(out, expected_block(table, range(height), range(width)))
        assert set(guarded[:129]) | set(guarded[-129:]) == {0xA5}


@pytest.mark.parametrize("dtype", DTYPES)
def test_out_may_have_any_strides_and_byte_order(dtype):
    table, ids = hl.RandomTable(4, "normal", dtype), some_ids((6, 5))
    expected = expected_vectors(table, ids, range(128))
    gapped = np.zeros((6, 5, 256), dtype)
    swapped = np.empty(expected.shape, np.dtype(dtype).newbyteorder())
    for out in np.empty_like(expected, order="F"), gapped[::-1, :, ::2], swapped:
        assert table.take(ids, slice(128), out=out) is out
        assert_same_bits(out, expected)
    assert not gapped[:, :, 1::2].any()


def test_out_may_overlap_the_ids():
    table, memory = hl.RandomTable(4, dtype="float64"), some_ids((4000,))
    expected = expected_vectors(table, memory[:1000], range(4))
    out = memory.view("float64").reshape(1000, 4)
    assert_same_bits(table.take(memory[:1000], slice(4), out=out), expected)


def test_the_reference_refuses_what_no_table_has():
    with pytest.raises(ValueError, match="'uniform' or 'normal'"):
        reference.table(0, [0], [0], "gamma")
    with pytest.raises(TypeError, match="float32 or float64"):
        reference.table(0, [0], [0], dtype="float16")
