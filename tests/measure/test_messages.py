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
    return names, values, plans, *_core.summarize_values(values, plans, False)


NAMES, VALUES, PLANS, SUMMARIES, DETAILS = messages()
OTHER, _ = _core.take_snapshot(counted(gathered=1, other=1), 1)


def read_all(*messages):
    """Every name's entry. A Merged checks its messages as they are read."""
    merged = Merged(*messages, False)
    return {merged.names.name(node): merged.entry(node) for node in range(merged.names.count)}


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
        words(2, 0, 0, 1, 5),
        words(-1, 0, 0, 1, 5),
        words(0, 0, 0, -1),
        words(0, 0, 0, 2**61),
        words(0, 2**32 - 1, 0, 1, 5),  # rank -1
        words(0, 0, 0, 2, 5, 6),  # more items than the plans allow
    ],
)
def test_damaged_values_are_refused(values):
    with pytest.raises(ValueError, match="malformed"):
        _core.summarize_values(values, PLANS, False)
    with pytest.raises(ValueError, match="malformed"):
        read_all(NAMES, PLANS, SUMMARIES, values, 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.summarize_values(b"", PLANS[:-8], False),
        lambda: _core.summarize_values(b"", words(-1, 0, 0), False),
        lambda: _core.summarize_values(b"", words(2**56, 0, 0) * 2, False),
        lambda: _core.align_values(VALUES, NAMES, words(2, -1, 0, -1, 0)),  # a name twice
        lambda: _core.unite_names(NAMES + NAMES[:-8]),
        lambda: _core.combine_summaries(bytes(64), bytearray(128), None),
        lambda: _core.combine_summaries(bytes(8), bytearray(8), None),
        lambda: read_all(NAMES, PLANS[:24], SUMMARIES, b"", 1),
        lambda: read_all(NAMES, PLANS, SUMMARIES[:-64], b"", 1),
        lambda: read_all(NAMES, PLANS, SUMMARIES, words(1, 1, 0, 0), 1),  # rank 1 of 1
        lambda: read_all(NAMES, PLANS, SUMMARIES, b"", 0),
    ],
)
def test_messages_that_do_not_fit_each_other_are_refused(call):
    with pytest.raises(ValueError, match="malformed"):
        call()


def test_the_summaries_cannot_shrink_under_a_report():
    merged = Merged(NAMES, PLANS, SUMMARIES, DETAILS, 1, False)
    with pytest.raises(BufferError):
        SUMMARIES.clear()
    assert merged.entry(0).total.max == INT64_MAX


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
        first, *_ = read_all(names, plans, SUMMARIES, details, 1).values()
        assert [item.max for item in first.items] == [INT64_MAX]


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


def trace_and_annotate():
    timer = hl.Timer(trace=True, annotate=contextlib.nullcontext)
    with timer(NAME):
        timer.start(NAME)
    _core.take_trace(timer)
    timer.start(NAME)
    timer.clear()
    timer.start(NAME)


@pytest.mark.memory
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (count_and_report, None),
        (time_and_start_afresh, None),
        (lambda: read_all(NAMES, PLANS, SUMMARIES, DETAILS, 1), None),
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
        (lambda: _core.summarize_values(words(0, 0, 0, 2, 5, 6), PLANS, False), ValueError),
        (lambda: _core.combine_summaries(NAMES, SUMMARIES, None), ValueError),
        (lambda: read_all(NAMES, PLANS, SUMMARIES, words(1, 1, 0, 0), 1), ValueError),
        (lambda: _core.index_names(words(2, -1, 1, 0, 2, 0xFF61)), UnicodeDecodeError),
        (trace_and_annotate, None),
        (lambda: hl.Timer(annotate=len).start(NAME), TypeError),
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
