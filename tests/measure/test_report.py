"""A report as a tree, and as a dict, a DataFrame, HTML and a plot."""

import io
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import hashlayer as hl
from support.measure import INT64_MAX, alone, counted, printed, report_of, stats
from support.mpi import run_ranks

HOSTILE = '<script>alert("$x_$ &amp;")</script>'


def record(comm):
    counter, timer = hl.Counter(comm), hl.Timer(comm)
    counter.add("even", 5)
    counter.add("big", INT64_MAX, ["sum", "max"])
    for scale in (1, 3):
        counter.append("edges", scale * (10, 20, 50)[comm.rank], ["gather", "std"])
    if comm.rank != 1:
        counter.add(HOSTILE, 2)
    with timer("step"), timer("inner", ["argmax", "gather"]):
        pass
    return counter.aggregate(), timer.aggregate()


@pytest.fixture(scope="module")
def reports():
    return run_ranks(3, record)[0]


@pytest.fixture
def nested():
    timer = hl.Timer()
    with timer("a"), timer("b", "argmin"):
        pass
    with timer("c"):
        pass
    return alone(timer)


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def test_the_root_has_no_statistics_and_all_the_ranks(nested):
    assert (nested.name, nested.path, nested.stats, nested.ranks) == ("root", (), {}, [0])


def test_children_are_found_by_name_and_in_order(nested):
    assert [child.name for child in nested.children] == list(nested) == ["a", "c"]
    assert (len(nested), "a" in nested, "b" in nested) == (2, True, False)
    assert (nested["a"]["b"].path, nested["a"]["b"].children) == (("a", "b"), [])
    with pytest.raises(KeyError, match="'b'"):
        nested["b"]


def test_walk_starts_at_the_node_itself(nested):
    assert [node.name for node in nested.walk()] == ["a", "b", "c"]
    assert [node.name for node in nested["a"].walk()] == ["a", "b"]


def test_an_empty_report_is_true():
    report = alone(hl.Counter())
    assert (bool(report), len(report), report.to_dict()) == (True, 0, {})


def test_to_dict(nested):
    b = {"stats": {"argmin": [0]}, "ranks": [0], "children": {}}
    a = {"stats": nested["a"].stats, "ranks": [0], "children": {"b": b}}
    c = {"stats": nested["c"].stats, "ranks": [0], "children": {}}
    assert nested.to_dict() == {"a": a, "c": c}
    assert nested["a"].to_dict() == {"a": a}


def test_changing_what_a_report_returned_does_not_change_it():
    node = alone(counted(a=1))["a"]
    node.stats["sum"].clear()
    node.ranks.clear()
    assert (node.stats, node.ranks) == ({"sum": [1]}, [0])


def test_a_report_can_be_pickled(nested):
    assert pickle.loads(pickle.dumps(nested)).to_dict() == nested.to_dict()


def test_a_report_cannot_be_made_by_hand():
    with pytest.raises(TypeError, match="aggregate"):
        hl.Report()


def test_repr_is_short_and_str_is_the_table():
    report = alone(counted(a=1, b=2))
    assert (repr(report), repr(report["b"])) == (
        "<Report of 2 names on 1 rank>",
        "<Report 'b': {'sum': [2]}>",
    )
    assert f"{report}\n" == printed(hl.TablePrinter, report)


def test_repr_stays_short_and_escaped():
    counter = hl.Counter()
    for value in range(1000):
        counter.append("\x1b" * 1000, value)
    text = repr(alone(counter).children[0])
    assert text.isprintable() and len(text) < 500


def test_imbalance_is_1_for_zeros_and_none_where_it_has_no_meaning():
    report = alone(counted(zero=0, negative=-1, some=5))
    found = [(node.imbalance, node.top_rank, node.calls) for node in (report, *report.children)]
    assert found == [(None, None, None), (1, 0, None), (None, 0, None), (1, 0, None)]


def test_calls_counts_every_way_to_end_a_measurement():
    timer = hl.Timer()
    timer.start("running")
    for append in (False, False, True):
        with timer("block", append=append):
            timer.start("left open")
        timer.start("block")
        timer.stop()
    report = alone(timer)
    assert [node.calls for node in report.walk()] == [0, 6, 3]
    assert (report["running"].imbalance, report["running"].top_rank) == (None, None)


def test_aggregating_makes_no_object_for_each_name():
    counter = counted(**{f"name{i}": i for i in range(10_000)})
    tracemalloc.start()
    report = alone(counter)
    allocations = len(tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    assert allocations < 100
    assert report["name9999"].stats == {"sum": [9999]}


def test_nesting_deeper_than_the_recursion_limit():
    timer, depth = hl.Timer(), sys.getrecursionlimit() + 10
    for _ in range(depth):
        timer.start("f")
    for _ in range(depth):
        timer.stop()
    report = alone(timer)
    assert list(report.to_dict()) == ["f"]
    assert printed(hl.JsonPrinter, report).count('"max"') == depth
    assert len(str(report).splitlines()) == depth + 2


def test_eight_threads_read_one_report():
    values = {f"name{i}": i for i in range(500)}
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(stats, [alone(counted(**values))] * 8))
    assert results == [{name: {"sum": [value]} for name, value in values.items()}] * 8


@pytest.mark.mpi
def test_html_keeps_names_as_text_and_flags_absent_ranks(reports):
    table = ElementTree.fromstring(reports[0]._repr_html_())
    last = [cell.text for cell in table.findall("tbody/tr")[-1]]
    assert (last[0], last[-1]) == (HOSTILE, "only 2 of 3 ranks (not on 1)")
    assert table.find(".//script") is None


def test_html_of_a_long_report_is_cut_and_says_so():
    text = alone(counted(**{f"name{i}": i for i in range(600)}))._repr_html_()
    assert ("name499" in text, "name500" in text, "first 500 rows" in text) == (True, False, True)


@pytest.mark.mpi
@pytest.mark.heavy
def test_to_pandas_has_a_row_for_each_item_and_keeps_integers_exact(reports):
    pd = pytest.importorskip("pandas")
    frame = reports[0].to_pandas()
    assert list(frame.columns) == [
        *("name", "item", "count", "max", "sum", "std", "gather", "imbalance", "top_rank")
    ]
    assert frame["imbalance"].tolist() == [1, 1, 1.875, 1.875, 1]
    assert frame["top_rank"].tolist() == [0, 0, 2, 2, 0]
    assert frame[["name", "item", "count"]].to_numpy().tolist() == [
        *(["even", 0, 3], ["big", 0, 3], ["edges", 0, 3], ["edges", 1, 3], [HOSTILE, 0, 2])
    ]
    assert frame["sum"].tolist() == [15, 3 * INT64_MAX, None, None, 4]
    assert (frame["max"].dtype, frame["max"][1]) == (pd.Int64Dtype(), INT64_MAX)
    assert frame["gather"][3] == [30, 60, 150]
    times = reports[1].to_pandas()
    assert (times["calls"].tolist(), times["top_rank"].dtype) == ([1, 1], pd.Int64Dtype())
    assert times["name"].tolist() == ["step", "step.inner"]
    assert (times["max"].dtype, times["argmax"].dtype) == ("float64", pd.Int64Dtype())
    assert alone(hl.Counter()).to_pandas().shape == (0, 5)


@pytest.mark.mpi
@pytest.mark.heavy
def test_the_plot_shows_the_spread_whatever_the_modes(reports, pyplot):
    ax = reports[0].plot()
    ax.figure.savefig(io.BytesIO(), format="png")  # fails if a name is read as mathematics
    assert [label.get_text() for label in ax.get_yticklabels()] == ["even", "big", "edges", HOSTILE]
    assert [list(line.get_xdata()) for line in ax.lines] == [[1, 1], [1, 1], [0.2, 1], [1, 1]]
    assert ax.patches[2].get_width() == pytest.approx(80 / 3 / 50)
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [0.2, 0.4, 1]
    assert ax.texts[2].get_text() == (
        "max/mean 1.88, most on rank 2\na rank stands out in 2 of 2 items"
    )
    assert ax.texts[0].get_text() == "max/mean 1.00"
    assert "only 2 of 3 ranks (not on 1)" in ax.texts[3].get_text()
    assert ax.lines[3].get_color() != ax.lines[2].get_color()


@pytest.mark.mpi
@pytest.mark.heavy
def test_a_plot_with_a_limit_keeps_the_least_balanced(reports, pyplot):
    _, ax = pyplot.subplots()
    assert reports[0].plot(ax, limit=2) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == ["edges", HOSTILE]
    assert "2 least balanced of 4" in ax.get_title()


@pytest.mark.mpi
@pytest.mark.heavy
def test_a_timers_plot_is_in_seconds(reports, pyplot):
    [seconds] = reports[1]["step"]["inner"].stats["gather"]
    assert list(reports[1].plot().lines[1].get_xdata()) == [min(seconds), max(seconds)]


@pytest.mark.heavy
def test_the_plot_gives_shares_and_names_a_rank_only_for_a_real_imbalance(pyplot):
    ms = 10**6
    times = {"a": [[50 * ms], [50 * ms]], "a.slow": [[10 * ms], [30 * ms]], "a.brief": [[1], [3]]}
    assert [text.get_text() for text in report_of(times, timed=True).plot().texts] == [
        "max/mean 1.00",
        "40% of parent, max/mean 1.50, most on rank 1",
        "0% of parent, max/mean 1.50",
    ]


@pytest.mark.heavy
def test_a_long_name_leaves_the_plot_its_room(pyplot):
    ax = alone(counted(**{"\x1b" + "W" * 200 + "end": 1})).plot()
    ax.figure.draw_without_rendering()
    [label] = [label.get_text() for label in ax.get_yticklabels()]
    assert label.startswith("\\x1bWW") and label.endswith("WWend")
    assert ax.get_position().width > 0.3


@pytest.mark.heavy
def test_plots_of_nothing_of_zeros_and_with_bad_arguments(pyplot):
    assert len(alone(hl.Counter()).plot().lines) == 0
    report = alone(counted(zero=0, negative=-4))
    assert [list(line.get_xdata()) for line in report.plot().lines] == [[0, 0], [-1, -1]]
    with pytest.raises(ValueError, match="limit"):
        report.plot(limit=0)
    with pytest.raises(TypeError, match="ax must be"):
        report.plot("figure.png")


@pytest.mark.parametrize(
    ("method", "library", "module"),
    [("to_pandas", "pandas", "frame"), ("plot", "matplotlib.axes", "plot")],
)
def test_a_missing_library_is_named(monkeypatch, nested, method, library, module):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"hashlayer._measure.{module}", raising=False)
    with pytest.raises(ImportError, match=f"pip install {library.partition('.')[0]}"):
        getattr(nested, method)()
