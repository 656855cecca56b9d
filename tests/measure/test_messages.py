"""The private steps of an aggregation: they refuse damaged messages and keep nothing."""

import contextlib
import pickle
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hashlayer as hl
from hashlayer import _core, _mpi
from hashlayer._measure.merged import Merged
from support.leaks import assert_no_leak
from support.measure import INT64_MAX, MODES, alone, counted, printed


def words(*numbers):
    return struct.pack(f"{len(numbers)}q", *numbers)


def messages():
    counter = counted(plain=INT64_MAX)
    counter.append("gathered", 1, MODES)
    counter.append("gathered", 2)
    names, values = _core.take_snapshot(counter, 0)
    plans = bytes(_core.propose_plans(values, names))
    return names, values, plans, *_core.summarize_values(values, plans)


NAMES, VALUES, PLANS, SUMMARIES, DETAILS = messages()
OTHER, _ = _core.take_snapshot(counted(gathered=1, other=1), 1)


def opened(*messages):
    """A Merged checks its messages when it is first read."""
    merged = Merged(*messages)
    merged.children(-1)
    return merged


MERGED = opened(NAMES, PLANS, SUMMARIES, DETAILS, 1)


def read_all(merged, node=-1):
    for child in merged.children(node).values():
        for method in (merged.modes, merged.ranks, merged.gathered):
            method(child)
        for field in ("count", "min", "max", "sum", "squares", "argmin", "argmax"):
            merged.column(child, field)
        read_all(merged, child)


@pytest.mark.parametrize(
    "names",
    [
        b"",
        NAMES[:-8],
        NAMES[:-1],
        NAMES + words(0),
        words(-1),
        words(2**62),
        words(1, 0, 0),  # its own parent
        words(1, -2, 0),
        words(2, -1, 4, -1, 2, 0),  # a name of negative length
        words(1, -1, INT64_MAX),
    ],
)
def test_damaged_names_are_refused(names):
    with pytest.raises(ValueError, match="malformed"):
        _core.propose_plans(b"", names)


@pytest.mark.parametrize(
    "values",
    [
        VALUES[:-8],
        VALUES + b"x",
        words(2, 0, 0),
        words(-1, 0, 0),
        words(0, 0, -1),
        words(0, 0, 2**61),
        words(0, 2**32 - 1, 0),  # rank -1
        words(0, 0, 2, 5, 6),  # more items than the plans allow
    ],
)
def test_damaged_values_are_refused(values):
    with pytest.raises(ValueError, match="malformed"):
        _core.summarize_values(values, PLANS)
    with pytest.raises(ValueError, match="malformed"):
        opened(NAMES, PLANS, SUMMARIES, values, 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.summarize_values(b"", PLANS[:-8]),
        lambda: _core.summarize_values(b"", words(-1, 0, 0)),
        lambda: _core.summarize_values(b"", words(2**56, 0, 0) * 2),
        lambda: _core.align_values(VALUES, NAMES, words(2, -1, 0, -1, 0)),  # a name twice
        lambda: _core.unite_names(NAMES + NAMES[:-8]),
        lambda: _core.combine_summaries(bytes(64), bytearray(128), None),
        lambda: _core.combine_summaries(bytes(8), bytearray(8), None),
        lambda: opened(NAMES, PLANS[:24], SUMMARIES, b"", 1),
        lambda: opened(NAMES, PLANS, SUMMARIES[:-64], b"", 1),
        lambda: opened(NAMES, PLANS, SUMMARIES, words(0, 1, 0), 1),  # rank 1 of 1
        lambda: opened(NAMES, PLANS, SUMMARIES, b"", 0),
    ],
)
def test_messages_that_do_not_fit_each_other_are_refused(call):
    with pytest.raises(ValueError, match="malformed"):
        call()


def test_only_nodes_that_exist_can_be_read():
    for method in (MERGED.modes, MERGED.ranks, MERGED.gathered, lambda i: MERGED.column(i, "sum")):
        for node in (-1, 2):
            with pytest.raises(IndexError, match="no node"):
                method(node)
    with pytest.raises(IndexError, match="no node"):
        MERGED.children(-2)


def test_the_summaries_cannot_shrink_under_a_report():
    with pytest.raises(BufferError):
        SUMMARIES.clear()


def test_only_what_the_shared_names_lack_is_sent():
    timer = hl.Timer()
    with timer("known"), timer("also known"):
        pass
    with timer("parent"):
        shared, _ = _core.take_snapshot(timer, 0)
        timer.start("new")
    own, values = _core.take_snapshot(timer, 0)
    missing = words(2, -1, 6, 0, 9) + b"parentnew".ljust(16, b"\0")
    assert _core.align_values(values, own, shared) == (b"", missing)


@settings(max_examples=200)
@given(st.integers(0, 2), st.integers(0, 100), st.integers(0, 255))
def test_any_damaged_byte_gives_a_report_or_a_value_error(which, place, byte):
    parts = [bytearray(message) for message in (NAMES, PLANS, DETAILS)]
    parts[which][place % len(parts[which])] = byte
    names, plans, details = map(bytes, parts)
    with contextlib.suppress(ValueError):
        merged = opened(names, plans, SUMMARIES, details, 1)
        read_all(merged)
        assert merged.column(0, "max") == [INT64_MAX]


NAME, MODE_LIST = "-".join(["größe", "name"]), ["min", "max"]
FULL, TIMER = counted(**{NAME: INT64_MAX}), hl.Timer(sync=list)


def count_and_report():
    counter = hl.Counter()
    for value in range(20):
        counter.append(NAME, value, MODE_LIST)
        counter.add(str(value))
    printed(hl.FlatPrinter, pickle.loads(pickle.dumps(alone(counter)))[NAME])


def time_and_start_afresh():
    TIMER(NAME, MODE_LIST)(list)()
    TIMER.start(NAME)
    TIMER.stop_and_append(MODE_LIST)
    TIMER.start(NAME)
    TIMER.__init__(sync=list)


@pytest.mark.memory
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (count_and_report, None),
        (time_and_start_afresh, None),
        (lambda: read_all(opened(NAMES, PLANS, SUMMARIES, DETAILS, 1)), None),
        (lambda: _core.align_values(VALUES, NAMES, OTHER), None),
        (lambda: _core.align_values(VALUES, NAMES, _core.unite_names(OTHER + NAMES)), None),
        (lambda: _core.combine_summaries(SUMMARIES, SUMMARIES.copy(), None), None),
        (lambda: FULL.add(NAME, 1, MODE_LIST), OverflowError),
        (lambda: FULL.add(NAME, 0, [*MODE_LIST, NAME]), ValueError),
        (lambda: TIMER.stop(MODE_LIST), ValueError),
        (lambda: TIMER(NAME, NAME), ValueError),
        (lambda: hl.Timer(NAME), TypeError),
        (lambda: _core.take_snapshot(NAME, 0), TypeError),
        (lambda: _core.unite_names(NAMES + words(1)), ValueError),
        (lambda: _core.align_values(VALUES, NAMES, words(2, -1, 0, -1, 0)), ValueError),
        (lambda: _core.summarize_values(words(0, 0, 2, 5, 6), PLANS), ValueError),
        (lambda: _core.combine_summaries(NAMES, SUMMARIES, None), ValueError),
        (lambda: opened(NAMES, PLANS, SUMMARIES, words(0, 1, 0), 1), ValueError),
        (lambda: MERGED.column(0, NAME), ValueError),
    ],
)
def test_nothing_leaks(call, error):
    watched = NAME, MODE_LIST, FULL, TIMER, NAMES, VALUES, PLANS, SUMMARIES, DETAILS
    assert_no_leak(call, *watched, hl.Counter, hl.Timer, Merged, list, raises=error)


@pytest.mark.memory
def test_collective_methods_keep_neither_arguments_nor_errors(monkeypatch):
    monkeypatch.setattr(_mpi.groups, "mpi", lambda: None)
    watched = NAME, FULL, TIMER
    assert_no_leak(lambda: FULL.aggregate(None), *watched)
    assert_no_leak(lambda: (TIMER.synchronize_and_start(NAME), TIMER.clear()), *watched)
    assert_no_leak(lambda: FULL.aggregate(NAME, NAME), *watched, raises=TypeError)
    assert_no_leak(lambda: FULL.aggregate_and_print(NAME), *watched, raises=TypeError)
    assert_no_leak(lambda: TIMER.synchronize_and_start(FULL), *watched, raises=TypeError)
