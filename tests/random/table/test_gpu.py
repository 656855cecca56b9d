"""The table kernels, and how IDs and results reach them."""

import itertools

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits
from support.gpu import (
    PRODUCERS,
    Buffer,
    InterfaceArray,
    counts_around_waves,
    is_standin,
    need_devices,
    standin,
)
from support.leaks import assert_no_leak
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

pytestmark = pytest.mark.gpu
each_form = pytest.mark.parametrize(("distribution", "dtype"), FORMS)


@pytest.mark.sanitizer
@each_form
def test_every_run_of_columns_matches_the_reference(distribution, dtype):
    table, rows = hl.RandomTable(7, distribution, dtype, "cuda"), range(-9, 50, 7)
    for cols in COLUMNS:
        block = table[as_slice(rows), as_slice(cols)]
        assert type(block) is hl.DeviceArray
        assert_same_bits(block, expected_block(table, rows, cols))


@each_form
@pytest.mark.parametrize("cols", [slice(0, 1204), slice(1, 1204), slice(3, 2000, 3)])
def test_a_block_larger_than_the_grid_matches_the_cpu(distribution, dtype, cols):
    gpu, cpu = (hl.RandomTable(1, distribution, dtype, device) for device in ("cuda", "cpu"))
    height = 1000 if is_standin() else 30_000
    block = gpu[:height, cols].numpy()
    assert block.tobytes() == cpu[:height, cols].tobytes()
    assert_same_bits(block[-1:], expected_block(gpu, [height - 1], range(2000)[cols]))


@pytest.mark.sanitizer
@each_form
@pytest.mark.parametrize("first", [0, 1, 2, 3, 2**64 - 9])
def test_rows_of_any_width_and_alignment_leave_their_neighbours_alone(distribution, dtype, first):
    table, ids = hl.RandomTable(5, distribution, dtype), some_ids((3,))
    for width, start in itertools.product(range(1, 10), (4, 5)):
        cols, whole = range(first, first + width), np.full(40, -9, dtype)
        place = slice(start, start + 3 * width)
        out = InterfaceArray(whole, lambda a, place=place: a[place].reshape(3, -1))
        table.take(hl.DeviceArray(ids), as_slice(cols), out=out)
        whole[place] = expected_vectors(table, ids, cols).ravel()
        assert_same_bits(out.buffer.read(), whole)


@pytest.mark.parametrize("cols", [range(4), range(3), range(1, 4, 2)], ids=str)
def test_threads_that_take_several_digests_leave_none_out(cols):
    table, period = hl.RandomTable(6), some_ids((97,))
    expected = expected_vectors(table, period, cols)
    for count in counts_around_waves():
        vectors = table[hl.DeviceArray(np.resize(period, count)), as_slice(cols)]
        assert_same_bits(vectors, np.resize(expected, (count, len(cols))))


@pytest.mark.sanitizer
@pytest.mark.parametrize("id_dtype", ID_DTYPES)
def test_ids_of_every_integer_type_name_their_rows(id_dtype):
    table, ids = hl.RandomTable(1), some_ids((3, 50), id_dtype)
    vectors = table[hl.DeviceArray(ids), :4]
    assert type(vectors) is hl.DeviceArray
    assert_same_bits(vectors, expected_vectors(table, ids, range(4)))


@pytest.mark.sanitizer
@pytest.mark.parametrize("producer", PRODUCERS)
def test_strided_ids_are_read_after_their_pending_writes(producer):
    table, buffer = hl.RandomTable(1), Buffer(some_ids((4, 6)))
    ids = producer(buffer, lambda a: a.T[::2, 1:])
    assert_same_bits(table[ids, :5], expected_vectors(table, ids.host, range(5)))
    buffer.fill_late(3)
    assert_same_bits(table[ids, :5], expected_vectors(table, ids.host, range(5)))


@pytest.mark.sanitizer
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "select",
    [
        lambda a: a[16:40].reshape(3, 8),
        lambda a: a[17:41].reshape(3, 8),
        lambda a: a[8:56:2].reshape(8, 3).T,
    ],
    ids=["aligned", "unaligned", "strided"],
)
def test_out_is_filled_and_nothing_else(dtype, select):
    table, out = hl.RandomTable(2, dtype=dtype), InterfaceArray(np.full(64, -1, dtype), select)
    assert table.take(slice(3), slice(8), out=out) is out
    assert_same_bits(out.read(), expected_block(table, range(3), range(8)))
    assert (out.buffer.read() == -1).sum() == 64 - 24


@pytest.mark.parametrize("device", ["auto", "cpu", "cuda"])
@pytest.mark.parametrize("place", [np.array, hl.DeviceArray])
def test_the_result_is_where_the_ids_are_whoever_computes(device, place):
    table, ids = hl.RandomTable(3, "normal", device=device), some_ids((5, 2))
    expected, placed = expected_vectors(table, ids, range(6)), place(ids)
    assert type(table[placed, :6]) is type(placed)
    assert_same_bits(table[placed, :6], expected)
    for out in np.empty_like(expected, order="F"), hl.DeviceArray(0 * expected):
        assert_same_bits(table.take(placed, slice(6), out=out), expected)


def test_a_gpu_table_computes_host_results_on_the_gpu():
    launches = standin().standin_calls(b"cuLaunchKernel")
    hl.RandomTable(0, device="cuda")[np.arange(3), :4]
    assert standin().standin_calls(b"cuLaunchKernel") == launches + 1


def test_out_may_overlap_the_ids():
    table, buffer = hl.RandomTable(4, dtype="float64"), Buffer(some_ids((4000,)))
    ids = InterfaceArray(buffer, lambda a: a[:1000])
    out = InterfaceArray(buffer, lambda a: a.view("float64").reshape(1000, 4))
    table.take(ids, slice(4), out=out)
    assert_same_bits(out.read(), expected_vectors(table, ids.host, range(4)))


def test_empty_blocks_and_single_entries_are_device_arrays():
    table = hl.RandomTable(0, device="cuda")
    assert (table[:0, :4].shape, table[:4, :0].shape) == ((0, 4), (4, 0))
    assert_same_bits(table[2, 3].numpy(), expected_block(table, [2], [3])[0, 0])


def test_float_ids_and_impossible_sizes_are_refused():
    table = hl.RandomTable(0, device="cuda")
    with pytest.raises(TypeError, match="must be integers"):
        table[hl.DeviceArray(np.zeros(3)), :4]
    with pytest.raises((MemoryError, hl.DeviceError), match="memory"):
        table[: 2**25, : 2**25]


def test_the_gpus_own_reciprocal_gives_the_normals_of_the_cpu():
    """Its last bit is the maker's choice. 2^28 entries miss about two of float32's 2^24 inputs."""
    gpu, cpu = (hl.RandomTable(0, "normal", device=device) for device in ("cuda", "cpu"))
    side = 2**4 if is_standin() else 2**12
    for rows in (slice(first, first + side) for first in range(0, 16 * side, side)):
        assert_same_bits(gpu[rows, :side], cpu[rows, :side])


def test_ids_on_another_gpu_are_refused():
    need_devices(2)
    with pytest.raises(ValueError, match="on cuda:1 but device is 'cuda:0'"):
        hl.RandomTable(0, device="cuda:0")[hl.DeviceArray(np.arange(3), "cuda:1"), :4]


@pytest.mark.sanitizer
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_projection_matches_the_reference(dtype):
    ids = some_ids((4, 3), "int32")
    vectors = hl.RandomProjection(10, 5, dtype)(hl.DeviceArray(ids))
    assert_same_bits(vectors.numpy(), reference.random_projection(ids, 10, 5, dtype))


@pytest.mark.memory
def test_crossing_between_places_leaks_nothing():
    ids, table = np.arange(4), hl.RandomTable(0, device="cuda")
    held = table[ids, :4].size and standin().standin_resources()
    assert_no_leak(lambda: table[ids, :4], ids, calls=60)
    assert standin().standin_resources() == held
