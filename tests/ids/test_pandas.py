"""pandas Series, Index and extension arrays."""

import uuid

import numpy as np
import pytest

import hashlayer as hl
from support import run_script
from support.ids import WORDS, assert_digests, assert_hashes_as

pytestmark = pytest.mark.heavy
pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

LARGE = [2**53 + 1, -1, 2**63 - 1]
NULLABLE = [
    ("Int64", LARGE),
    ("UInt64", [2**64 - 1, 0]),
    ("Int8", [-128, 5]),
    ("Float64", [1, 2**40]),
    ("float64", [1, 2**40]),
    ("int64[pyarrow]", LARGE),
    ("object", [*LARGE, "a", b"b", uuid.UUID(int=5)]),
    ("str", WORDS),
    ("string[python]", WORDS),
    ("string[pyarrow]", WORDS),
    (pd.ArrowDtype(pa.string()), WORDS),
    (pd.CategoricalDtype(["b", "unused", "a", ""]), ["a", "b", "", "a", "a"]),
    (pd.CategoricalDtype(LARGE), LARGE),
    (pd.CategoricalDtype([*LARGE, *range(100)]), LARGE),
]


@pytest.mark.parametrize("container", [pd.Series, pd.Index, pd.array])
@pytest.mark.parametrize(("dtype", "values"), NULLABLE, ids=[str(case[0]) for case in NULLABLE])
def test_every_dtype_with_and_without_a_gap(container, dtype, values):
    assert_hashes_as(container(values, dtype=dtype), values)
    values = [values[0], None, *values]
    ids = container(np.array(values, object), dtype=dtype)
    assert_hashes_as(ids[::-1], values[::-1])
    with pytest.raises(ValueError, match="position 1 is missing"):
        hl.ids.md5(ids)


def test_plain_integers_and_a_position_that_ignores_the_index():
    assert_digests(pd.Series(LARGE, index=[9, 8, 7]), LARGE)
    with pytest.raises(ValueError, match="position 2 is missing"):
        hl.ids.md5(pd.Series([1, 2, None], index=[9, 8, 7]))


def test_a_range_index():
    assert_digests(pd.RangeIndex(10, -10, -3), range(10, -10, -3))


def test_a_sparse_column_stays_exact():
    assert_digests(pd.Series(LARGE, dtype=pd.SparseDtype("int64", -1)), LARGE)


def test_na_and_nat_are_missing():
    assert_hashes_as([pd.NA, "<NA>", pd.NaT], [None, "<NA>", None])
    with pytest.raises(ValueError, match="the ID is missing"):
        hl.ids.md5(pd.NA)


def test_a_category_that_is_no_id_matters_only_where_it_is_used():
    ids = pd.Categorical([1.0, 1.0, 0.5])
    assert_digests(ids[:2], [1, 1])
    with pytest.raises(ValueError, match=r"position 2 is the float 0\.5"):
        hl.ids.md5(ids)


def test_a_categorical_without_categories():
    assert_hashes_as(pd.Categorical([None, None]), [None, None])
    assert_hashes_as(pd.Categorical([]), [])


@pytest.mark.parametrize(
    "ids",
    [
        pd.DataFrame({"id": [1]}),
        pd.MultiIndex.from_tuples([(1, 2)]),
        pd.Series([(1, 2)], dtype="category"),
        pd.Series([True]),
        pd.Series([True], dtype="boolean"),
        pd.date_range("2020", periods=1),
        pd.date_range("2020", periods=1, tz="UTC"),
        pd.period_range("2020", periods=1, freq="D"),
        pd.interval_range(0, 1),
    ],
)
def test_other_columns_are_refused(ids):
    with pytest.raises(TypeError, match="ID"):
        hl.ids.md5(ids)


def test_masked_labels_become_missing_values_in_a_frame():
    frame = pd.DataFrame({"id": ["a", None]})
    frame["part"] = hl.ids.split(frame.id, [1], salt=1, labels=["all"], missing="mask")
    assert frame.part.isna().tolist() == [False, True]


def test_pyarrow_is_not_needed():
    printed = run_script("""
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd
        for dtype in ("str", "category", "Int64"):
            print(*hl.ids.md5_hex(pd.Series(["42"]).astype(dtype)))
    """)
    assert printed.split() == [hl.reference.ids.md5_hex(42)] * 3
