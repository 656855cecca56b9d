"""Saving and loading reports.

The files in version1/ must never be rewritten. `mpiexec -n 3 python test_saved.py` wrote them.
"""

import functools
import json
import operator
import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hashlayer as hl
from support.measure import INT64_MAX, INT64_MIN, MODES, alone, everything
from support.mpi import run_ranks

STORED = Path(__file__).with_name("version1")
COUNTS, TIMES = STORED / "counts.json", STORED / "times.json"
AWKWARD = 'größe "😀"\n\x9b'


def record(comm):
    counter, timer = hl.Counter(comm), hl.Timer(comm)
    counter.add("edges", (10, 20, 60)[comm.rank])
    for scale in (1, 3):
        counter.append(AWKWARD, scale * (10, 20, 60)[comm.rank], ["mean", "argmin", "gather"])
        counter.append("big", INT64_MAX - comm.rank, ["sum", "std"])
    counter.add("low", INT64_MIN, ["sum", "std"])
    for _ in range(comm.rank):
        counter.append("some", 7, "max")
    timer.start("running")
    for _ in range(2 + comm.rank):
        with timer("step", append=True), timer("inner", MODES):
            pass
    return counter.aggregate(), timer.aggregate()


@pytest.mark.mpi
def test_reports_come_back_whole(tmp_path):
    for report in run_ranks(3, record)[0]:
        report.save(tmp_path / "first")
        loaded = hl.Report.load(tmp_path / "first")
        assert (everything(loaded), str(loaded)) == (everything(report), str(report))
        pickle.loads(pickle.dumps(loaded)).save(tmp_path / "second")
        assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_counts_of_version_1_load():
    gathered = {"mean": [30, 90], "argmin": [0, 0], "gather": [[10, 20, 60], [30, 60, 180]]}
    big = {"sum": [3 * INT64_MAX - 3] * 2, "std": pytest.approx([(2 / 3) ** 0.5] * 2)}
    assert everything(hl.Report.load(COUNTS)) == [
        [0, 1, 2],
        [("edges",), {"sum": [90]}, [0, 1, 2], [3], 2, 2, None],
        [(AWKWARD,), gathered, [0, 1, 2], [3, 3], 2, 2, None],
        [("big",), big, [0, 1, 2], [3, 3], 1, 0, None],
        [("low",), {"sum": [3 * INT64_MIN], "std": [0]}, [0, 1, 2], [3], None, 0, None],
        [("some",), {"max": [7, 7]}, [1, 2], [2, 1], 4 / 3, 2, None],
    ]


def test_times_of_version_1_load_as_seconds():
    report = hl.Report.load(TIMES)
    assert [(node.path, node.counts, node.calls) for node in report.walk()] == [
        (("running",), [], 0),
        (("running", "step"), [3, 3, 2, 1], 4),
        (("running", "step", "inner"), [3], 4),
    ]
    nanoseconds = json.loads(TIMES.read_bytes())["names"][2]["by_rank"]
    assert report["running"]["step"]["inner"].stats["gather"] == [[t / 1e9 for [t] in nanoseconds]]


@pytest.mark.parametrize("stored", [COUNTS, TIMES], ids=lambda path: path.stem)
def test_version_1_is_still_what_is_written(stored, tmp_path):
    hl.Report.load(stored).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == stored.read_bytes()


def test_an_empty_report_and_a_part_of_one_can_be_saved(tmp_path):
    part = hl.Report.load(TIMES)["running"]["step"]
    for report in (alone(hl.Counter()), part):
        report.save(tmp_path / "report")
        assert hl.Report.load(tmp_path / "report").to_dict() == report.to_dict()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_again_loads_alike(encoding, tmp_path):
    whole = json.loads(COUNTS.read_bytes()) | {"note": "before the fix"}
    text = json.dumps(whole, indent=2, sort_keys=True, ensure_ascii=False)
    (tmp_path / "edited").write_text(text, encoding, newline="\r\n")
    assert everything(hl.Report.load(tmp_path / "edited")) == everything(hl.Report.load(COUNTS))


def changed(path, place, value, source=COUNTS):
    whole = json.loads(source.read_bytes())
    functools.reduce(operator.getitem, place[:-1], whole)[place[-1]] = value
    path.write_text(json.dumps(whole))
    return path


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], "other", r"not from report\.save"),
        (["version"], 2, "version 2, .* upgrade"),
        (["version"], "1", "version must be an integer"),
        (["kind"], "gauge", "kind must be"),
        (["size"], 2**31, "size must be"),
        (["size"], 4, r"names\[0\]\.ranks must list"),
        (["names"], {}, "names must be a list"),
        (["names", 1], 5, r"names\[1\] must be an object"),
        (["names", 1], {"name": "a"}, r'names\[1\] lacks "parent"'),
        (["names", 1, "name"], "edges", "repeats the name 'edges'"),
        (["names", 1, "name"], None, "name must be a string"),
        (["names", 1, "parent"], 1, "parent must be null or an earlier index"),
        (["names", 0, "modes"], ["median"], "'median'"),
        (["names", 0, "modes"], ["gather"], "by_rank is null"),
        (["names", 4, "ranks"], [2, 1], "rising order"),
        (["names", 0, "items", 0, "sum"], 1000, r"items\[0\]\.sum must be .* 80 to 130"),
        (["names", 0, "items", 0, "sum"], 91, "total does not agree"),
        (["names", 2, "items", 0, "squares"], 2.5e38, r"squares must be an integer .*2\.5e\+38"),
        (["names", 0, "items", 0, "argmax"], 3, "argmax must be"),
        (["names", 1, "by_rank", 0, 0], 11, "by_rank does not agree"),
        (["names", 1, "by_rank", 0], [], "a list of items for each"),
    ],
)
def test_a_wrong_value_is_named(place, value, message, tmp_path):
    with pytest.raises(ValueError, match=f"from .*damaged: .*{message}"):
        hl.Report.load(changed(tmp_path / "damaged", place, value))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not valid JSON"),
        (COUNTS.read_bytes()[:-10], "not valid JSON.* line 6"),
        (b'{"size": 1, "size": 2}', "key twice: 'size'"),
        (b'{"data": {}, "config": {}}', "JsonPrinter"),
        (b"[" * 100_000, "nested deeper"),
        (pickle.dumps(1), "can't decode"),
    ],
    ids=["empty", "cut", "key twice", "printed", "deep", "binary"],
)
def test_another_kind_of_file_is_named(data, message, tmp_path):
    (tmp_path / "\x1b").write_bytes(data)
    with pytest.raises(ValueError, match=rf"\\x1b: .*{message}"):
        hl.Report.load(tmp_path / "\x1b")


def places(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


@settings(max_examples=100)
@given(st.data(), st.sampled_from([None, True, -1, 0, 1, 2, 2**63, 0.5, "\udc80", [], [0], {}]))
def test_any_wrong_value_gives_a_value_error_or_a_report_that_works(tmp_path_factory, data, value):
    source = data.draw(st.sampled_from([COUNTS, TIMES]))
    place = data.draw(st.sampled_from(list(places(json.loads(source.read_bytes())))))
    try:
        report = hl.Report.load(changed(tmp_path_factory.getbasetemp() / "r", place, value, source))
    except ValueError as error:
        assert str(error).startswith("cannot load a report") and str(error).isprintable()
    else:
        assert len(str(report).splitlines()) > len(everything(report))
        assert len(report.compare(report)) == len(list(report.walk()))


if __name__ == "__main__":
    from mpi4py import MPI

    for made, file in zip(record(MPI.COMM_WORLD), (COUNTS, TIMES), strict=True):
        if made:
            made.save(file)
