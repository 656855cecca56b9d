"""A cross-validator and a transformer for scikit-learn. Neither stores a random number."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hashlayer import ids
from hashlayer._checks import check_int, check_positive
from hashlayer._layers import projection

try:
    from scipy import sparse
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.model_selection import BaseCrossValidator
    from sklearn.utils.validation import check_consistent_length, validate_data
except ImportError as error:
    raise ModuleNotFoundError(
        "hashlayer.sklearn needs scikit-learn 1.6 or later: pip install -U scikit-learn",
        name="sklearn",
    ) from error

__all__ = ["HashKFold", "RandomProjection"]

# How many entries of the vectors exist at a time. Those for a sparse matrix are each used about
# once, so they should stay in the cache. Changing that size would change long rows' last bits.
_SPARSE_BLOCK = 2**18
_DENSE_BLOCK = 2**21


class HashKFold(BaseCrossValidator):  # type: ignore[misc]
    """Cross-validation in which a row's fold is `hashlayer.ids.bucket` of its ID.

    Pass the IDs as `groups`. An ID stays in its fold when rows are added, dropped or reordered.
    `n_splits` is the number of folds, from 2. `salt` is a str without ":", or an int, and another
    one gives independent folds.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int, *, salt: str | int) -> None:
        self.n_splits, self.salt = check_int(n_splits, "n_splits"), salt
        if self.n_splits < 2:
            raise ValueError(f"n_splits must be at least 2, not {self.n_splits}")
        ids.bucket(0, self.n_splits, salt=salt)  # so that a bad argument raises here

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. `X`, `y` and `groups` are ignored."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """The positions of the training rows and of the test rows, for each fold in turn.

        `groups` has an ID for each row of `X` and of `y`, in any form that `hashlayer.ids` takes. A
        missing ID, or a fold that gets no row, is a ValueError.
        """
        if groups is None:
            raise ValueError("HashKFold needs each row's ID: pass the IDs as groups")
        folds = np.asarray(ids.bucket(groups, self.n_splits, salt=self.salt, missing="mask"))
        if folds.ndim != 1:
            raise ValueError(
                f"groups must have one ID for each row, not the shape {folds.shape}. For an ID of "
                "several columns, use cv=folds.split(X, groups=hl.ids.key(users, days))"
            )
        check_consistent_length(X, y, folds)
        if len(missing := np.flatnonzero(folds < 0)):
            raise ValueError(
                f"the ID at position {missing[0]} of groups is missing, so its row has no fold: "
                "drop such rows, or give them IDs"
            )
        if empty := self.n_splits - len(np.unique(folds)):
            raise ValueError(
                f"{empty} of the {self.n_splits} folds would be empty, since too few IDs differ: "
                "lower n_splits, or try another salt"
            )
        tests = (folds == fold for fold in range(self.n_splits))
        return ((np.flatnonzero(~test), np.flatnonzero(test)) for test in tests)


class RandomProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Projects rows onto `n_components` dimensions, by a Gaussian matrix that is never stored.

    Column j of the input has the float32 vector that `hashlayer.RandomProjection(n_components,
    seed)` gives the ID j. `seed` is an int or a str. The result is float32 for float32 input, and
    otherwise float64. A sparse row's result has the same bits in any batch.
    """

    def __init__(self, n_components: int, *, seed: int | str = 0) -> None:
        self.n_components = n_components
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Notes the columns of `X`, which `transform` then insists on. `y` is ignored."""
        self._layer()
        self._validated(X, reset=True)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """The projection of each row of `X`, a sparse or dense matrix. It needs no `fit`."""
        layer, X = self._layer(), self._validated(X, reset=False)
        out = np.zeros((X.shape[0], layer.dim), X.dtype)
        (_add_sparse if sparse.issparse(X) else _add_dense)(layer, X, out)
        return out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components

    def _layer(self) -> projection.RandomProjection:
        dim = check_positive(self.n_components, "n_components")
        return projection.RandomProjection(dim, self.seed, device="cpu")

    def _validated(self, X: Any, reset: bool) -> Any:
        if np.ma.is_masked(X):  # scikit-learn would drop the mask
            raise ValueError("X has masked entries, which have no projection: fill them first")
        dtypes = [np.float64, np.float32]
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=dtypes)


def _add_dense(layer: projection.RandomProjection, X: NDArray[Any], out: NDArray[Any]) -> None:
    width = max(1, _DENSE_BLOCK // layer.dim)
    for first in range(0, X.shape[1], width):
        block = X[:, first : first + width]
        out += block @ layer(np.arange(first, first + block.shape[1])).astype(X.dtype, copy=False)


def _blocks(starts: NDArray[Any], size: int) -> Iterator[tuple[int, NDArray[Any]]]:
    """Cuts a CSR matrix into blocks of at most `size` entries: a first row, and the rows' bounds.

    Only a longer row is cut, and that from its own start, so no sum depends on the other rows.
    """
    row = 0
    while row < len(starts) - 1:
        end = int(np.searchsorted(starts, starts[row] + size, "right")) - 1
        if end > row:
            yield row, starts[row : end + 1]
        else:
            end = row + 1
            for first in range(starts[row], starts[end], size):
                yield row, np.array([first, min(first + size, starts[end])])
        row = end


def _needed(columns: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The columns whose vectors a block needs, and the place of each entry's among them.

    Words and categories repeat often, and then share a vector. Sorting tells whether they do in
    far less time than it takes to find the places.
    """
    in_order = np.sort(columns)
    if 8 * np.count_nonzero(in_order[1:] == in_order[:-1]) < len(columns):
        return columns, np.arange(len(columns))
    return np.unique(columns, return_inverse=True)


def _add_sparse(layer: projection.RandomProjection, X: Any, out: NDArray[Any]) -> None:
    if not X.has_canonical_format:  # a row is summed in the order of its columns
        X = X.copy()
        X.sum_duplicates()
    size = max(1, _SPARSE_BLOCK // layer.dim)
    for row, bounds in _blocks(X.indptr.astype(np.int64), size):
        entries = slice(bounds[0], bounds[-1])
        columns, places = _needed(X.indices[entries])
        shape = len(bounds) - 1, len(columns)
        block = sparse.csr_array((X.data[entries], places, bounds - bounds[0]), shape)
        out[row : row + shape[0]] += block @ layer(columns)
