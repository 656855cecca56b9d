"""Counters against dicts: recording in one process, then aggregating on 2 ranks that it starts."""

import statistics
import sys
import time
import timeit
from collections import defaultdict
from pathlib import Path

import hashlayer as hl

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.harness import medians, processor, show
from support.mpi import run_ranks

CALLS = 200_000


def nanoseconds(statements, names):
    """Median nanoseconds for each statement, less the loop that gives it a `name`."""
    recorders = hl.Counter(), defaultdict(int), hl.Timer(), hl.Timer(trace=True)
    scope = {"objects": (*recorders, names * (CALLS // len(names)))}
    timers = {
        statement: timeit.Timer(
            f"for name in names: {statement}", "c, d, t, r, names = objects", globals=scope
        )
        for statement in (*statements, "pass")
    }
    seconds = medians(
        {key: lambda timer=timer: timer.timeit(1) for key, timer in timers.items()}, 15
    )
    return [(seconds[statement] - seconds["pass"]) / CALLS * 1e9 for statement in statements]


def recording():
    for what, names in {
        "one name": ["edges"],
        "one name of 100 bytes": ["long" * 25],
        "10,000 names": [f"counter{i}" for i in range(10_000)],
    }.items():
        add, add_value, peer = nanoseconds(["c.add(name)", "c.add(name, 7)", "d[name] += 1"], names)
        show(f"{what}: d[name] += 1", peer, "ns")
        show(f"{what}: add(name) / that", add / peer, at_most=1)
        show(f"{what}: add(name, 7) / that", add_value / peer, at_most=1)
    statements = ["t.start(name); t.stop()", "r.start(name); r.stop()", "\n with t(name): pass"]
    pair, traced, block = nanoseconds(statements, ["step"])
    show("timer: start and stop", pair, "ns")
    show("timer: start and stop, with trace=True", traced, "ns")
    show("timer: with block", block, "ns")


def gather_and_merge(comm, counts):
    gathered = comm.gather(counts)
    if gathered is None:
        return None
    merged = gathered[0]
    for other in gathered[1:]:
        for name, value in other.items():
            merged[name] = merged.get(name, 0) + value
    return merged


def aggregate_and_look_up(counter):
    """The first reading of a report builds its index of names."""
    return (report := counter.aggregate()) and report["counter0"].stats


def aggregate_and_format(counter):
    return (report := counter.aggregate()) and str(report)


def time_aggregate(comm, names, rounds, ours=hl.Counter.aggregate):
    """Seconds on the slowest rank: the medians of ours and of the dicts, then their first calls."""
    counter, counts = hl.Counter(comm), {name: i for i, name in enumerate(names)}
    for name, value in counts.items():
        counter.add(name, value)
    calls, times = (lambda: ours(counter), lambda: gather_and_merge(comm, counts)), ([], [])
    for _ in range(rounds + 1):
        for call, seconds in zip(calls, times, strict=True):
            comm.Barrier()
            start = time.perf_counter()
            call()
            seconds.append(max(comm.allgather(time.perf_counter() - start)))
    return [statistics.median(each[1:]) for each in times] + [each[0] for each in times]


def aggregating(comm):
    def names(count):
        return [f"counter{i}" for i in range(count)]

    return {
        10: time_aggregate(comm, names(10), 101),
        "same": time_aggregate(comm, names(10**4), 101),
        "and one look-up": time_aggregate(comm, names(10**4), 51, aggregate_and_look_up),
        "table": time_aggregate(comm, names(10**4), 9, aggregate_and_format),
        "reversed on rank 1": time_aggregate(comm, names(10**4)[:: -1 if comm.rank else 1], 51),
        "one more on rank 1": time_aggregate(comm, names(10**4 + comm.rank), 51),
        10**5: time_aggregate(comm, names(10**5), 11),
        10**6: time_aggregate(comm, names(10**6), 5),
    }


def main():
    print(processor())
    recording()
    times = run_ranks(2, aggregating)[0]
    ours, peer, our_first, peer_first = times["same"]
    show("10,000 names on 2 ranks: gather(dict) and merge", peer * 1e3, "ms")
    show("10,000 names on 2 ranks: aggregate", ours * 1e3, "ms")
    show("10,000 names on 2 ranks: speed-up", peer / ours, "x", at_least=1.5)
    show("10,000 names on 2 ranks: speed-up of the first call", peer_first / our_first, "x")
    for case in ("and one look-up", "reversed on rank 1", "one more on rank 1"):
        show(f"10,000 names, {case}: speed-up", times[case][1] / times[case][0], "x")
    show("10,000 names: aggregate and one look-up", times["and one look-up"][0] * 1e3, "ms")
    show("10,000 names: aggregate and str", times["table"][0] * 1e3, "ms")
    show("10 names on 2 ranks: aggregate", times[10][0] * 1e6, "us")
    for count in (10**5, 10**6):
        show(f"{count:,} names on 2 ranks: aggregate", times[count][0] * 1e3, "ms")
        show(f"{count:,} names on 2 ranks: speed-up", times[count][1] / times[count][0], "x")
    growth = times[10**6][0] / times[10**5][0] / 10
    show("time per name, 1,000,000 names / 100,000", growth, at_most=2)


if __name__ == "__main__":
    main()
