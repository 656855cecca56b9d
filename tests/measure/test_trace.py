"""Timer(trace=True), and the file that save_trace writes."""

import errno
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core
from hashlayer._measure import trace
from support.distributed import file_size_limit
from support.measure import alone
from support.mpi import Ranks

three = Ranks(3)


def saved(timer, rank=0):
    """The events in the file on rank 0, and none elsewhere, where the folder must stay empty."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        timer.save_trace(path)
        assert path.exists() == (rank == 0)
        return json.loads(path.read_text("utf-8"))["traceEvents"] if rank == 0 else []


def regions(events):
    return [event for event in events if event["ph"] == "X"]


def labels(events, kind):
    return [event["args"]["name"] for event in events if event["name"] == kind]


def nanoseconds(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def test_each_measurement_is_a_complete_event_with_the_time_of_the_report():
    timer = hl.Timer("self", trace=True)
    timer.start("still running")
    with timer("outer"):
        for _ in range(2):
            with timer("inner", append=True):
                time.sleep(0.001)
    events, report = regions(saved(timer)), alone(timer)["still running"]["outer"]
    assert [(event["name"], event["pid"]) for event in events] == [
        *(("outer", 0), ("inner", 0), ("inner", 0))
    ]
    outer, first, second = spans = [nanoseconds(event) for event in events]
    assert 0 == outer[0] <= first[0] < first[1] <= second[0] < second[1] <= outer[1]
    seconds = report.stats["max"] + report["inner"].stats["max"]
    assert [(end - start) / 10**9 for start, end in spans] == seconds


def test_each_thread_has_a_track():
    timer = hl.Timer("self", trace=True)
    with timer("main"), ThreadPoolExecutor(1) as pool:
        pool.submit(timer("loader")(list)).result()
    events = saved(timer)
    threads = [event["tid"] for event in regions(events)]
    assert len(set(threads)) == 2
    assert labels(events, "thread_name") == [f"thread {thread}" for thread in threads]


def test_names_stay_text_and_a_huge_one_is_shortened():
    timer, awkward = hl.Timer("self", trace=True), '"},\\\n\x9bgröße😀'
    with timer(awkward), timer("x" * 100_000):
        pass
    first, second = (event["name"] for event in regions(saved(timer)))
    assert (first, len(second)) == (awkward, 1000)


def test_clear_empties_the_trace_and_saving_does_not():
    timer = hl.Timer("self", trace=True)
    timer("forgotten")(list)()
    timer.clear()
    assert regions(saved(timer)) == []
    timer("kept")(list)()
    for _ in range(2):
        assert [event["name"] for event in regions(saved(timer))] == ["kept"]


def test_saving_needs_a_trace_and_a_path(tmp_path):
    with pytest.raises(ValueError, match=r"Timer\(trace=True\)"):
        hl.Timer("self").save_trace(tmp_path / "trace.json")
    assert not list(tmp_path.iterdir())
    for arguments, message in ((), "'path'"), ((1,), "not int"):
        with pytest.raises(TypeError, match=message):
            hl.Timer("self", trace=True).save_trace(*arguments)


@pytest.mark.heavy
def test_a_full_trace_keeps_the_latest_million_and_says_so(tmp_path):
    timer = hl.Timer("self", trace=True)
    with timer("outer"):
        for name, count in ("early", 10), ("late", 999_996):
            for _ in range(count):
                timer.start(name)
                timer.stop()
    with pytest.warns(RuntimeWarning, match="up to 7 on a rank") as caught:
        timer.save_trace(tmp_path / "trace.json")
    assert caught[0].filename == __file__
    text = (tmp_path / "trace.json").read_bytes()
    assert [text.count(name) for name in (b'"outer"', b'"early"', b'"late"')] == [1, 3, 999_996]
    assert b"its 7 oldest events were dropped" in text
    assert alone(timer)["outer"]["early"].calls == 10


def relay(comm):
    """A timer on which each rank's turn ends before the next rank's begins."""
    timer = hl.Timer(comm, trace=True)
    for turn in range(comm.size):
        if turn == comm.rank:
            timer(f"turn {turn}")(time.sleep)(0.001)
        comm.Barrier()
    return timer


def true_starts(comm, timer):
    """When each rank's first event began, by the clock that they share, from the first's."""
    starts = comm.allgather(int(np.frombuffer(_core.take_trace(timer)[1], np.int64)[2]))
    return [start - starts[0] for start in starts]


@three.test
def test_ranks_that_share_a_clock_are_processes_on_exactly_that_clock(comm):
    timer = relay(comm)
    events, starts = saved(timer, comm.rank), true_starts(comm, timer)
    if comm.rank == 0:
        assert labels(events, "process_name") == ["rank 0", "rank 1", "rank 2"]
        found = [(event["pid"], event["name"], nanoseconds(event)[0]) for event in regions(events)]
        assert found == [(rank, f"turn {rank}", starts[rank]) for rank in range(3)]


@three.test
def test_clocks_that_differ_are_aligned_to_within_a_barrier(comm):
    timer, skew = relay(comm), (0, 3600 * 10**9, -(10**9))[comm.rank]
    names, events, dropped = _core.take_trace(timer)
    skewed = names, (np.frombuffer(events, np.int64) + np.array([0, 0, skew, 0])).tobytes(), dropped
    clock, begun = time.monotonic_ns, time.monotonic_ns()
    with (
        mock.patch.object(_core, "take_trace", return_value=skewed),
        mock.patch.object(time, "monotonic_ns", lambda: clock() + skew),
    ):
        events = regions(saved(timer, comm.rank))
    barrier = max(comm.allgather(clock() - begun)) / 16  # there were at least 16
    starts = true_starts(comm, timer)
    if comm.rank == 0:
        found = [nanoseconds(event)[0] - nanoseconds(events[0])[0] for event in events]
        assert found == pytest.approx(starts, abs=barrier)


@three.test
def test_uneven_traces_travel_in_rounds_and_a_rank_need_not_keep_one(comm):
    timer = hl.Timer(comm, trace=comm.rank != 0)
    for step in range(7 * comm.rank + 1):
        timer(str(step))(list)()
    with mock.patch.object(trace, "_EVENTS_AT_ONCE", 12):
        events = saved(timer, comm.rank)
    if comm.rank == 0:
        assert labels(events, "process_name") == ["rank 1", "rank 2"]
        assert sorted((event["pid"], int(event["name"])) for event in regions(events)) == [
            (rank, step) for rank in (1, 2) for step in range(7 * rank + 1)
        ]


@three.test
def test_a_failure_on_one_rank_raises_on_all_and_leaves_the_old_file(comm):
    timer = hl.Timer(comm, trace=True)
    for _ in range(20):
        timer("a")(list)()
    with TemporaryDirectory() as folder, mock.patch.object(trace, "_EVENTS_AT_ONCE", 12):
        path = Path(folder, "trace.json")
        path.write_text("old")
        with pytest.raises(OSError, match="rank 0") as info, file_size_limit(2000):
            timer.save_trace(path)
        assert info.value.errno == errno.EFBIG
        with pytest.raises(FileNotFoundError):
            timer.save_trace(Path(folder, "absent", "trace.json"))
        with pytest.raises(TypeError, match="rank 1"):
            timer.save_trace(None if comm.rank == 1 else path)
        with pytest.raises(ValueError, match=r"save_trace.*aggregate"):
            timer.aggregate() if comm.rank == 2 else timer.save_trace(path)
        effect = MemoryError if comm.rank == 2 else trace.json_string
        with (
            mock.patch.object(trace, "json_string", side_effect=effect),
            pytest.raises(MemoryError),
        ):
            timer.save_trace(path)
        assert [file.read_text() for file in Path(folder).iterdir()] == ["old"]
    assert len(regions(saved(timer, comm.rank))) == 60 * (comm.rank == 0)
