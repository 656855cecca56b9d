"""What uniform_hash takes, on the host."""

import array
import tracemalloc

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import VIEWS, assert_same_bits, random_bits
from support.leaks import assert_no_leak

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def swapped(x):
    return x.byteswap().view(x.dtype.newbyteorder())


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("store", [np.asarray, unaligned, swapped])
def test_any_view_is_read_and_written(dtype, view, store):
    x = random_bits((6, 8, 10), dtype)
    want = expected(view(x))
    result = hl.uniform_hash(view(store(x)))
    assert type(result) is np.ndarray and result.dtype == dtype
    assert_same_bits(result, want)

    whole, wanted_whole = store(np.zeros_like(x)), np.zeros_like(x)
    view(wanted_whole)[...] = want
    out = view(whole)
    assert hl.uniform_hash(view(x).copy(), out=out) is out
    assert_same_bits(whole, wanted_whole)


def test_large_strided_arrays_on_threads(dtype, threads):
    threads(3)
    row = random_bits(701, dtype)
    out = np.zeros((701, 600), dtype).T[::-2]
    hl.uniform_hash(np.broadcast_to(swapped(row), (300, 701)), out=out)
    assert_same_bits(out, np.broadcast_to(expected(row), (300, 701)))


def test_result_keeps_fortran_order(dtype):
    assert hl.uniform_hash(np.zeros((4, 5), dtype, order="F")).flags.f_contiguous


def test_sixty_four_dimensions(dtype):
    x = random_bits(8, dtype).reshape((2, 2, 2) + (1,) * 61).T
    result = hl.uniform_hash(x)
    assert result.shape == x.shape
    assert_same_bits(result.squeeze(), expected(x.squeeze()))


def test_memory_mapped_files(dtype, tmp_path):
    x = random_bits((30, 7), dtype)
    np.save(tmp_path / "x.npy", x)
    source = np.load(tmp_path / "x.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", dtype, x.shape)
    assert type(hl.uniform_hash(source)) is np.ndarray
    assert hl.uniform_hash(source, out=out) is out
    assert_same_bits(np.load(tmp_path / "y.npy"), expected(x))


def test_no_view_is_copied_whole(dtype):
    x = swapped(np.zeros((1000, 1000), dtype))
    out = np.empty((500, 1000), dtype)
    hl.get_num_threads()
    tracemalloc.start()
    hl.uniform_hash(x[::-2], out=out)
    hl.uniform_hash(out, out=out)
    hl.uniform_hash(x[:, ::2], out=x[:, 1::2])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < out.nbytes / 4


def test_scalars_and_lists_keep_their_kind(dtype):
    scalar = np.dtype(dtype).type(0.1)
    assert type(hl.uniform_hash(scalar)) is type(scalar)
    assert hl.uniform_hash(scalar) == expected(scalar)
    assert type(hl.uniform_hash(0.1)) is float and hl.uniform_hash(0.1) == expected(0.1)
    assert_same_bits(hl.uniform_hash([[0.1, 2], (3.0, 4.5)]), expected([[0.1, 2.0], [3.0, 4.5]]))
    assert_same_bits(hl.uniform_hash([scalar, scalar]), expected(np.full(2, scalar)))
    assert hl.uniform_hash([]).shape == (0,)


def test_buffers(dtype):
    x, out = (array.array(np.dtype(dtype).char, [1, 2, 3]) for _ in range(2))
    assert hl.uniform_hash(x, out=out) is out
    assert_same_bits(out, expected(np.array([1, 2, 3], dtype)))


def test_masked_array_keeps_a_mask_of_its_own(dtype):
    x = np.ma.MaskedArray(random_bits(3, dtype), [False, True, False])
    for result in (hl.uniform_hash(x), hl.uniform_hash(x, out=np.ma.masked_all(3, dtype))):
        assert result.mask.tolist() == [False, True, False]
        assert not np.shares_memory(result.mask, x.mask)
        assert_same_bits(result.data, expected(x.data))
    with pytest.raises(TypeError, match="masked array, so out must be one too"):
        hl.uniform_hash(x, out=np.empty(3, dtype))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (lambda a: a, lambda a: a),
        (lambda a: a[:-1], lambda a: a[1:]),
        (lambda a: a[1:], lambda a: a[:-1]),
        (lambda a: a, lambda a: a[::-1]),
        (lambda a: a, lambda a: a.T),
        (lambda a: a[:, ::2], lambda a: a[:, 1::2]),
        (lambda a: a, lambda a: a.view(a.dtype.newbyteorder())),
    ],
)
def test_out_may_overlap_the_input(dtype, source, target):
    x = random_bits((60, 60), dtype)
    want = expected(source(x))
    assert_same_bits(hl.uniform_hash(source(x), out=target(x)), want)


def bad_outs(dtype):
    other = "float64" if dtype == "float32" else "float32"
    read_only = np.zeros(4, dtype)
    read_only.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.zeros(4, dtype), (4,), (0,))
    return [
        (np.zeros(4, other), TypeError, f"dtype {dtype}, not {other}"),
        (np.zeros(5, dtype), ValueError, r"shape \(4,\), not \(5,\)"),
        (np.zeros((1, 4), dtype), ValueError, r"shape \(4,\), not \(1, 4\)"),
        (read_only, ValueError, "read-only"),
        (repeated, ValueError, "broadcast"),
        ([0.0] * 4, TypeError, "written in place, not list"),
        ({}, TypeError, "written in place, not dict"),
    ]


def test_bad_out_is_refused_before_any_write(dtype):
    for out, error, words in bad_outs(dtype):
        with pytest.raises(error, match=words):
            hl.uniform_hash(np.ones(4, dtype), out=out)
        assert not np.any(list(out))


@pytest.mark.memory
def test_nothing_leaks(dtype):
    x, out = np.ones(4, dtype), np.ones(5, dtype)
    for source in (x, swapped(x), x.reshape(2, 2).T, np.ma.array(x), x.tolist(), x[0]):
        assert_no_leak(lambda source=source: hl.uniform_hash(source), source, x.dtype)
    assert_no_leak(lambda: hl.uniform_hash(out[1:], out=out[:-1]), out, x.dtype)
    assert_no_leak(lambda: hl.uniform_hash(x.view("i4")), x, raises=TypeError)
    assert_no_leak(lambda: hl.uniform_hash(x, device="tpu"), x, raises=ValueError)
    for bad, error, _ in bad_outs(dtype):
        assert_no_leak(lambda bad=bad: hl.uniform_hash(x, out=bad), x, bad, raises=error)
