"""How ranks stay in step through a failure, so that all of them raise and none is left waiting.

A vote is one small reduction, in which each rank says whether it has failed. Every transfer begins
with a vote, and every agreement ends with one. So wherever a rank fails inside an agreement, the
vote at its end meets the next vote of the other ranks, and no data is sent before they know.

Agreements nest, as when a layer's hook calls Grid.sum, so the ranks of one vote may be at different
depths. Those that are deepest raise. The others vote again, until the exception has brought every
rank out as far as they are.

Only a rank that fails in the middle of a transfer cannot tell the others, since they are not
listening. It raises alone. The state is kept on the channel:

    depth      how many agreements are open
    values     what must be the same on every rank; the next vote compares and forgets it
    in_flight  whether messages are under way; it stays set if an exception cuts them short
    interrupt  what a signal's handler raised meanwhile; it is raised once the messages are done
    relayed    the exception that the last vote raised, and its report, for the outer agreements
    report     the buffer for a report, which exists before memory runs out
"""

import hashlib
import pickle
from array import array
from typing import Any

from hashlayer._messages import shorten
from hashlayer._mpi import failures
from hashlayer._mpi.channel import Channel, pieces

_CUT_SHORT = (
    "a collective call was cut short on this rank while its messages were under way, so the other "
    "ranks may be waiting for it: end the job"
)
_NO_FAILURE = -(2**62)


class Agreement:
    """Runs its body and then votes, with the body's exception if it has one."""

    __slots__ = ("_channel", "_outer_depth")

    def __init__(self, channel: Channel) -> None:
        self._channel, self._outer_depth = channel, channel.depth

    def __enter__(self) -> dict[str, Any]:
        if self._channel.values:  # the outer agreement's, which this one might overwrite
            vote(self._channel)
        self._channel.depth += 1
        return self._channel.values

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._channel.depth = self._outer_depth
        vote(self._channel, error)


class Transfer:
    """Votes, and then lets its body send messages. Nothing in the body may fail."""

    __slots__ = ("_channel",)

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __enter__(self) -> Any:
        _poll(self._channel, None, 0)
        return self._channel

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            _land(self._channel)


def vote(channel: Channel, error: BaseException | None = None, number: int = 0) -> int:
    """Returns the greatest `number` on every rank, or raises on every rank."""
    greatest = _poll(channel, error, number)
    _land(channel)
    return greatest


def broadcast(channel: Channel, message: bytes, root: int) -> bytes | bytearray:
    size = vote(channel, number=len(message) if channel.rank == root else 0)
    received = message if channel.rank == root else bytearray(size)
    parts = list(pieces(received))
    with Transfer(channel):
        for part in parts:
            channel.broadcast(part, root)
    return received


def share(channel: Channel, value: Any, root: int) -> Any:
    if channel.rank != root:
        return pickle.loads(broadcast(channel, b"", root))
    broadcast(channel, pickle.dumps(value), root)
    return value


def _land(channel: Channel) -> None:
    """Ends the messages that are in flight."""
    channel.in_flight = False
    if channel.interrupt is not None:
        interrupt, channel.interrupt = channel.interrupt, None
        raise interrupt


def _mark(values: dict[str, Any]) -> int:
    text = ascii(sorted(values.items())).encode()
    digest = hashlib.blake2b(text, digest_size=8, usedforsecurity=False).digest()
    return int.from_bytes(digest, "little", signed=True)


def _claim(channel: Channel, error: BaseException) -> int:
    """The greatest wins: an exit before an error, news before a relay, then the lowest rank."""
    is_relayed = channel.relayed is not None and channel.relayed[0] is error
    return -((2 * isinstance(error, Exception) + is_relayed) * channel.size + channel.rank)


def _poll(channel: Channel, error: BaseException | None, number: int) -> int:
    """The vote itself. If it returns, messages are still in flight, so that more can follow."""
    if channel.in_flight:
        if error is None:
            raise RuntimeError(_CUT_SHORT)
        if channel.depth == 0:
            error.add_note(_CUT_SHORT)
        raise error
    values, mark, depth = channel.values, 0, channel.depth
    if values:
        values = values.copy()
        channel.values.clear()
        try:
            mark = _mark(values)
        except BaseException as failure:
            error = failure if error is None else error
    channel.check()
    while True:
        claim = _NO_FAILURE if error is None else _claim(channel, error)
        # The greatest x and the greatest ~x are complements only if every rank has the same x.
        votes = array("q", (claim, mark, ~mark, depth, ~depth, number))
        channel.in_flight = True
        channel.maximize(votes)
        claim, high_mark, low_mark, deepest, shallowest, number = votes
        if claim != _NO_FAILURE:
            error = _relay(channel, -claim % channel.size, error)
        elif high_mark != ~low_mark or deepest != ~shallowest:
            error = _name_difference(channel, values | {"the depth of nested calls": depth})
        else:
            channel.relayed = None
            return number
        if depth == deepest:
            if depth == 0:
                channel.relayed = None
            try:
                raise error
            finally:
                error = None  # or the traceback and this frame would keep each other alive


def _relay(channel: Channel, culprit: int, own: BaseException | None) -> BaseException:
    """Sends the culprit's report to all, and returns what this rank is to raise."""
    known = channel.relayed[1] if channel.relayed and channel.relayed[0] is own else None
    buffer = channel.report
    if channel.rank == culprit and own is not None:
        report = failures.describe(own, culprit) if known is None else known
        buffer[: 2 + len(report)] = len(report).to_bytes(2) + report
    channel.broadcast(buffer, culprit)
    report = bytes(buffer[2 : 2 + int.from_bytes(buffer[:2])])
    if own is None or report != known:
        own = failures.rebuild(report, culprit, channel.rank, own)
    channel.relayed = own, report
    try:
        _land(channel)
    except BaseException as interrupt:
        return interrupt
    return own


def _name_difference(channel: Channel, values: dict[str, Any]) -> BaseException:
    """Returns the error for values that differ. It takes votes of its own, all at one depth."""
    depth, channel.depth, channel.in_flight = channel.depth, 1, False  # 0 would forget the relay
    try:
        with Agreement(channel):
            own = {name: repr(value) for name, value in values.items()}
            first = share(channel, own, 0)
            for name in "call", *first, *own:
                if first.get(name) != own.get(name):
                    error = ValueError(
                        f"{shorten(name)} must be the same on every rank, but rank 0 has "
                        f"{shorten(first.get(name, 'none'), 500)} and rank {channel.rank} has "
                        f"{shorten(own.get(name, 'none'), 500)}"
                    )
                    channel.relayed = error, failures.describe(error, None)
                    raise error
    except BaseException as error:
        return error
    finally:
        channel.depth = depth
    return ValueError("the arguments must be the same on every rank")
