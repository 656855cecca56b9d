"""hashlayer.sklearn, in scikit-learn's own machinery and against the plain reference."""

import pickle
import tracemalloc

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits

pytestmark = pytest.mark.heavy

USERS = [f"user{i % 40}" for i in range(200)]
X = np.random.default_rng(0).normal(size=(200, 3))


@pytest.fixture
def sparse():
    return pytest.importorskip("scipy.sparse")


@pytest.fixture(autouse=True)
def sklearn():
    return pytest.importorskip("sklearn")


def folds_of(groups):
    folds = reference.ids.bucket(groups, 4, salt="v1")
    return [np.flatnonzero(folds == fold).tolist() for fold in range(4)]


def test_a_fold_is_a_bucket():
    splits = list(hl.sklearn.HashKFold(4, salt="v1").split(X, groups=USERS))
    assert [test.tolist() for _, test in splits] == folds_of(USERS)
    assert all(sorted([*train, *test]) == list(range(200)) for train, test in splits)


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_hands_on_the_ids(sklearn, routing):
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_validate

    groups = pytest.importorskip("pandas").Series(USERS, range(200, 0, -1), "category")
    given = {"params": {"groups": groups}} if routing else {"groups": groups}
    cv = pickle.loads(pickle.dumps(hl.sklearn.HashKFold(4, salt="v1")))
    with sklearn.config_context(enable_metadata_routing=routing):
        done = cross_validate(Ridge(), X, X[:, 0], cv=cv, return_indices=True, **given)
    assert [test.tolist() for test in done["indices"]["test"]] == folds_of(USERS)
    assert repr(cv) == "HashKFold(n_splits=4, salt='v1')"


def test_the_ids_may_be_a_key():
    days = np.arange(200) % 3
    splits = hl.sklearn.HashKFold(4, salt="v1").split(X, groups=hl.ids.key(USERS, days))
    assert [test.tolist() for _, test in splits] == folds_of(reference.ids.key(USERS, days))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (None, "pass the IDs as groups"),
        (["a"] * 200, "3 of the 4 folds would be empty"),
        (USERS[1:], "inconsistent numbers of samples"),
        ([*USERS[1:], None], "position 199 of groups is missing"),
        (np.zeros((200, 2), int), r"one ID for each row.*hl\.ids\.key"),
    ],
)
def test_bad_groups_are_explained_at_once(groups, message):
    with pytest.raises(ValueError, match=message):
        hl.sklearn.HashKFold(4, salt="v1").split(X, groups=groups)


@pytest.mark.parametrize(
    ("n_splits", "salt", "error", "message"),
    [
        (1, 1, ValueError, "at least 2"),
        (2.0, 1, TypeError, "n_splits"),
        (2, ":", ValueError, "salt"),
    ],
)
def test_a_bad_cross_validator_is_explained(n_splits, salt, error, message):
    with pytest.raises(error, match=message):
        hl.sklearn.HashKFold(n_splits, salt=salt)


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_the_projection_passes_the_estimator_checks():
    from sklearn.utils import estimator_checks as checks

    projection = hl.sklearn.RandomProjection(3)
    assert len(checks.check_estimator(projection, on_skip=None)) > 40
    checks.check_transformer_get_feature_names_out("RandomProjection", projection)
    checks.check_set_output_transform_pandas("RandomProjection", projection)
    checks.check_dataframe_column_names_consistency("RandomProjection", projection)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8"])
def test_column_j_has_the_vector_of_id_j(sparse, dtype):
    projection, columns = hl.sklearn.RandomProjection(5, seed="s"), [0, 3, 2**40]
    expected = reference.random_projection(np.array(columns), 5, "s", "float32")
    expected = expected.astype("float32" if dtype == "float32" else "float64")
    wide = sparse.csr_array((np.ones(3, dtype), columns, range(4)), (3, 2**41))
    assert_same_bits(projection.fit_transform(wide), expected)
    assert_same_bits(projection.fit_transform(np.eye(4, dtype=dtype)[[0, 3]]), expected[:2])


@pytest.fixture
def ragged():
    """Rows that are empty, short, and longer than a block of vectors of 2,048 components."""
    rng = np.random.default_rng(0)
    densities = np.array([0, 0.01, 0.05, 1, 0, 0.08, 0.06, 0.5, 0.01, 0])[:, None]
    return rng.normal(size=(10, 1500)) * (rng.random((10, 1500)) < densities)


def test_the_result_is_the_product_with_the_vectors(sparse, ragged):
    expected = ragged @ hl.RandomProjection(2048)(np.arange(1500))
    for matrix in ragged, sparse.csr_array(ragged):
        found = hl.sklearn.RandomProjection(2048).transform(matrix)
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sparse_rows_bits_depend_on_neither_batch_nor_format(sparse, ragged, dtype):
    transform, rows = hl.sklearn.RandomProjection(2048).transform, ragged.astype(dtype)
    alone = np.vstack([transform(sparse.csr_array(row[None])) for row in rows])
    for form in sparse.csr_array, sparse.csc_matrix, sparse.coo_array:
        assert_same_bits(transform(form(rows)), alone)
        assert_same_bits(transform(form(rows[::-1])), alone[::-1])
    unsorted = sparse.csr_array(rows[:, ::-1])[:, np.arange(1500)[::-1]]
    before = unsorted.indices.copy()
    assert not unsorted.has_sorted_indices
    assert_same_bits(transform(unsorted), alone)
    assert_same_bits(unsorted.indices, before)


def test_rows_that_share_their_columns_get_the_bits_that_they_get_alone(sparse):
    transform, rows = hl.sklearn.RandomProjection(16).transform, sparse.csr_array(X[:20])
    assert_same_bits(transform(rows), np.vstack([transform(rows[[i]]) for i in range(20)]))


def test_no_matrix_is_stored(sparse):
    row = sparse.csr_array(np.ones((1, 100_000)))  # whose vectors take 51 MB
    projection = hl.sklearn.RandomProjection(128)
    tracemalloc.start()
    projection.fit_transform(row)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6 and len(pickle.dumps(projection)) < 500


@pytest.mark.parametrize(
    ("n_components", "seed", "matrix", "error", "message"),
    [
        (0, 0, X, ValueError, "n_components must be from 1"),
        ("auto", 0, X, TypeError, "n_components must be an int"),
        (2, None, X, TypeError, "seed must be a str or an int"),
        (2, 0, np.ma.masked_less(X, 0), ValueError, "masked entries"),
    ],
)
def test_a_bad_projection_is_explained(n_components, seed, matrix, error, message):
    with pytest.raises(error, match=message):
        hl.sklearn.RandomProjection(n_components, seed=seed).fit(matrix)
