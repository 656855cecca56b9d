"""Makes one rank fail at each step of a collective call in turn."""

import itertools
import os
import sys

import pytest

import hashlayer as hl

PACKAGE = os.path.dirname(hl.__file__)


class Injected(MemoryError):
    pass


class _Saboteur:
    """A profiler that raises at the first step that it has not yet raised at.

    A step is a call that the package makes inside an agreement. Votes and transfers are left out:
    the manual says that a rank which fails in those cannot tell the others.
    """

    def __init__(self, channel):
        self.channel, self.seen, self.kind, self.last = channel, set(), Injected, None

    def __call__(self, frame, event, function):
        if event not in ("call", "c_call") or not self.channel.depth or self.channel.in_flight:
            return
        caller = frame.f_back if event == "call" else frame
        name = frame.f_code.co_name if event == "call" else function.__name__
        step = caller.f_code.co_filename, caller.f_lineno, name
        if step[0].startswith(PACKAGE) and step not in self.seen and not _is_voting(frame):
            self.seen.add(step)
            self.last = step
            raise self.kind("injected")


def _is_voting(frame):
    return frame.f_code.co_name in ("vote", "_poll", "_land", "__exit__") or (
        frame.f_back.f_code.co_name in ("_poll", "_land")
    )


def _outermost_agreements(channel, call):
    """A rank that failed between two of them would tell nobody, so a call must have just one."""
    depths = []
    sys.setprofile(lambda *_: depths.append(channel.depth > 0))
    try:
        call()
    finally:
        sys.setprofile(None)
    return sum(is_inside for is_inside, _ in itertools.groupby(depths))


def fail_at_every_step(group, calls, everyones):
    """Fails each rank at each step of each of the named `calls`. Returns how many steps there were.

    Either every rank must raise or none: the package catches some errors and does without.
    `everyones(value)` lists all ranks' values, by other means than `group`.
    """
    steps, kinds = 0, itertools.cycle([Injected, KeyboardInterrupt, SystemExit])
    saboteur = _Saboteur(group.channel)
    for (name, call), culprit in itertools.product(calls.items(), range(group.size)):
        assert _outermost_agreements(group.channel, call) == 1, name
        while True:
            saboteur.kind, saboteur.last, raised = next(kinds), None, None
            sys.setprofile(saboteur if group.rank == culprit else None)
            try:
                call()
            except BaseException as error:
                raised = error
            finally:
                sys.setprofile(None)
            ends = everyones((saboteur.last, raised is not None, repr(raised)))
            step, failed, _ = ends[culprit]
            if any(end[1] != failed for end in ends) or (failed and step is None):
                pytest.fail(f"{name}: {ends}")
            if step is None:
                break
            steps += failed
    return steps
