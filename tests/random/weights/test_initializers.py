"""hashlayer.init: the values that each initializer gives, and initializers as values."""

import copy
import dataclasses
import json
import math
import pickle

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import init, reference
from support import assert_same_bits, load_vectors
from support.tables import DTYPES, RANDOM

each_dtype = pytest.mark.parametrize("dtype", DTYPES)
NAMES = vars(init) | {"math": math, "np": np}
EXAMPLES = [
    *RANDOM,
    init.Constant(1.5),
    init.Constant(-0.0),
    init.Constant(-math.inf),
    init.Constant(math.nan),
    init.Values([[1, 2.5], [math.inf, -0.0]]),
    init.Values([1, 2.5, math.inf, -0.0]),
    init.Values(3),
    init.Values([]),
    init.NumpyFile("some/é.npy"),
    init.TruncatedNormal(low=-math.inf, high=math.inf),
    init.NumpyFile("inf"),
    init.GlorotNormal(3, 4),
    init.HeNormal(fan_in=np.int64(3)),
]


def values(initializer, shape, dtype="float32", name="w", seed=0):
    return hl.Weights(name, shape, dtype, initializer, seed=seed).values


@pytest.mark.parametrize("case", load_vectors("initializers.json")["rows"])
def test_weights_and_the_reference_match_the_vectors(case):
    initializer, dtype = eval(case["initializer"], NAMES), case["dtype"]
    expected = np.array(case["values"], dtype).reshape(3, 2, 2)
    assert_same_bits(values(initializer, (3, 2, 2), dtype, "fc1", 5), expected)
    if initializer in RANDOM:
        assert_same_bits(RANDOM[initializer]("fc1", (3, 2, 2), dtype, 5), expected)
    else:
        twin = reference.init_uniform("fc1", (3, 2, 2), 0.1, 0.7, dtype, seed=5)
        assert_same_bits(twin, expected)


@each_dtype
@pytest.mark.parametrize("initializer", RANDOM, ids=repr)
def test_random_values_match_the_reference(backend, initializer, dtype):
    for shape in (), (7,), (5, 9), (3, 128), (4, 3, 2, 5):
        expected = RANDOM[initializer]("fc:é", shape, dtype, "s")
        assert_same_bits(values(initializer, shape, dtype, "fc:é", "s"), expected)


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (init.GlorotUniform(), 2 / (900 + 1800)),
        (init.GlorotNormal(), 2 / (900 + 1800)),
        (init.HeUniform(), 2 / 900),
        (init.HeNormal(), 2 / 900),
        (init.LeCunUniform(), 1 / 900),
        (init.LeCunNormal(), 1 / 900),
    ],
    ids=repr,
)
def test_the_variance_follows_from_the_fans(initializer, variance):
    assert values(initializer, (200, 100, 3, 3)).var() == pytest.approx(variance, rel=0.02)


@pytest.mark.parametrize("fans", [{"fan_in": 11}, {"fan_out": 13}, {"fan_in": 11, "fan_out": 13}])
def test_fans_can_be_overridden(fans):
    expected = reference.init_scaled("w", (4, 5), "glorot", "normal", **fans)
    assert_same_bits(values(init.GlorotNormal(**fans), (4, 5)), expected)
    assert not np.array_equal(expected, values(init.GlorotNormal(), (4, 5)))


@each_dtype
def test_uniform_never_reaches_high(backend, dtype):
    low, high = 1.0, 1.0 + 4 * float(np.finfo(dtype).eps)
    drawn = values(init.Uniform(low, high), (10, 64), dtype)
    assert (drawn.min(), drawn.max()) == (low, np.nextafter(drawn.dtype.type(high), 0))
    assert_same_bits(drawn, reference.init_uniform("w", (10, 64), low, high, dtype))


@pytest.mark.parametrize("mean", [0.0, -0.0, 2.0])
def test_a_normal_of_no_spread_follows_the_formula_to_the_sign(backend, mean):
    expected = reference.init_normal("w", (3, 9), mean, 0)
    assert_same_bits(values(init.Normal(mean, 0), (3, 9)), expected)


@pytest.mark.parametrize("initializer", RANDOM, ids=repr)
@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (0, 0, 0)])
def test_empty_weights_need_no_fans(initializer, shape):
    assert values(initializer, shape).shape == shape


@each_dtype
@pytest.mark.parametrize("value", [0, -0.0, 0.1, -math.inf, math.nan])
def test_constant_fills_every_entry(dtype, value):
    assert_same_bits(values(init.Constant(value), (2, 3), dtype), np.full((2, 3), value, dtype))


@each_dtype
def test_values_may_be_shaped_or_flat(dtype):
    x = np.arange(6).reshape(2, 3) / 7
    for given in x, x.tolist(), x.ravel(), np.asfortranarray(x), x.astype(">f8"):
        assert_same_bits(values(init.Values(given), (2, 3), dtype), x.astype(dtype))


def test_values_share_memory_with_neither_their_source_nor_the_weights():
    x = np.ones(3)
    initializer = init.Values(x)
    x[:] = 2
    hl.Weights("w", 3, "float64", initializer).mutable_values("float64")[:] = 3
    assert values(initializer, 3).tolist() == [1, 1, 1]


@each_dtype
def test_a_numpy_file_of_any_order_and_real_dtype_is_read(tmp_path, dtype):
    x = np.arange(24).reshape(2, 3, 4)
    for stored in x, x.astype(">f4"), np.asfortranarray(x), x.ravel().astype("float16"):
        np.save(tmp_path / "w.npy", stored)
        assert_same_bits(
            values(init.NumpyFile(tmp_path / "w.npy"), x.shape, dtype), x.astype(dtype)
        )


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_a_numpy_file_may_hold_one_number_or_none(tmp_path, shape):
    np.save(tmp_path / "w.npy", np.full(shape, 2))
    assert_same_bits(
        values(init.NumpyFile(tmp_path / "w.npy"), shape), np.full(shape, 2, "float32")
    )


def test_a_bad_numpy_file_is_refused(tmp_path):
    path = tmp_path / "w.npy"
    initializer = init.NumpyFile(path)
    with pytest.raises(FileNotFoundError, match=r"w\.npy"):
        values(initializer, (2, 3))
    for stored, kind, message in [
        (np.zeros((3, 2)), ValueError, r"\(2, 3\).*but has shape \(3, 2\)"),
        (np.zeros((2, 3), complex), TypeError, "real numbers"),
        (np.zeros((2, 3), object), ValueError, "not object"),
        (np.full((2, 3), 1e300), OverflowError, "must fit float32"),
    ]:
        np.save(path, stored)
        with pytest.raises(kind, match=message):
            values(initializer, (2, 3))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="truncated"):
        values(initializer, (2, 3))


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("Constant('1')", TypeError, "real number"),
        ("Constant(True)", TypeError, "real number"),
        ("Constant(1e39)", OverflowError, "must fit float32"),
        ("Values(['a'])", TypeError, "real numbers"),
        ("Values([1j])", TypeError, "real numbers"),
        ("Values(np.ma.array([1, 2]))", TypeError, "masked"),
        ("Values([1, 2, 3])", ValueError, r'weights "w", \(2,\)'),
        ("NumpyFile(3)", TypeError, "not int"),
        ("Uniform(1, 1)", ValueError, "low must be below high"),
        ("Uniform(0, math.inf)", ValueError, "high must be finite"),
        ("Uniform(1, 1 + 1e-12)", ValueError, "one number in float32"),
        ("Uniform(-3e38, 3e38)", OverflowError, "must fit float32"),
        ("Uniform(-1e308, 1e308)", OverflowError, "must fit float64"),
        ("Normal(math.nan)", ValueError, "mean must be finite"),
        ("Normal(0, -1)", ValueError, "std must be 0 or more"),
        ("TruncatedNormal(math.inf)", ValueError, "mean must be finite"),
        ("TruncatedNormal(0, -1)", ValueError, "std must be 0 or more"),
        ("TruncatedNormal(low=2)", ValueError, "low must be below high"),
        ("TruncatedNormal(high=math.nan)", ValueError, "low must be below high"),
        ("TruncatedNormal(low='0')", TypeError, "low must be a real number"),
        ("TruncatedNormal(0, 1, 6, 7)", ValueError, "float32 normal .* no value from 6.0 to 7.0"),
        ("TruncatedNormal(0, 1, 0, 1e-9)", ValueError, "has no value from"),
        ("TruncatedNormal(3, 0)", ValueError, "has no value from"),
        ("HeNormal(gain=1)", TypeError, r"^HeNormal\.__init__\(\) got an unexpected keyword"),
        ("GlorotUniform(1, 2, 3)", TypeError, r"^GlorotUniform\.__init__"),
        ("HeNormal(0)", ValueError, "fan_in must be from 1"),
        ("GlorotNormal(fan_out=2.0)", TypeError, "fan_out must be an int"),
        ("HeNormal", TypeError, r"call it, as in HeNormal\(\)"),
        ("0.5", TypeError, r"use Constant\(x\)"),
        ("Initializer()", TypeError, "not one of hashlayer's"),
        ("type('Mine', (Normal,), {})()", TypeError, "not one of hashlayer's"),
    ],
)
def test_a_bad_initializer_is_refused(source, kind, message):
    with pytest.raises(kind, match=message):
        values(eval(source, NAMES), 2)


def through_json(initializer):
    text = json.dumps(initializer._config(), allow_nan=False)
    return init.Initializer._from_config(json.loads(text))


@pytest.mark.parametrize(
    "route", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_json]
)
def test_an_initializer_comes_back_equal_to_itself_alone(route):
    for index, initializer in enumerate(EXAMPLES):
        twin = route(initializer)
        assert [i for i, other in enumerate(EXAMPLES) if twin == other] == [index]
        assert (type(twin), hash(twin)) == (type(initializer), hash(initializer))


@pytest.mark.parametrize(
    "config",
    [
        {},
        [],
        {"type": "os.system"},
        {"type": ["Normal"]},
        {"type": "Initializer"},
        {"type": "Normal", "sigma": 1},
        {"type": "Constant", "value": "1"},
        {"type": "Values", "shape": [2], "float64": "AAAAAAAAAAA="},
        {"type": "Values", "shape": [1], "float64": "?"},
        {"type": "Values", "shape": "1", "float64": 5},
    ],
)
def test_a_bad_config_is_refused(config):
    with pytest.raises((TypeError, ValueError)):
        init.Initializer._from_config(config)


def test_an_initializer_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        init.HeNormal().fan_in = 3
    with pytest.raises(ValueError, match="read-only"):
        copy.deepcopy(init.Values([1])).values[0] = 2


def test_repr_reads_as_the_call():
    assert repr(init.Normal(0, 2)) == "Normal(mean=0.0, std=2.0)"
    assert repr(init.HeUniform(9)) == "HeUniform(fan_in=9)"
    assert repr(init.Values([1, 2])) == "Values([1.0, 2.0])"
    assert repr(init.Values(np.zeros((40, 50)))) == "Values(<shape (40, 50)>)"
