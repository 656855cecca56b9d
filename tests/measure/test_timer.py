"""Recording in a Timer, in one process. Times are checked against the clock, never a budget."""

import gc
import inspect
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import hashlayer as hl
from support.measure import alone, printed


def items(timer):
    """The number of items under each dotted path."""
    return {".".join(node.path): len(node.counts) for node in alone(timer).walk()}


def test_a_time_is_float_seconds_and_the_default_mode_is_max():
    timer = hl.Timer()
    before = time.monotonic_ns()
    for _ in range(2):
        timer.start("a")
        time.sleep(0.005)
        timer.stop()
    elapsed = (time.monotonic_ns() - before) / 10**9
    [(mode, [seconds])] = alone(timer)["a"].stats.items()
    assert mode == "max"
    assert 0.01 <= seconds <= elapsed


def test_every_mode_but_the_ranks_is_in_seconds():
    timer = hl.Timer()
    with timer("a", ["min", "max", "sum", "mean", "std", "argmin", "argmax", "gather"]):
        pass
    stats = alone(timer)["a"].stats
    [seconds] = stats["max"]
    expected = {mode: [seconds] for mode in ("min", "max", "sum", "mean")}
    expected |= {"std": [0.0], "argmin": [0], "argmax": [0], "gather": [[seconds]]}
    assert repr(stats) == repr(expected)


def test_names_nest_and_one_name_may_have_several_parents():
    timer = hl.Timer()
    for outer in "ab":
        with timer(outer), timer("a"):
            timer.start("c")
            timer.stop()
    assert list(items(timer)) == ["a", "a.a", "a.a.c", "b", "b.a", "b.a.c"]
    report = alone(timer)
    assert report["a"].stats["max"] >= report["a"]["a"].stats["max"]


def test_stops_add_or_append():
    timer = hl.Timer()
    for _ in range(3):
        for method in ("stop", "stop_and_add", "stop_and_append"):
            timer.start(method)
            getattr(timer, method)()
        with timer("block"), timer("appended", append=True):
            pass
    assert list(items(timer).values()) == [1, 1, 3, 1, 3]


@pytest.mark.parametrize("method", ["stop", "stop_and_add", "stop_and_append"])
def test_a_stop_with_nothing_started_raises(method):
    with pytest.raises(ValueError, match="nothing to stop"):
        getattr(hl.Timer(), method)()


def test_a_stop_with_a_bad_mode_leaves_the_measurement_running():
    timer = hl.Timer()
    timer.start("a")
    with pytest.raises(ValueError, match="'median'"):
        timer.stop("median")
    assert items(timer) == {"a": 0}
    timer.stop(modes="min")
    assert list(alone(timer)["a"].stats) == ["min"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda timer: timer.start(1), "name must be a str"),
        (lambda timer: timer(print), "name must be a str"),
        (lambda timer: timer("a", 1), "modes must be"),
        (lambda timer: timer("a")(1), "decorates a function"),
        (lambda timer: type(timer("a"))(), "cannot create"),
        (lambda _: hl.Timer(sync="cuda"), "sync must be"),
        (lambda _: hl.Timer(annotate=True), "annotate must be"),
        (lambda _: hl.Timer(trace="trace.json"), "trace must be True or False"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(TypeError, match=message):
        call(hl.Timer())


def test_a_running_measurement_has_no_item_yet_and_goes_on():
    timer = hl.Timer()
    with timer("main"):
        with timer("done"):
            pass
        report = alone(timer)
    assert (report["main"].stats, report["main"].ranks) == ({"max": []}, [])
    assert report["main"]["done"].ranks == [0]
    assert "still running" in printed(hl.TablePrinter, report)
    assert items(timer) == {"main": 1, "main.done": 1}


def test_a_block_closes_on_an_exception_along_with_starts_inside_it():
    timer = hl.Timer()
    timer.start("outer")
    with pytest.raises(KeyError), timer("block"):
        timer.start("x")
        timer.start("y")
        raise KeyError
    with timer("next"):
        pass
    assert items(timer) == {"outer": 0, "outer.next": 1} | {
        f"outer.block{tail}": 1 for tail in ("", ".x", ".x.y")
    }


@pytest.mark.parametrize(("method", "left"), [("stop", {"a": 0, "a.b": 1}), ("clear", {})])
def test_a_block_that_was_ended_from_inside_ends_nothing_else(method, left):
    timer = hl.Timer()
    timer.start("a")
    with timer("b"):
        getattr(timer, method)()
    assert items(timer) == left


def test_a_suspended_generator_ends_its_own_block():
    timer = hl.Timer()

    def produce():
        with timer("inner"):
            yield

    generator = produce()
    with timer("outer"):
        next(generator)
    assert items(timer) == {"outer": 1, "outer.inner": 0}
    generator.close()
    assert items(timer) == {"outer": 1, "outer.inner": 1}


def test_a_disabled_timer_ignores_starts_stops_and_blocks():
    calls = []
    timer = hl.Timer(sync=lambda: calls.append(1))
    timer.disable()
    timer.stop()
    timer.start("a")
    with timer("b"):
        assert not timer.enabled
    timer.enable()
    assert (timer.enabled, items(timer), calls) == (True, {}, [])


def test_a_block_is_measured_if_the_timer_was_enabled_at_its_start():
    timer = hl.Timer()
    scope = timer("a", append=True)
    with scope:
        timer.disable()
        with scope:
            timer.enable()
        with timer("b"):
            timer.disable()
    assert items(timer) == {"a": 1, "a.b": 1}


def test_the_decorator_keeps_the_function_and_nests_its_recursion():
    timer = hl.Timer()

    @timer("f")
    def factorial(n, *, one=1):
        """Its docstring."""
        return n * factorial(n - 1) if n > 1 else one

    assert factorial(3) == 6
    with pytest.raises(TypeError):
        factorial("3")
    assert (factorial.__name__, factorial.__doc__) == ("factorial", "Its docstring.")
    assert str(inspect.signature(factorial)) == "(n, *, one=1)"
    assert items(timer) == {"f": 1, "f.f": 1, "f.f.f": 1}


def test_the_decorator_takes_every_kind_of_method():
    timer = hl.Timer()

    class Model:
        plain = timer("plain")(lambda self: self)
        static = timer("static")(staticmethod(lambda: 1))
        on_class = timer("on_class")(classmethod(lambda cls: cls))

    model = Model()
    assert (model.plain(), model.static(), model.on_class()) == (model, 1, Model)
    assert list(items(timer)) == ["plain", "static", "on_class"]


def test_the_decorator_refuses_functions_that_return_before_they_work():
    def generator():
        yield

    async def coroutine():
        pass

    for function in (generator, coroutine):
        with pytest.raises(TypeError, match="generator or an async function"):
            hl.Timer()("a")(function)


def test_sync_runs_before_each_reading_of_the_clock():
    ends = []

    def sync():
        time.sleep(0.005)
        ends.append(time.monotonic_ns())

    timer = hl.Timer(sync=sync)
    timer.start("a")
    timer.stop()
    ends.append(time.monotonic_ns())
    with timer("b"):
        pass
    ends.append(time.monotonic_ns())
    assert len(ends) == 6
    for name, first in (("a", 0), ("b", 3)):
        assert 0.005 <= alone(timer)[name].stats["max"][0] <= (ends[first + 2] - ends[first]) / 1e9


def test_a_failing_sync_changes_nothing_except_that_a_block_ends():
    divisor = 1
    timer = hl.Timer(sync=lambda: 1 / divisor)
    timer.start("a")
    with pytest.raises(ZeroDivisionError), timer("b"):
        divisor = 0
    for call in (timer.stop, lambda: timer.start("c"), timer("d").__enter__):
        with pytest.raises(ZeroDivisionError):
            call()
    assert items(timer) == {"a": 0, "a.b": 1}


def test_sync_may_reinitialise_the_timer():
    timer = hl.Timer()
    timer.start("a")
    timer.__init__(sync=lambda: timer.__init__())
    with pytest.raises(ValueError, match="nothing to stop"):
        timer.stop()
    assert items(timer) == {}


def test_each_of_eight_threads_nests_its_own():
    timer, together = hl.Timer(), threading.Barrier(8)
    shared = timer("shared", append=True)

    def work(thread):
        for _ in range(50):
            with shared:
                timer.start(f"t{thread}")
                together.wait(30)
                timer.stop_and_append()

    timer.start("main")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
        with pytest.raises(ValueError, match="on this thread"):
            pool.submit(timer.stop).result()
    assert items(timer) == {"main": 0, "shared": 400} | {f"shared.t{i}": 50 for i in range(8)}


def test_it_works_uninitialised():
    timer = hl.Timer.__new__(hl.Timer)
    with timer("a"):
        pass
    assert items(timer) == {"a": 1}


def test_a_cycle_through_sync_and_a_scope_is_collected():
    def sync():
        pass

    sync.scope = hl.Timer(sync=sync)("a")
    watcher = weakref.ref(sync)
    del sync
    gc.collect()
    assert watcher() is None
