"""Writing all ranks' measurements on one time line, in Chrome's trace event format."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from hashlayer import _core, _io, _mpi
from hashlayer._measure import transport
from hashlayer._measure.names import Names, pack_names
from hashlayer._messages import json_string, shorten

_EVENT = np.dtype([("node", "i8"), ("thread", "u8"), ("start", "i8"), ("length", "i8")])  # hl_event
_CLOCK_ROUNDS = 16
_EVENTS_AT_ONCE = 2**16  # from all ranks together, which bounds the memory of the one that writes
_LONGEST_NAME = 1000  # each event repeats its name
_NEVER = 2**62


def _clock_offset(group: _mpi.Group) -> int:
    """The nanoseconds to add to this rank's clock to read rank 0's. Collective.

    No rank leaves a barrier before every other has entered it, so each barrier bounds the offset
    from both sides. Ranks on one node share a clock: they find 0 within the bounds, and take that.
    """
    readings = np.empty((_CLOCK_ROUNDS, 2), np.int64)
    for reading in readings:
        entered = time.monotonic_ns()
        group.agree()
        reading[:] = entered, time.monotonic_ns()
    leads = np.frombuffer(group.broadcast(readings.tobytes()), np.int64).reshape(-1, 2)
    least = int((leads[:, 0] - readings[:, 1]).max())
    most = int((leads[:, 1] - readings[:, 0]).min())
    return 0 if least <= 0 <= most else (least + most) // 2


def _track_names(rank: int, threads: list[int], dropped: int) -> str:
    def metadata(kind: str, thread: int, argument: str) -> str:
        return f',\n{{"ph":"M","name":"{kind}","pid":{rank},"tid":{thread},"args":{{{argument}}}}}'

    name = f"rank {rank}" + (f" (its {dropped:,} oldest events were dropped)" if dropped else "")
    first = threads[0] if threads else 1
    return (
        metadata("process_name", first, f'"name":"{name}"')
        + metadata("process_sort_index", first, f'"sort_index":{rank}')
        + "".join(metadata("thread_name", each, f'"name":"thread {each}"') for each in threads)
    )


def _pieces(
    rank: int, names: Names, events: NDArray[np.void], shift: int, step: int
) -> Iterator[str]:
    """Yields the text of `step` events at a time. A comma comes before each."""
    quoted = [
        json_string(name if len(name) <= _LONGEST_NAME else shorten(name, _LONGEST_NAME))
        for name in map(names.name, range(names.count))
    ]
    # Some viewers nest events that start together by their order, so the longer goes first.
    order = np.lexsort((-events["length"], events["start"]))
    for first in range(0, len(events), step):
        yield "".join(
            [
                f',\n{{"ph":"X","name":{quoted[node]},"pid":{rank},"tid":{thread},'
                f'"ts":{(start + shift) / 1000:.3f},"dur":{length / 1000:.3f}}}'
                for node, thread, start, length in events[order[first : first + step]].tolist()
            ]
        )


def save_trace(
    timer: _core.Timer, comm: _mpi.Comm, error: BaseException | None, path: _io.Path
) -> None:
    group = _mpi.resolve(comm)
    with group.agreement(), ExitStack() as stack:
        if error is not None:
            raise error
        group.expect(call="Timer.save_trace")
        name = os.fsdecode(path)
        trace = _core.take_trace(timer)
        if not group.greatest(trace is not None):
            raise ValueError(
                "this timer keeps no trace on any rank: make it with Timer(trace=True)"
            )
        message, data, dropped = trace or (pack_names([], []), b"", 0)
        events = np.frombuffer(data, _EVENT)

        offset = _clock_offset(group)
        origin = -group.greatest(-(int(events["start"].min(initial=_NEVER)) + offset))
        step = max(_EVENTS_AT_ONCE // group.size, 1)
        pieces = _pieces(group.rank, Names(message), events, offset - origin, step)
        threads = np.unique(events["thread"]).tolist()
        tracks = _track_names(group.rank, threads, dropped) if trace else ""

        write = stack.enter_context(_io.writing(name)) if group.rank == 0 else lambda _: None
        write(b'{"traceEvents":[' + transport.concatenate(group, tracks.encode(), 0)[1:])
        for _ in range(0, group.greatest(len(events)), step):
            write(bytes(transport.concatenate(group, next(pieces, "").encode(), 0)))
        write(b'\n],"displayTimeUnit":"ms"}\n')
        most_dropped = group.greatest(dropped)
        stack.close()  # so that the file is kept even where warnings are errors
        if most_dropped and group.rank == 0:
            warnings.warn(
                f"the trace lacks the oldest measurements, up to {most_dropped:,} on a rank, since "
                "each rank keeps only its latest 1,000,000: time fewer regions, or call "
                "save_trace() and clear() more often",
                RuntimeWarning,
                stacklevel=3,
            )
