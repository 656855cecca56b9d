"""Leaks, threads, signals, memory, and the private functions' own checks."""

import signal
import threading
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _core
from hashlayer.ids import _rules
from hashlayer.ids._rules import Rule
from hashlayer.reference import ids as reference
from support import run_script
from support.ids import assert_same
from support.leaks import assert_no_leak

LABEL, LONG = object(), "x" * 2000
MIXED = [LONG, "é" * 2000, b"b" * 2000, bytearray(2000), 2**64 - 1, 2**70, np.int64(10**6), 1.0]
MIXED += [uuid.UUID(int=2**100 + 1), Decimal(10**30)]


def column(data, mask=None):
    return data, mask, None, False, 0


def labelled(ids, missing="raise"):
    return hl.ids.split(ids, [1], salt=1, labels=[LABEL], missing=missing)


@pytest.mark.memory
@pytest.mark.parametrize(
    "ids",
    [
        [*MIXED, None],
        np.array([LONG], "T"),
        np.array([LONG]),
        np.ma.masked_less(np.arange(9), 3),
        range(1000, 1009),
        range(2**70, 2**70 + 9),
        LONG,
        None,
    ],
    ids=type,
)
def test_success_leaks_nothing(ids):
    assert_no_leak(lambda: labelled(ids, "mask"), LABEL, *MIXED)
    assert_no_leak(lambda: hl.ids.md5_hex(ids, missing="mask"))


@pytest.mark.memory
@pytest.mark.parametrize(
    "ids",
    [
        *([*MIXED, bad] for bad in (None, 0.5, LONG + "\ud800", Decimal("1.0"), object())),
        np.array([[1, np.nan]]),
        np.array([LONG, None], np.dtypes.StringDType(na_object=None)),
        np.zeros(2, bool),
    ],
    ids=type,
)
def test_errors_leak_nothing(ids):
    assert_no_leak(lambda: labelled(ids), LABEL, *MIXED, raises=(ValueError, TypeError))


def test_labels_are_dropped_safely_after_a_late_error():
    with pytest.raises(ValueError, match="position 5000"):
        hl.ids.split(np.array([*range(5000), 0.5]), [0, 1], salt=1, labels=["a", "b"])


@pytest.mark.parametrize("form", [np.asarray, list, lambda ids: np.asarray(ids).astype("T")])
def test_memory_beyond_the_result_is_small(form):
    ids = form(range(10**15, 10**15 + 1_000_000))
    tracemalloc.start()
    try:
        result = labelled(ids)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - result.nbytes < 4e6


@pytest.mark.parametrize("dtype", ["int64", "T", "O", list])
def test_eight_threads_share_one_input(dtype):
    numbers = np.arange(30_000)
    ids = numbers.astype("U").tolist() if dtype is list else numbers.astype(dtype)
    expected = reference.uniform(numbers, salt=1)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(lambda _: hl.ids.uniform(ids, salt=1), range(16)):
            assert_same(result, expected)


def test_another_thread_may_replace_ids_while_they_are_hashed():
    sizes, stop = (10, 5000), threading.Event()
    ids = ["a" * sizes[0]] * 3000

    def churn():
        while not stop.is_set():
            for size in sizes:
                ids[:] = ["a" * size for _ in range(3000)]

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        seen = {x for _ in range(20) for x in hl.ids.md5_number(ids).tolist()}
    finally:
        stop.set()
        thread.join()
    assert seen <= {reference.md5_number("a" * size) for size in sizes}


@pytest.mark.parametrize("ids", ["np.arange(10**6)", "['a'] * 10**5", "b'x' * 10**6"])
def test_the_gil_is_released(ids):
    """With so long a switch interval, the other thread can run only if the GIL is given up."""
    printed = run_script(f"""
        import sys, threading
        ids, woken, gate = {ids}, [], threading.Lock()
        hl.ids.sample(range(10**5), 0.5, salt=1)
        sys.setswitchinterval(1000)
        gate.acquire()
        threading.Thread(target=lambda: (gate.acquire(), woken.append(1))).start()
        gate.release()
        for _ in range(1000):
            woken or hl.ids.sample(ids, 0.5, salt=1)
        print(woken)
    """)
    assert printed == "[1]"


@pytest.mark.parametrize("id", [np.bytes_(b"x" * 10**6), np.array("x" * 10**6, object)], ids=type)
def test_a_signal_interrupts_a_long_call(id):
    ids = np.broadcast_to(id, 10**6)  # a terabyte
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            labelled(ids)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    "rule",
    [
        Rule(-1, b""),
        Rule(8, b""),
        Rule(_rules.NUMBER64, b"", start=9),
        Rule(_rules.NUMBER32, b"", start=-1),
        Rule(_rules.BUCKET, b"", bound=0),
        Rule(_rules.BUCKET, b"", bound=5, labels=("a",)),
        Rule(_rules.SPLIT, b"", bound=2, thresholds=bytes(8)),
        Rule(_rules.SPLIT, b"", bound=1, thresholds=bytes(8), labels=("a",)),
    ],
)
def test_the_core_refuses_an_unsound_rule(rule):
    with pytest.raises(ValueError, match="is not a rule"):
        _core.hash_ids((column([1]),), rule, False)


@pytest.mark.parametrize("mask", [np.zeros(2, bool), np.zeros(3, np.int64)])
def test_the_core_refuses_a_mask_that_does_not_fit(mask):
    with pytest.raises(ValueError, match="the mask must be"):
        _core.hash_ids((column(np.arange(3), mask),), _rules.uniform(1), True)


@pytest.mark.parametrize(
    "out", [np.zeros(2), np.zeros(6)[::2], np.zeros(3, object), np.zeros(25, np.uint8)[1:]]
)
def test_the_core_refuses_an_out_that_does_not_fit(out):
    with pytest.raises(ValueError, match="out must be"):
        _core.hash_ids_into(np.arange(3), _rules.uniform(1), out)
