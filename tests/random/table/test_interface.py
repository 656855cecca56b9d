"""RandomTable as an object: its indices, its errors, and its life."""

import copy
import hashlib
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core
from hashlayer._random.table import UNSCALED, table_key
from support import assert_same_bits
from support.leaks import assert_no_leak
from support.tables import expected_block, expected_vectors, some_ids

TABLE = hl.RandomTable(7)


def test_an_int_drops_its_dimension():
    block = expected_block(TABLE, range(4), range(6))
    assert_same_bits(TABLE[2, :6], block[2])
    assert_same_bits(TABLE[:4, np.int8(5)], block[:, 5])
    assert_same_bits(TABLE[np.arange(4).reshape(2, 2), 5], block[:, 5].reshape(2, 2))
    assert type(TABLE[np.uint64(3), 5]) is np.float32
    assert TABLE[3, 5] == block[3, 5]


@pytest.mark.parametrize(
    ("index", "shape"),
    [
        (np.s_[:0, :4], (0, 4)),
        (np.s_[5:2, :4], (0, 4)),
        (np.s_[:3, 4:4], (3, 0)),
        (np.s_[[], :4], (0, 4)),
        (np.s_[: 2**40, :0], (2**40, 0)),
    ],
)
def test_an_empty_block_has_its_shape(index, shape):
    assert (TABLE[index].shape, TABLE[index].dtype) == (shape, np.float32)


def test_a_step_may_reach_past_the_table():
    assert_same_bits(TABLE[1 : 2 : 2**64, 3 : 4 : 2**64], expected_block(TABLE, [1], [3]))


def test_masked_ids_give_masked_vectors():
    vectors = TABLE[np.ma.array([4, 5], mask=[False, True]), :3]
    assert vectors.mask.tolist() == [[False] * 3, [True] * 3]
    assert_same_bits(vectors.data[0], expected_block(TABLE, [4], range(3))[0])


@pytest.mark.heavy
@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_the_result_has_the_kind_of_the_ids(library):
    ids = some_ids((3, 2), "int32")
    foreign = pytest.importorskip(library).asarray(ids)
    vectors = TABLE[foreign, :5]
    assert type(vectors) is type(foreign)
    assert_same_bits(vectors, expected_vectors(TABLE, ids, range(5)))


@pytest.mark.parametrize(
    ("index", "kind", "message"),
    [
        (3, TypeError, "two indices"),
        ((1, 2, 3), TypeError, "two indices"),
        (np.s_[np.array([1.0]), :4], TypeError, "integers, not float64: floats lose"),
        (np.s_[[1, 2.5], :4], TypeError, "integers, not float64"),
        (np.s_[1.0, :4], TypeError, "integers, not float64"),
        (np.s_[np.array([True]), :4], TypeError, "flatnonzero"),
        (np.s_[True, :4], TypeError, "not bool"),
        (np.s_[["a"], :4], TypeError, "md5_number"),
        (np.s_[None, :4], TypeError, "not NoneType"),
        (np.s_[0, np.array([1, 2])], TypeError, "cols must be an int or a slice"),
        (np.s_[0, 0:4.0], TypeError, "stop must be an int"),
        (np.s_[:, :4], ValueError, "give their slice a stop"),
        (np.s_[0, 3:], ValueError, "give their slice a stop"),
        (np.s_[4:0:-1, :4], ValueError, "step must be positive"),
        (np.s_[0, 0:4:0], ValueError, "step must be positive"),
        (np.s_[:-1, :4], ValueError, "no end"),
        (np.s_[0, -1], ValueError, "must not be negative"),
        (np.s_[0, -3:2], ValueError, "must not be negative"),
        (np.s_[2**64, 0], OverflowError, "rows must fit"),
        (np.s_[-(2**63) - 1, 0], OverflowError, "rows must fit"),
        (np.s_[[0, 2**64], 0], OverflowError, "rows must fit"),
        (np.s_[0, 2**64 - 1 : 2**64 + 1], OverflowError, "cols must fit"),
        (np.s_[: 2**64, : 2**64], MemoryError, "too large to allocate"),
        (np.s_[np.arange(4), : 2**60], MemoryError, "too large to allocate"),
    ],
)
def test_a_bad_index_is_refused(index, kind, message):
    with pytest.raises(kind, match=message):
        TABLE[index]


@pytest.mark.memory
def test_a_block_beyond_the_address_space_is_refused():
    with pytest.raises(MemoryError, match="Unable to allocate"):
        TABLE[: 2**30, : 2**30]


@pytest.mark.parametrize(
    ("out", "kind", "message"),
    [
        (np.zeros((2, 3)), TypeError, "dtype float32, not float64"),
        (np.zeros((2, 3), "int32"), TypeError, "dtype float32, not int32"),
        (np.zeros((3, 2), "float32"), ValueError, r"shape \(2, 3\), not \(3, 2\)"),
        (np.broadcast_to(np.float32(0), (2, 3)), ValueError, "read-only"),
        ([[0.0] * 3] * 2, TypeError, "written in place"),
    ],
)
def test_a_bad_out_is_refused_and_left_alone(out, kind, message):
    with pytest.raises(kind, match=message):
        TABLE.take(slice(2), slice(3), out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((1.0,), TypeError, "seed must be a str or an int"),
        ((True,), TypeError, "seed must be a str or an int"),
        ((b"x",), TypeError, "seed must be a str or an int"),
        (("\ud800",), ValueError, "surrogates"),
        ((0, "gamma"), ValueError, "'uniform' or 'normal'"),
        ((0, None), TypeError, "'uniform' or 'normal'"),
        ((0, "normal", "float16"), TypeError, "float32 or float64"),
        ((0, "normal", "float32", "tpu"), ValueError, "device must be"),
    ],
)
def test_a_bad_table_is_refused(arguments, kind, message):
    with pytest.raises(kind, match=message):
        hl.RandomTable(*arguments)


def test_a_table_cannot_be_iterated():
    with pytest.raises(TypeError, match="not iterable"):
        list(TABLE)


def test_tables_are_equal_when_they_give_the_same_results():
    same = {hl.RandomTable("7", "Uniform", np.float32, "AUTO"), hl.RandomTable(np.int8(7)), TABLE}
    assert len(same) == 1
    others = [(8,), (7, "normal"), (7, "uniform", float), (7, "uniform", "float32", "cpu")]
    assert TABLE not in [*(hl.RandomTable(*arguments) for arguments in others), 7]


@pytest.mark.parametrize(
    "route",
    [
        copy.copy,
        copy.deepcopy,
        lambda table: pickle.loads(pickle.dumps(table)),
        lambda table: eval(repr(table), {"RandomTable": hl.RandomTable}),
        lambda table: hl.RandomTable._from_config(json.loads(json.dumps(table._config()))),
    ],
)
def test_a_table_survives(route):
    twin = route(hl.RandomTable("a'b:é", "normal", "float64", "gpu:3"))
    facts = (twin.seed, twin.distribution, twin.dtype, twin.device)
    assert facts == ("a'b:é", "normal", np.float64, "cuda:3")


def test_initialising_a_table_again_changes_nothing():
    table = hl.RandomTable(7)
    table.__init__(8)
    assert table == TABLE


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"key": b"short"}, ValueError, "16 bytes"),
        ({"ids": np.arange(3)}, ValueError, "for each row"),
        ({"ids": np.zeros(2)}, TypeError, "must be integers"),
        ({"ids": [0, 1]}, TypeError, "NumPy array or a DeviceArray"),
        ({"columns": (0, 1, 0)}, ValueError, "for each row"),
        ({"columns": (0, 1, 4)}, ValueError, "for each row"),
        ({"columns": (0, 0, 3)}, ValueError, "must rise"),
        ({"columns": (2**64 - 2, 1, 3)}, ValueError, "must rise"),
        ({"out": np.zeros(6, "float16")}, TypeError, "float32 or float64"),
    ],
)
def test_the_core_checks_what_memory_safety_rests_on(change, kind, message):
    good = {"key": bytes(16), "normal": False, "scaling": UNSCALED, "ids": None, "rows": (0, 1)}
    good |= {"columns": (0, 1, 3), "out": np.zeros(6), "device": "auto"}
    with pytest.raises(kind, match=message):
        _core.table_fill(*(good | change).values())


def test_eight_threads_can_share_a_table():
    expected = expected_block(TABLE, range(8), range(0, 100_000, 997))
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda row: TABLE[row % 8, :100_000][::997], range(64)))
    assert_same_bits(rows, np.tile(expected, (8, 1)))


@pytest.mark.memory
def test_taking_leaks_nothing():
    ids = np.arange(8)
    inside = ids.view("float32").reshape(8, 2)
    assert_no_leak(lambda: TABLE[ids, :4], ids, TABLE)
    assert_no_leak(lambda: TABLE.take(ids, slice(2), out=inside), ids, inside)
    assert_no_leak(lambda: TABLE.take(ids, slice(3), out=inside), ids, inside, raises=ValueError)


@pytest.mark.memory
def test_taking_makes_no_temporary_array():
    ids, out = np.arange(200_000, dtype="int32")[::2], np.empty((7, 100_000), "float32").T
    tracemalloc.start()
    try:
        hl.RandomTable(0, "normal").take(ids, slice(1, 15, 2), out=out)
        assert tracemalloc.get_traced_memory()[1] < 50_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("rows", "cols", "kind"),
    [
        (10**5000, 0, OverflowError),
        (0, -(10**5000), ValueError),
        (slice(0, -(10**5000)), 0, ValueError),
        (slice(0, 1, -(10**5000)), 0, ValueError),
        (np.zeros(1, [("\x1b" * 5000, "i4")]), 0, TypeError),
    ],
    ids=["row", "column", "stop", "step", "dtype"],
)
def test_a_huge_index_gets_a_short_message_that_names_it(rows, cols, kind):
    with pytest.raises(kind, match=r"int of 16610 bits|must be integers") as caught:
        TABLE[rows, cols]
    assert len(str(caught.value)) < 400 and str(caught.value).isprintable()


def test_keys_need_no_md5_from_hashlib(monkeypatch):
    monkeypatch.delattr(hashlib, "md5")  # a FIPS build refuses it
    table_key.cache_clear()
    assert hl.RandomTable(0)[0, 0] == 0.8064203858375549
    assert hl.Permutation(10)[:4].tolist() == [0, 3, 5, 6]
