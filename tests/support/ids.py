"""Holds hashlayer.ids to its plain twin."""

import numpy as np

import hashlayer as hl
from hashlayer.reference import ids as reference

# Each way to finish a digest: (function, arguments, keywords, what a missing ID gets)
CALLS = [
    ("md5", (), {"prefix": "p"}, 0),
    ("md5_hex", (), {}, "0" * 32),
    ("md5_number", (), {}, 0),
    ("md5_number", (), {"start": 3, "size": 4, "byteorder": "big"}, 0),
    ("uniform", (), {"salt": "v1"}, np.nan),
    ("sample", (0.3,), {"salt": 7}, False),
    ("split", ([0.5, 0.3, 0.2],), {"salt": "v1"}, -1),
    ("split", ([0.5, 0.5],), {"salt": "v1", "labels": ["train", "test"]}, None),
    ("bucket", (1000,), {"salt": "é"}, -1),
]
NUMERIC_CALLS = [call for call in CALLS if call[0] != "md5_hex" and "labels" not in call[2]]
INTEGER_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
WORDS = ["", "a", "None", " a ", "it's", "café", "用户-7", "💰", "a\0b", "twelve bytes", "x" * 13]
WORDS += ["y" * 55, "z" * 200]


def edge_integers(dtype):
    """Both sides of every power of 2 and of 10 that the dtype holds."""
    info = np.iinfo(dtype)
    powers = [2**k for k in range(65)] + [10**k for k in range(20)]
    near = {sign * power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array(sorted(x for x in near if info.min <= x <= info.max), dtype)


def assert_same(actual, expected):
    assert type(actual) is np.ndarray
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_digests(ids, plain=None, prefix=""):
    expected = reference.md5(ids if plain is None else plain, prefix=prefix)
    assert_same(hl.ids.md5(ids, prefix=prefix), expected)


def assert_hashes_as(ids, plain):
    """Every function gives `ids` what its twin gives `plain`, in which None marks the missing."""
    plain = np.array(plain, object)
    missing = np.equal(plain, None)
    for name, arguments, keywords, blank in CALLS:
        expected = getattr(reference, name)(np.where(missing, 0, plain), *arguments, **keywords)
        expected[missing] = blank
        function = getattr(hl.ids, name)
        if not missing.any():
            assert_same(function(ids, *arguments, **keywords), expected)
        masked = function(ids, *arguments, **keywords, missing="mask")
        assert_same(masked.data, expected)
        assert_same(masked.filled(), expected)
        assert masked.mask.shape == expected.shape
        assert (masked.mask.T == missing.T).all()
