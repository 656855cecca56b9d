"""Aggregating across real ranks."""

import errno
import gc
import io
import random
import sys
import time
import tracemalloc
from unittest import mock

import pytest

import hashlayer as hl
from hashlayer import _core, _mpi
from support.measure import INT64_MAX, INT64_MIN, MODES, stats
from support.mpi import Ranks, run_ranks
from support.programs import check, random_program

four = Ranks(4)
two = Ranks(2)  # for long loops: MPICH spins, so it crawls with more ranks than cores


@four.test
def test_random_programs_match_the_plain_statement(comm):
    for seed in range(16):
        check(comm, random_program(seed, 4), [0, 1, 3, None][seed % 4])


@two.test
def test_many_random_programs_on_two_ranks(comm):
    for seed in range(150):
        check(comm, random_program(seed, 2), [0, 1, None][seed % 3])


@four.test
def test_messages_too_large_for_one_call_go_in_pieces(comm):
    with mock.patch.object(_mpi.channel, "PIECE_BYTES", 150):
        for seed in range(3):
            check(comm, random_program(seed, 4), [0, 2, None][seed])


@four.test
def test_long_messages_reach_any_root(comm):
    program = [[("append", "a", i * rank, ["sum"]) for i in range(5000)] for rank in range(4)]
    for root in (0, 3, None):
        check(comm, program, root)


@four.test
def test_names_are_matched_whatever_their_order(comm):
    counter = hl.Counter()
    for name in ("abcd" * 2)[comm.rank :][:4]:
        counter.add(name, ord(name))
    expected = [(name, {"sum": [4 * ord(name)]}) for name in "abcd"]
    assert list(stats(counter.aggregate(None)).items()) == expected


@four.test
def test_the_union_has_the_roots_names_first_but_the_lowest_ranks_modes(comm):
    counter = hl.Counter(comm)
    counter.add(f"only{comm.rank}")
    if comm.rank > 0:
        counter.add("most", comm.rank, ["gather", "min"] if comm.rank == 1 else "max")
    if report := counter.aggregate(root=2):
        assert list(report) == ["only2", "most", "only0", "only1", "only3"]
        assert report["most"].stats == {"min": [1], "gather": [[None, 1, 2, 3]]}
        assert (report["most"].ranks, report["only3"].ranks) == ([1, 2, 3], [3])
    assert (report is not None) == (comm.rank == 2)


@four.test
def test_results_beyond_int64_are_exact(comm):
    columns = [[INT64_MAX] * 4, [INT64_MIN] * 4, [INT64_MIN, INT64_MAX] * 2]
    columns += [[INT64_MAX - 1, INT64_MAX] * 2, [None, INT64_MIN, None, None]]
    program = [
        [("add", f"c{i}", c[rank], MODES) for i, c in enumerate(columns) if c[rank] is not None]
        for rank in range(4)
    ]
    check(comm, program, None)


@four.test
def test_totals_beyond_int64_are_exact(comm):
    columns = {
        "differ by one": [[INT64_MAX, INT64_MAX - (rank != 2)] for rank in range(4)],
        "on one rank": [[1], [INT64_MAX] * 3, [], [5, 6]],
        "below": [[INT64_MIN, -3], [INT64_MIN, -2], [INT64_MIN] * 2, []],
        "only midway": [[INT64_MAX, INT64_MAX, INT64_MIN, rank - 3] for rank in range(4)],
    }
    program = [
        [("append", name, value, None) for name in columns for value in columns[name][rank]]
        for rank in range(4)
    ]
    for root in (1, None):
        check(comm, program, root)


@four.test
def test_a_timer_names_the_slow_rank_and_counts_the_most_calls(comm):
    timer = hl.Timer(comm)
    for append in (False, True):
        for _ in range(1 + comm.rank % 3):
            with timer(f"append={append}", "min", append=append):
                time.sleep(0.2 * (comm.rank == 3))
    for node in timer.aggregate(None).walk():
        assert (node.top_rank, node.calls) == (3, 3)
        assert 1.5 < node.imbalance <= 4


@four.test
def test_timers_are_matched_by_path(comm):
    timer = hl.Timer(comm)
    for outer in "ab" if comm.rank % 2 else "ba":
        with timer(outer):
            if outer == "a" and comm.rank > 1:
                with timer("b"), timer(f"deep{comm.rank}", ["gather", "max"]):
                    pass
    report = timer.aggregate(root=None)
    assert [(node.path, node.ranks) for node in report.walk()] == [
        (("b",), [0, 1, 2, 3]),
        (("a",), [0, 1, 2, 3]),
        (("a", "b"), [2, 3]),
        (("a", "b", "deep2"), [2]),
        (("a", "b", "deep3"), [3]),
    ]
    deep = report["a"]["b"]["deep2"].stats
    assert deep["gather"] == [[None, None, *deep["max"], None]]


@four.test
def test_synchronize_and_start_waits_for_every_ranks_sync(comm):
    synced = []

    def sync():
        time.sleep(0.05 * (comm.rank == 3))
        synced.append(time.monotonic())

    timer = hl.Timer(comm, sync=sync)
    if comm.rank == 1:
        timer.disable()
    timer.synchronize_and_start("a")
    assert time.monotonic() >= comm.bcast(synced, root=3)[0]
    timer.stop()
    assert len(synced) == (0 if comm.rank == 1 else 2)
    assert timer.aggregate(None)["a"].ranks == [0, 2, 3]


@four.test
def test_split_communicators_work_side_by_side(comm):
    half = comm.Split(comm.rank % 2, -comm.rank)
    counter = hl.Counter(half)
    counter.add("rank", comm.rank, "gather")
    assert counter.comm is half
    assert counter.aggregate(None)["rank"].stats == {"gather": [[[2, 0], [3, 1]][comm.rank % 2]]}
    half.Free()


@four.test
def test_the_users_pending_messages_are_untouched(comm):
    waiting = comm.irecv()  # from any rank, with any tag
    check(comm, random_program(1, 4), 0)
    assert not waiting.Test()
    comm.Barrier()
    comm.send("first", (comm.rank + 1) % 4)
    assert waiting.wait() == "first"
    sent = comm.isend("second", (comm.rank + 1) % 4)
    check(comm, random_program(2, 4), None)
    assert comm.recv() == "second"
    sent.wait()


@four.test
def test_unusable_communicators_are_refused(comm):
    from mpi4py import MPI

    half = comm.Split(comm.rank % 2)
    bridge = half.Create_intercomm(0, comm, 1 - comm.rank % 2)
    for kind in (hl.Counter, hl.Timer):
        with pytest.raises(ValueError, match="COMM_NULL"):
            kind(MPI.COMM_NULL)
        with pytest.raises(ValueError, match="intercommunicator"):
            kind(bridge)
    timer = hl.Timer(half)
    timer.aggregate()
    bridge.Free()
    half.Free()
    for call in (
        timer.aggregate,
        timer.aggregate_and_print,
        lambda: timer.synchronize_and_start("a"),
    ):
        with pytest.raises(ValueError, match="freed"):
            call()


@four.test
def test_a_mistake_on_one_rank_raises_on_all(comm):
    counter, timer = hl.Counter(comm), hl.Timer(comm)
    failing = hl.Timer(comm, sync=lambda: 1 / 0)
    for right, wrong, error, message in [
        (counter.aggregate, lambda: counter.aggregate(4), ValueError, "from 0 to 3"),
        (counter.aggregate, lambda: counter.aggregate("0"), TypeError, "root must be a rank"),
        (counter.aggregate, lambda: counter.aggregate(1), ValueError, "root must be the same"),
        (counter.aggregate, lambda: counter.aggregate(rot=0), TypeError, "'rot'"),
        (counter.aggregate, timer.aggregate, ValueError, "Counter.aggregate.*Timer.aggregate"),
        (counter.aggregate, counter.aggregate_and_print, ValueError, "aggregate_and_print"),
        (timer.aggregate_and_print, lambda: timer.aggregate_and_print(1), TypeError, "printer"),
        (timer.aggregate, lambda: timer.synchronize_and_start(1), TypeError, "name must be"),
        (timer.aggregate, lambda: failing.synchronize_and_start("a"), ZeroDivisionError, "rank 2"),
    ]:
        with pytest.raises(error, match=message):
            (wrong if comm.rank == 2 else right)()
    assert len(timer.aggregate(None)) == 0


@four.test
def test_memory_that_runs_out_on_one_rank_midway_raises_on_all(comm):
    counter = hl.Counter(comm)
    counter.add(f"only{comm.rank}")
    for step in ("take_snapshot", "align_values", "unite_names", "summarize_values"):
        effect = MemoryError if comm.rank == 0 else getattr(_core, step)
        with mock.patch.object(_core, step, side_effect=effect), pytest.raises(MemoryError):
            counter.aggregate()
    assert len(counter.aggregate(None)) == 4


@four.test
def test_any_printer_is_called_on_rank_0_only(comm):
    counter, printer = hl.Counter(comm), mock.Mock()
    counter.add("a")
    assert counter.aggregate_and_print(printer) is None
    reports = [stats(call.args[0]) for call in printer.print.call_args_list]
    assert reports == [{"a": {"sum": [4]}}] * (comm.rank == 0)


@four.test
def test_the_default_printer_writes_a_table_to_stdout(comm):
    hl.counter().add("a", 1000)
    with mock.patch("sys.stdout", io.StringIO()) as stdout:
        hl.counter().aggregate_and_print()
    assert stdout.getvalue().split()[-3:] == (["a", "4,000", "1.00"] if comm.rank == 0 else [])


@four.test
def test_a_printer_that_fails_raises_on_all(comm):
    with pytest.raises(OSError, match="rank 0") as info:
        hl.Counter(comm).aggregate_and_print(hl.JsonPrinter("/dev/full"))
    assert info.value.errno == errno.ENOSPC


def traffic(comm, counter):
    """Each MPI call of an aggregation that moves data, with the bytes of its buffers."""
    calls = []

    def size(argument):
        buffer = argument[0] if isinstance(argument, list) else argument
        return memoryview(buffer).nbytes if hasattr(buffer, "__len__") else 0

    class Spy:
        def __getattr__(self, method):
            def call(*arguments):
                calls.append((method, sum(map(size, arguments))))
                return getattr(private, method)(*arguments)

            return call

    group = _mpi.resolve(comm)
    group.agree()
    private = group.channel.comm
    with mock.patch.object(type(group.channel), "comm", Spy()):
        counter.aggregate()
    return calls


def same_names(comm, count):
    """The same names on every rank, but in other orders, with other modes and numbers of items."""
    counter = hl.Counter(comm)
    for i in random.Random(comm.rank).sample(range(count), count):
        for _ in range(1 + comm.rank % 2):
            counter.append(f"name{i}", i, MODES[comm.rank : -1])
    return counter


@four.test
def test_the_collectives_do_not_depend_on_the_number_of_names(comm):
    for extra in (False, True):
        methods = []
        for count in (3, 1000):  # whose messages fit in one piece
            counter = same_names(comm, count)
            for i in range(count * extra):
                counter.add(f"only{comm.rank}.{i}", 1, "gather")
            methods.append([method for method, _ in traffic(comm, counter)])
        assert methods[0] == methods[1]


@four.test
def test_with_the_same_names_neither_traffic_nor_memory_grows_with_the_ranks(comm):
    pair = comm.Split(comm.rank // 2)
    calls, peaks = [], []
    for each in (pair, comm):
        counter = same_names(each, 2000)
        calls.append(traffic(each, counter))
        tracemalloc.start()
        counter.aggregate()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    pair.Free()
    assert calls[0] == calls[1]
    assert {method for method, _ in calls[1]} == {"Allreduce", "Bcast", "Reduce"}
    assert comm.rank > 1 or peaks[1] < 1.02 * peaks[0]


@two.test
def test_aggregating_keeps_no_memory_and_no_mpi_handle(comm):
    counter = hl.Counter(comm)
    counter.add(f"only{comm.rank}", 1, "gather")
    for _ in range(2):  # mpi4py has room for 32 operations
        before = sys.getallocatedblocks(), sys.getrefcount(counter)
        for _ in range(40):
            counter.aggregate(None)
        gc.collect()
        growth = [sys.getallocatedblocks() - before[0], sys.getrefcount(counter) - before[1]]
    assert max(growth) < 20


def use_after_finalize(comm):
    from mpi4py import MPI

    recorders = hl.Counter(comm), hl.Timer()
    recorders[0].aggregate()
    MPI.Finalize()
    recorders[0].add("still works")
    messages = []
    for recorder in recorders:
        with pytest.raises(ValueError) as info:
            recorder.aggregate()
        messages.append(str(info.value))
    return messages


@pytest.mark.mpi
def test_use_after_finalize_raises():
    for messages in run_ranks(2, use_after_finalize):
        assert ["finalized" in message for message in messages] == [True, True]
