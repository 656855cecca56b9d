"""NumPy arrays of IDs, of any dtype, shape and strides."""

import array

import numpy as np
import pytest
from numpy.dtypes import StringDType

import hashlayer as hl
from support.ids import INTEGER_DTYPES, WORDS, assert_digests, assert_hashes_as, edge_integers

DTYPES = ["i8", ">i8", ">i2", "u4", "f8", ">f4", "S9", "U9", ">U9", "U600", "T", "O"]
VIEWS = {
    "dense": lambda a: a,
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "reversed": lambda a: a[::-1, :, ::-2],
    "column": lambda a: a[:, 3, 2],
    "broadcast": lambda a: np.broadcast_to(a[0, 0], (70, 11)),
    "no dimensions": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}
CUBE = np.arange(7 * 9 * 11).reshape(7, 9, 11)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_layout(view, dtype):
    assert_digests(view(CUBE.astype(dtype)), view(CUBE))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_every_function_keeps_the_shape(shape):
    ids = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    assert_hashes_as(ids, ids)


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_swapped_integers_keep_their_sign(dtype):
    ids = edge_integers(dtype)
    assert_digests(ids.astype(ids.dtype.newbyteorder()), ids)


@pytest.mark.parametrize("dtype", ["i8", "f8", "U3", "O"])
def test_unaligned_entries(dtype):
    records = np.zeros(500, [("pad", "u1"), ("id", dtype)])
    records["id"] = range(500)
    assert_digests(records["id"], range(500))
    if dtype != "O":
        shifted = np.frombuffer(b"." + records["id"].tobytes(), dtype, offset=1)
        assert_digests(shifted, range(500))


@pytest.mark.parametrize("dtype", ["U", "U480", "U481", "T", "O"])
def test_strings(dtype):
    assert_hashes_as(np.array(WORDS * 40, dtype), WORDS * 40)


def test_wide_ascii_strings():
    ids = ["w" * size for size in range(400)]
    assert_digests(np.array(ids), ids)


def test_long_strings_of_variable_width():
    ids = [f"{i}é" * 40_000 for i in range(60)]
    assert_digests(np.array(ids, "T"), ids)


def test_padding_is_no_part_of_an_id_but_inner_zeros_are():
    assert_digests(np.array([b"a\0b\0", b"\0\0c", b""], "S20"), [b"a\0b", b"\0\0c", b""])
    assert_digests(np.array(["\u0100", "a\0\U00010000"], "U9"), ["\u0100", "a\0\U00010000"])


@pytest.mark.parametrize("kind", "SU")
def test_strings_of_width_zero(kind):
    assert_digests(np.zeros(3, [("id", f"{kind}0")])["id"], [""] * 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_masked_entries_are_missing(dtype):
    mask = CUBE % 97 == 96
    ids = np.ma.MaskedArray(CUBE.astype(dtype), mask).T
    assert_hashes_as(ids, np.where(mask, None, CUBE).T)
    with pytest.raises(ValueError, match=r"position \(0, 8, 4\) is missing"):
        hl.ids.md5(ids)


def test_what_a_mask_hides_is_not_looked_at():
    assert_hashes_as(np.ma.array([1.0, 0.5], mask=[0, 1]), [1, None])
    assert_hashes_as(np.ma.array([1, object()], mask=[0, 1]), [1, None])


def test_a_masked_array_without_a_mask():
    assert_hashes_as(np.ma.array([1, 2]), [1, 2])


@pytest.mark.parametrize(("dtype", "bits"), [("f4", 24), ("f8", 53)])
def test_floats_are_integers_up_to_their_precision(dtype, bits):
    ids = [2**bits - 1, 1 - 2**bits, None, 0]
    assert_hashes_as(np.array(ids, dtype), ids)
    for bad in (2.0**bits, -(2.0**bits), 0.5, np.inf):
        with pytest.raises(ValueError, match=f"position 1 is the float {bad}"):
            hl.ids.md5(np.array([np.nan, bad], dtype), missing="mask")


@pytest.mark.parametrize("marker", [None, np.nan])
def test_string_dtype_nulls_are_missing(marker):
    ids = np.array(["", marker, "None"], StringDType(na_object=marker))
    assert_hashes_as(ids, ["", None, "None"])
    with pytest.raises(ValueError, match="position 1 is missing"):
        hl.ids.md5(ids)


def test_a_string_dtype_null_that_numpy_takes_for_a_string_is_one():
    assert_digests(np.array(["a", "NA"], StringDType(na_object="NA")), ["a", "NA"])
    assert_digests(np.empty(2, "T"), ["", ""])


def test_an_unfilled_object_array_is_missing():
    assert_hashes_as(np.empty(2, object), [None, None])


@pytest.mark.parametrize("width", [1, 1000])
@pytest.mark.parametrize("point", [0xD800, 0xDFFF, 0x110000, 0xFFFFFFFF])
def test_code_points_that_are_not_unicode_are_refused(point, width):
    points = np.zeros((2, width), np.uint32)
    points[:, 0] = 65, point
    with pytest.raises(ValueError, match="position 1 is not valid Unicode"):
        hl.ids.md5(points.view(f"U{width}").ravel())


@pytest.mark.parametrize("dtype", ["bool", "f2", "longdouble", "c8", "m8[s]", "V4", "i4,i4"])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="IDs must be integers"):
        hl.ids.md5(np.zeros(2, dtype))


def test_objects_that_convert_to_arrays():
    class Column:
        def __array__(self, dtype=None, copy=None):
            return np.array(["a", "b"])

    assert_digests(Column(), ["a", "b"])
    assert_digests(array.array("q", [1, -2]), [1, -2])
