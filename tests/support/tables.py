"""What the tests of tables and weights share."""

import itertools
import math

import numpy as np

import hashlayer as hl
from hashlayer import reference

DTYPES = ("float32", "float64")
FORMS = list(itertools.product(("uniform", "normal"), DTYPES))

# Every way in which columns can meet digests: all words, some, one each, and up to the last column.
COLUMNS = [
    range(8),
    range(1),
    range(1, 6),
    range(3, 4),
    range(2, 41),
    range(4, 132),
    range(0, 50, 2),
    range(1, 50, 2),
    range(2, 60, 3),
    range(1, 70, 4),
    range(5, 200, 7),
    range(2**34 - 12, 2**34 + 12),
    range(2**64 - 8, 2**64),
    range(2**64 - 10, 2**64, 3),
    range(1, 2**64, 2**61 + 1),
]
ID_DTYPES = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]


def as_slice(span):
    return slice(span.start, span.stop, span.step)


def expected_block(table, rows, cols):
    return reference.table(table.seed, rows, cols, table.distribution, table.dtype)


def expected_vectors(table, ids, cols):
    ids = np.asarray(ids)
    return expected_block(table, ids.flat, cols).reshape(*ids.shape, len(cols))


def some_ids(shape, dtype="int64"):
    """Random IDs from the whole range of `dtype`."""
    data = np.random.default_rng(1).bytes(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _scaled(rule, distribution):
    return lambda name, shape, dtype, seed: reference.init_scaled(
        name, shape, rule, distribution, dtype, seed=seed
    )


def _plain(function, *arguments):
    return lambda name, shape, dtype, seed: function(name, shape, *arguments, dtype, seed=seed)


# Each random initializer, and its twin as a function of (name, shape, dtype, seed).
RANDOM = {
    hl.init.Uniform(-0.1, 0.7): _plain(reference.init_uniform, -0.1, 0.7),
    hl.init.Normal(0.3, 0.02): _plain(reference.init_normal, 0.3, 0.02),
    hl.init.TruncatedNormal(0.1, 0.5, -0.3, 1): _plain(
        reference.init_truncated_normal, 0.1, 0.5, -0.3, 1
    ),
    hl.init.GlorotUniform(): _scaled("glorot", "uniform"),
    hl.init.GlorotNormal(): _scaled("glorot", "normal"),
    hl.init.HeUniform(): _scaled("he", "uniform"),
    hl.init.HeNormal(): _scaled("he", "normal"),
    hl.init.LeCunUniform(): _scaled("lecun", "uniform"),
    hl.init.LeCunNormal(): _scaled("lecun", "normal"),
}
