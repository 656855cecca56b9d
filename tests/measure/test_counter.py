"""Recording in a Counter, in one process."""

import gc
import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hashlayer as hl
from support import run_script
from support.measure import INT64_MAX, INT64_MIN, MODES, alone, counted, stats

NO_MPI = {"MPI4PY_LIBMPI": "no-such-library.so", "MPI4PY_MPIABI": None}


def test_add_counts_one_by_default_and_sums():
    counter = hl.Counter()
    counter.add("a")
    counter.add("a", 4)
    counter.add(value=-2, name="a")
    assert stats(alone(counter)) == {"a": {"sum": [3]}}


def test_append_starts_an_item_and_add_adds_to_the_last():
    counter = hl.Counter()
    for value in range(1000):
        counter.append("a", value)
        counter.add("a", value)
    assert alone(counter)["a"].stats == {"sum": list(range(0, 2000, 2))}


@given(st.lists(st.text(st.sampled_from("ab\0é😀"), max_size=40)))
def test_names_stay_apart_and_keep_their_first_use_order(names):
    counter = hl.Counter()
    for name in names:
        counter.add(name)
    found = [(node.name, node.stats["sum"]) for node in alone(counter).children]
    assert found == [(name, [names.count(name)]) for name in dict.fromkeys(names)]


def test_names_that_differ_in_one_place_stay_apart():
    names = [f"{'x' * i}y{'x' * (size - i - 1)}" for size in range(70) for i in range(size)]
    counter = hl.Counter()
    for name in names * 2:
        counter.add(name)
    assert stats(alone(counter)) == {name: {"sum": [2]} for name in names}


def test_a_subclass_of_str_is_its_text():
    counter = counted(a=1)
    counter.add(np.str_("a"))
    assert stats(alone(counter)) == {"a": {"sum": [2]}}


@pytest.mark.parametrize("kind", [np.int8, np.uint64, np.int64, np.array, np.bool_, bool])
def test_numpy_integers_and_bools_are_values(kind):
    assert alone(counted(a=kind(1)))["a"].stats == {"sum": [1]}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("b", 1.0), TypeError, "integer, not float"),
        (("b", np.float32(1)), TypeError, "integer, not numpy.float32"),
        (("b", "1"), TypeError, "integer, not str"),
        (("b", None), TypeError, "integer, not NoneType"),
        (("b", np.arange(2)), TypeError, "integer"),
        (("b", 2**63), OverflowError, "above"),
        (("b", np.uint64(2**63)), OverflowError, "above"),
        (("b", -(10**5000)), OverflowError, "below"),
        ((b"b", 1), TypeError, "name must be a str, not bytes"),
        (("\ud800", 1), ValueError, "surrogates"),
        (("b", 1, "median"), ValueError, "one of .*'gather'.*, not 'median'"),
        (("a", 1, ["max", "max\0"]), ValueError, "one of"),
        (("b", 1, ["max", 3]), TypeError, "a mode must be a str"),
        (("b", 1, max), TypeError, "modes must be a name"),
        (("b", 1, None, 1), TypeError, "at most 3"),
        ((), TypeError, "missing required argument 'name'"),
    ],
)
@pytest.mark.parametrize("method", ["add", "append"])
def test_a_bad_argument_is_refused_and_changes_nothing(method, arguments, error, message):
    counter = counted(a=1)
    with pytest.raises(error, match=message):
        getattr(counter, method)(*arguments)
    assert stats(alone(counter)) == {"a": {"sum": [1]}}


def test_append_needs_a_value():
    with pytest.raises(TypeError, match="'value'"):
        hl.Counter().append("a")


@pytest.mark.parametrize(("edge", "step"), [(INT64_MAX, 1), (INT64_MIN, -1)])
def test_an_overflow_changes_neither_value_nor_modes(edge, step):
    counter = counted(a=edge)
    with pytest.raises(OverflowError, match=f"adding {step} to 'a'"):
        counter.add("a", step, "max")
    assert alone(counter)["a"].stats == {"sum": [edge]}


def test_only_non_empty_modes_replace_the_earlier_ones():
    counter = hl.Counter()
    counter.add("a", 1, ["min", "max", "min"])
    for nothing in (None, [], ()):
        counter.add("a", 1, nothing)
    assert alone(counter)["a"].stats == {"min": [4], "max": [4]}
    counter.append("a", 2, modes={"gather"})
    assert alone(counter)["a"].stats == {"gather": [[4], [2]]}


def test_every_mode_on_one_rank():
    counter = hl.Counter()
    counter.add("a", -7, MODES)
    values = [-7, -7, -7, -7.0, 0.0, 0, 0, [-7]]
    assert repr(alone(counter)["a"].stats) == repr(
        {mode: [value] for mode, value in zip(MODES, values, strict=True)}
    )


def test_clear_forgets_names_and_modes():
    counter = counted(a=1)
    counter.add("b", 1, "max")
    counter.clear()
    counter.add("b", 5)
    assert stats(alone(counter)) == {"b": {"sum": [5]}}


def test_a_report_and_its_counter_leave_each_other_alone():
    counter = counted(a=1)
    first = alone(counter)
    counter.add("a")
    second = alone(counter)
    counter.clear()
    assert (first["a"].stats, second["a"].stats) == ({"sum": [1]}, {"sum": [2]})


def test_a_value_may_clear_the_counter_while_it_is_read():
    counter = counted(a=1, b=1)

    class Meddler:
        def __index__(self):
            counter.clear()
            return 5

    counter.add("b", Meddler())
    assert stats(alone(counter)) == {"b": {"sum": [5]}}


def test_eight_threads_lose_no_count():
    counter = hl.Counter()

    def work(thread):
        for i in range(5000):
            counter.add("shared")
            counter.add(f"name{i}", thread)
            counter.append("items", 1)
            if i % 1000 == 0:
                assert "shared" in alone(counter)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    expected = {f"name{i}": {"sum": [28]} for i in range(5000)}
    expected |= {"shared": {"sum": [40000]}, "items": {"sum": [1] * 40000}}
    assert stats(alone(counter)) == expected


def test_it_works_uninitialised_and_starts_afresh_when_initialised_again():
    counter = hl.Counter.__new__(hl.Counter)
    counter.add("a")
    assert (counter.comm, list(alone(counter))) == (None, ["a"])
    counter.__init__()
    assert list(alone(counter)) == []


def test_a_subclass_in_a_cycle_is_collected():
    class Tagged(hl.Counter):
        pass

    counter = Tagged()
    counter.myself = counter
    watcher = weakref.ref(counter)
    del counter
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("kind", [hl.Counter, hl.Timer])
def test_a_non_communicator_is_refused(kind):
    with pytest.raises(TypeError, match=r"mpi4py communicator.*not 'world'"):
        kind("world")


def test_signatures():
    assert str(inspect.signature(hl.Counter)) == "(comm=None)"
    assert str(inspect.signature(hl.Counter().add)) == "(name, value=1, modes=None)"


def test_the_process_wide_ones_are_always_the_same():
    assert hl.counter() is hl.counter()
    assert hl.timer() is hl.timer()
    assert (type(hl.counter()), type(hl.timer())) == (hl.Counter, hl.Timer)


def test_recording_does_not_load_mpi():
    source = """
        import sys
        hl.counter().add("a")
        with hl.timer()("a"):
            print("mpi4py" in sys.modules)
    """
    assert run_script(source) == "False"


def test_one_process_needs_no_mpi_library():
    source = """
        import sys
        hl.counter().add("a", 3, ["sum", "gather"])
        hl.counter().aggregate_and_print(hl.FlatPrinter())
        hl.timer().synchronize_and_start("t")
        hl.timer().stop()
        print("", hl.timer().aggregate(root=None)["t"].ranks, "mpi4py.MPI" in sys.modules)
    """
    assert run_script(source, env=NO_MPI) == "root.a:sum=[3] root.a:gather=[[3]] [0] False"
