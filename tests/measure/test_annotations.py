"""Timer(annotate=...): another profiler's range is open exactly while a name runs."""

import contextlib
import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import hashlayer as hl
from support.measure import alone


class Log(list):
    """Notes "+name" on entering a range and "-name" on leaving it, and fails at `failing`."""

    failing = ()

    def note(self, event):
        self.append(event)
        if event in self.failing:
            raise LookupError(event)

    @contextlib.contextmanager
    def range(self, name):
        self.note(f"+{name}")
        yield
        self.note(f"-{name}")


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def timer(log):
    return hl.Timer("self", annotate=log.range)


def calls(timer):
    return {node.name: node.calls for node in alone(timer).walk()}


def test_every_way_to_measure_opens_a_range(timer, log):
    timer.synchronize_and_start("a")
    with timer("b"):
        timer("c")(list)()
    timer.start(name="d")
    timer.stop_and_append()
    timer.stop()
    assert " ".join(log) == "+a +b +c -c -b +d -d -a"


def test_a_block_that_raises_leaves_its_open_ranges_from_the_innermost(timer, log):
    with pytest.raises(KeyError), timer("a"):
        timer.start("b")
        timer.start("c")
        raise KeyError
    assert " ".join(log) == "+a +b +c -c -b -a"


def test_an_annotation_cannot_swallow_an_exception():
    with pytest.raises(KeyError), hl.Timer(annotate=lambda _: contextlib.suppress(KeyError))("a"):
        raise KeyError


def test_a_disabled_timer_opens_no_range(timer, log):
    with timer("a"):
        timer.disable()
        timer.start("b")
        with timer("c"):
            pass
    assert log == ["+a", "-a"]


@pytest.mark.parametrize("method", ["clear", "__init__"])
def test_forgetting_leaves_only_this_threads_ranges(timer, log, method):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(timer.start, "other").result()
    timer.start("a")
    with timer("b"):
        getattr(timer, method)()
    assert " ".join(log) == "+other +a +b -b -a"


def test_a_range_includes_the_last_sync_and_its_own_cost_is_not_timed(log):
    readings = []

    @contextlib.contextmanager
    def slow(name):
        time.sleep(0.002)
        readings.append(time.monotonic_ns())
        with log.range(name):
            yield
        readings.append(time.monotonic_ns())
        time.sleep(0.002)

    timer = hl.Timer(sync=lambda: log.append("sync"), annotate=slow)
    with timer("a"):
        pass
    assert log == ["sync", "+a", "sync", "-a"]
    assert alone(timer)["a"].stats["max"][0] <= (readings[1] - readings[0]) / 1e9


def test_nothing_starts_if_the_range_cannot_be_entered(timer, log):
    log.failing = ["+a"]
    with pytest.raises(LookupError):
        timer.start("a")
    assert calls(timer) == {}
    with pytest.raises(TypeError, match=r"must return a context manager.* not int"):
        hl.Timer(annotate=len).start("a")


def test_everything_ends_even_if_ranges_cannot_be_left(timer, log):
    log.failing = ["-c", "-b"]
    with pytest.raises(LookupError, match="-c"), timer("a"):
        timer.start("b")
        timer.start("c")
    assert (log[3:], calls(timer)) == (["-c", "-b", "-a"], {"a": 1, "b": 1, "c": 1})


def test_a_block_leaves_its_range_even_if_sync_fails(log):
    divisors = [0, 1]
    timer = hl.Timer(sync=lambda: 1 / divisors.pop(), annotate=log.range)
    with pytest.raises(ZeroDivisionError), timer("a"):
        pass
    assert log == ["+a", "-a"]


def test_an_annotation_may_clear_the_timer():
    @contextlib.contextmanager
    def clearing(_):
        timer.clear()
        yield
        timer.clear()

    timer = hl.Timer(annotate=clearing)
    with timer("a"), timer("b"):
        assert calls(timer) == {"b": 0}
    assert calls(timer) == {}


def test_a_cycle_through_an_open_range_is_collected():
    log = Log()
    log.timer = hl.Timer(annotate=log.range)
    log.timer.start("a")
    watcher = weakref.ref(log)
    del log
    gc.collect()
    assert watcher() is None


@pytest.mark.heavy
def test_names_show_in_pytorchs_profiler():
    torch = pytest.importorskip("torch")
    timer = hl.Timer(annotate=torch.profiler.record_function)
    with torch.autograd.profiler.profile() as profile, timer("step"):
        timer.start("forward")
        torch.ones(2).neg()
    [event] = [event for event in profile.function_events if event.name == "aten::neg"]
    assert (event.cpu_parent.name, event.cpu_parent.cpu_parent.name) == ("forward", "step")
