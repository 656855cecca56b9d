"""The operations that find a position's row and that drop entries, on each back end and a GPU."""

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core, reference
from hashlayer._arrays import borrow
from support import VIEWS, load_vectors, random_bits
from support.gpu import Buffer, InterfaceArray, counts_around_waves
from support.positions import (
    DTYPES,
    KEY,
    as_dtype,
    assert_dropped,
    assert_same_numbers,
    drop,
    fetch,
    on,
    round_to_bfloat16,
    rows,
    widen,
)

CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.sanitizer])


@pytest.fixture(params=["avx512", "avx2", "portable", CUDA])
def device(request):
    if request.param == "cuda":
        yield "cuda"
        return
    if request.param not in hl.backends():
        pytest.skip(f"this CPU cannot run {request.param}")
    previous = hl.get_backend()
    hl.set_backend(request.param)
    yield "cpu"
    hl.set_backend(previous)


def values(shape, dtype):
    return as_dtype(random_bits(shape, dtype.removeprefix("b")), dtype)


def test_the_vectors(device):
    for case in load_vectors("positions.json")["rows"]:
        *coordinates, column = case["first"]
        ids = rows(device, (1,) * len(coordinates), (case["step"], *coordinates))
        assert fetch(ids).item() == case["row"]
        x, key = on(device, np.ones(40)), hl.ids.md5("dropout:uint16:3:site")
        _core.dropout(key, round(0.3 * 2**16), 1, column, ids, x, x)
        assert "".join(f"{kept:.0f}" for kept in fetch(x)) == case["kept"]


def test_rows_have_any_number_of_axes(device):
    """A message takes a second block from 6 leading axes, and a third from 14."""
    for count in range(16):
        leading, starts = ((3, 1, 2, 17) + (1,) * 10 + (2,))[:count], tuple(range(-3, count - 2))
        expected = [
            reference.position_row(-3, np.add(place, starts[1:])) for place in np.ndindex(leading)
        ]
        assert fetch(rows(device, leading, starts)).ravel().tolist() == expected


def test_arrays_give_the_step_and_coordinates(device):
    given, step = random_bits((5, 3, 7, 2), "int64"), np.array(-(2**40))
    found = fetch(rows(device, (5, 3, 7), (1, 2, 30, 4), step, (2, 0), given))
    for place in np.ndindex(found.shape):
        last, first = given[place]
        assert found[place] == reference.position_row(step, (first, 30 + place[1], last))


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_of_any_width_from_any_column(device, dtype):
    shapes = [(), (0,), (0, 8), (3, 0), (5, 1), (2, 3, 8), (3, 37), (2, 128)]
    for shape, first in [*zip(shapes, range(8), strict=True), *((shape, 0) for shape in shapes)]:
        x = values(shape, dtype)
        assert_dropped(drop(device, x, 0.4, first), x, 0.4, first)
    x = values((2, 128), dtype)
    for first in 2**35 - 64, 2**64 - 128:  # a group's high word changes; the table ends
        assert_dropped(drop(device, x, 0.4, first), x, 0.4, first)


def test_a_chunk_may_end_inside_a_row(device):
    x = values((4, 1003), "float32")
    assert_dropped(drop(device, x, 0.1, 5), x, 0.1, 5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_is_multiplied_in_float32_and_rounded_once(device, dtype):
    x = as_dtype(np.arange(2**16, dtype="uint16"), dtype)
    ids, source, out = rows(device, ()), on(device, x), on(device, x.copy())
    for scale in 1 / 0.9, 1.5:  # the second makes ties
        _core.dropout(KEY, 0, scale, 0, ids, source, out)
        with np.errstate(all="ignore"):
            product = widen(x).astype("float32") * np.float32(scale)
            expected = product.astype(dtype) if dtype == "float16" else round_to_bfloat16(product)
        assert_same_numbers(widen(fetch(out)), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_word_equal_to_the_threshold_keeps_its_entry(device, dtype):
    word = reference._table.word("dropout:uint16:0:site", reference.position_row(0, ()), 3, 2)
    x = as_dtype(np.full(8, 0x3F80, "uint16"), dtype) if dtype == "bfloat16" else np.ones(8, dtype)
    out = on(device, x.copy())
    for threshold, kept in (word, 1), (word + 1, 0), (2**16, 0):
        _core.dropout(KEY, threshold, 1, 0, rows(device, ()), on(device, x), out)
        assert widen(fetch(out))[3] == kept


def test_x_may_have_any_strides(device):
    whole = values((6, 8, 10), "float32")
    for view in VIEWS.values():
        x = view(whole) if device == "cpu" else borrow(InterfaceArray(whole, view))
        assert_dropped(drop(device, x, 0.5), view(whole), 0.5)


@pytest.mark.parametrize("width", [1, 8, 12])
def test_the_neighbours_of_out_are_left_alone(device, width):
    x, whole = values((3, width), "float16"), np.full(60, 7, "float16")

    def inside(array):
        return array[8 : 8 + x.size].reshape(x.shape)

    buffer = Buffer(whole) if device == "cuda" else None
    out = borrow(InterfaceArray(buffer, inside)) if buffer else inside(whole)
    _core.dropout(KEY, 2**15, 2, 0, rows(device, (3,)), on(device, x), out)
    whole = buffer.read() if buffer else whole
    assert_dropped(inside(whole), x, 0.5)
    assert (np.delete(whole, slice(8, 8 + x.size)) == 7).all()


@pytest.mark.parametrize("shape", [(30_000, 3), (3, 90_001)])
def test_threads_do_not_change_the_result(threads, shape):
    x, results = np.ones(shape, "float32"), []
    for count in 1, 3:
        threads(count)
        results.append(drop("cpu", x, 0.5))
    assert np.array_equal(*results)
    last = reference.dropout(x[-1:, -3:], 0.5, name="site", index=(len(x) - 1, shape[1] - 3))
    assert np.array_equal(results[1][-1:, -3:], last)


@pytest.mark.gpu
@pytest.mark.parametrize("width", [24, 21])
def test_gpu_threads_that_take_several_digests_leave_none_out(width):
    x = np.ones((counts_around_waves()[5] // 3 + 1, width), "float32")
    assert np.array_equal(drop("cuda", x, 0.5), drop("cpu", x, 0.5))


@pytest.mark.gpu
def test_a_graph_replays_with_the_step_that_is_on_the_device():
    def lend(buffer):
        """As a PyTorch tensor is lent: work goes on its stream, and the host does not wait."""
        host, address, stream = buffer.host, buffer.address.value, buffer.stream.handle.value
        return _core.borrow(
            buffer, address, host.shape, host.strides, 1, host.dtype, 0, stream, True, True
        )

    step = Buffer(np.array(0))
    arrays = [Buffer(a, step.stream) for a in (np.ones(4, "int64"), *np.ones((2, 4, 16)))]
    at, ids, x, out = map(lend, (step, *arrays))
    hl.uniform_hash(np.ones(1), device="cuda")  # loads the kernels, which a capture cannot
    with step.stream.capture() as replay:
        _core.position_rows((0, 0), at, (), None, ids)
        _core.dropout(KEY, 2**15, 2, 0, ids, x, out)
    step.stream.run("cuMemsetD8Async", step.address, 1, step.size)
    replay()
    expected = reference.dropout(np.ones((4, 16)), 0.5, name="site", step=0x0101010101010101)
    assert np.array_equal(arrays[2].read(), expected)


def test_arrays_that_do_not_fit_are_refused():
    x, ids = np.ones((2, 3)), np.ones(2, "int64")
    for arguments in [
        (KEY[1:], 0, 1, 0, ids, x, x),
        (KEY, 0, 1, 2**64 - 2, ids, x, x),
        (KEY, 0, 1, 0, ids[1:], x, x),
        (KEY, 0, 1, 0, ids.astype("int32"), x, x),
        (KEY, 0, 1, 0, ids, x, x[:1]),
        (KEY, 0, 1, 0, ids, x, x[:, ::-1]),
        (KEY, 0, 1, 0, ids, x, x.astype("float32")),
        (KEY, 0, 1, 0, ids, *[x.astype("int64")] * 2),
    ]:
        with pytest.raises((TypeError, ValueError)):
            _core.dropout(*arguments)
    for arguments in [
        ((0,), None, (), None, ids),
        ((0,) * 17, None, (), None, np.ones((1,) * 16, "int64")),
        ((0, 0), ids, (), None, ids),
        ((0, 0), None, (0,), None, ids),
        ((0, 0), None, (1,), ids[:, None], ids),
        ((0, 0), None, (0,), ids[:1, None], ids),
        ((0, 0), None, (), None, ids.astype("int32")),
    ]:
        with pytest.raises((TypeError, ValueError)):
            _core.position_rows(*arguments)
