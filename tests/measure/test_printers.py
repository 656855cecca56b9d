"""The printers, against real output of KaMPIng where the format is its."""

import json
import os
import re

import pytest

import hashlayer as hl
from support import VECTORS, load_vectors
from support.distributed import file_size_limit
from support.measure import alone, counted, printed, replay
from support.mpi import run_ranks

SCENARIOS = load_vectors("kamping_counter.json")
AWKWARD = ['say "hi"', "two\nlines", "back\\slash", "\0\x1b[31m", "", "größe😀", "config", "root"]


def sort_json_modes(text):
    """Puts the modes of each name in one order, which is the only freedom in the formats."""
    run = r'(?m)(?:^ *"\w+": \[.*\],\n)*^ *"\w+": \[.*\]$'
    return re.sub(run, lambda found: ",\n".join(sorted(found[0].split(",\n"))), text)


def sort_flat_modes(text):
    entries = re.split(r"(?= root\.)", text)
    names = [entry.partition(":")[0] for entry in entries]
    return "".join(sorted(entries, key=lambda entry: (names.index(entry.partition(":")[0]), entry)))


def kamping_timer(comm):
    timer = hl.Timer(comm)
    timer.synchronize_and_start("algorithm")
    timer.start("setup")
    timer.stop()
    for _ in range(3):
        timer.start("round")
        timer.start("compute")
        timer.stop_and_add(["min", "max"])
        timer.start("exchange")
        timer.stop_and_append(["gather"])
        timer.stop_and_append()
    timer.stop(["sum"])
    timer.start("output")
    timer.stop()
    return timer.aggregate()


def uneven(comm):
    counter = hl.Counter(comm)
    counter.add("edges", 1000 * (comm.rank + 1), ["sum", "mean", "argmax"])
    if comm.rank not in (2, 3, 5):
        counter.add("most", -comm.rank, "gather")
    if comm.rank == 4:
        counter.add("rare")
    for _ in range(1 + (comm.rank < 3)):
        counter.append("steps", 2)
    return counter.aggregate()


def aggregate_all(world):
    programs = {"timer": (2, kamping_timer), "uneven": (7, uneven)}
    for each in SCENARIOS:
        programs[each["name"]] = (
            each["ranks"],
            lambda comm, each=each: replay(hl.Counter(comm), each["ops"][comm.rank]).aggregate(),
        )
    comms = {
        size: world.Split(world.rank < size) for size in {size for size, _ in programs.values()}
    }
    return {name: run(comms[size]) for name, (size, run) in programs.items() if world.rank < size}


@pytest.fixture(scope="module")
def reports():
    return run_ranks(7, aggregate_all)[0]


@pytest.mark.mpi
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_counters_print_as_kamping_does(reports, scenario):
    report = reports[scenario["name"]]
    text = printed(hl.JsonPrinter, report, scenario.get("config"))
    assert sort_json_modes(text) == sort_json_modes(scenario["json"])
    assert sort_flat_modes(printed(hl.FlatPrinter, report)) == sort_flat_modes(scenario["flat"])


@pytest.mark.mpi
def test_timers_print_as_kamping_does(reports):
    def without_times(text):
        return re.sub(r"\d+\.\d{6}\b", "T", text)

    vector = without_times((VECTORS / "kamping_timer.txt").read_text())
    _, json_text, flat_text = re.split(r"\n--- .* ---\n", vector.removesuffix("\n"))
    ours = without_times(printed(hl.JsonPrinter, reports["timer"], {"ranks": 2}))
    assert sort_json_modes(ours) == sort_json_modes(json_text)
    ours = without_times(printed(hl.FlatPrinter, reports["timer"]))
    assert sort_flat_modes(ours) == sort_flat_modes(flat_text)


@pytest.mark.mpi
def test_an_absent_value_is_null(reports):
    root = json.loads(printed(hl.JsonPrinter, reports["uneven"]))["data"]["root"]
    assert root["most"]["statistics"] == {"gather": [[0, -1, None, None, -4, None, -6]]}
    assert printed(hl.FlatPrinter, reports["uneven"]["most"]) == (
        " root.most:gather=[[0, -1, null, null, -4, null, -6]]"
    )


@pytest.mark.mpi
def test_the_table_shows_imbalance_and_flags_what_some_ranks_lack(reports):
    assert printed(hl.TablePrinter, reports["uneven"]) == (
        "counts on 7 ranks     sum       mean  argmax              gather  max/mean  top rank\n"
        "-----------------  ------  ---------  ------  ------------------  --------  --------\n"
        "edges              28,000  4,000.000       6                          1.75         6\n"
        "most                                          [0 -1 - - -4 - -6]                      "
        "! only 4 of 7 ranks (not on 2-3, 5)\n"
        "steps                  20                                             1.40         0\n"
        "steps[0]               14                                             1.00\n"
        "steps[1]                6                                             1.00            "
        "! only 3 of 7 ranks\n"
        "rare                    1                                                             "
        "! only 1 of 7 ranks (on 4)\n"
    )


@pytest.mark.mpi
def test_the_table_indents_nested_names(reports):
    lines = printed(hl.TablePrinter, reports["timer"]).splitlines()
    assert lines[0].startswith("seconds on 2 ranks")
    labels = [re.match(r" *\S+", line)[0] for line in lines[2:]]
    assert labels == [
        *("algorithm", "  setup", "  round", "  round[0]", "  round[1]", "  round[2]"),
        *("    compute", "    exchange", "    exchange[0]", "    exchange[1]", "    exchange[2]"),
        "output",
    ]


def test_awkward_names_and_config_stay_text_in_json():
    config = {name: name for name in AWKWARD}
    report = alone(counted(**dict.fromkeys(AWKWARD, 1)))
    parsed = json.loads(printed(hl.JsonPrinter, report, config))
    assert list(parsed["data"]["root"]) == ["statistics", *AWKWARD]
    assert parsed["config"] == config


def test_json_holds_nothing_that_a_terminal_obeys_or_a_file_cannot_encode(tmp_path):
    config = {"path": "data\udcff\x9b"}
    hl.JsonPrinter(tmp_path / "a", config).print(alone(counted(**{"\x9b31m\u202e": 1})))
    text = (tmp_path / "a").read_text("ascii")
    assert json.loads(text)["config"] == config
    assert list(json.loads(text)["data"]["root"]) == ["statistics", "\x9b31m\u202e"]


def test_a_part_of_a_report_prints_under_its_own_name_and_path():
    timer = hl.Timer()
    with timer("a"), timer("b", "argmin"), timer("c", "argmax"):
        pass
    part = alone(timer)["a"]["b"]
    assert json.loads(printed(hl.JsonPrinter, part))["data"] == {
        "b": {"statistics": {"argmin": [0]}, "c": {"statistics": {"argmax": [0]}}}
    }
    assert printed(hl.FlatPrinter, part) == " root.a.b:argmin=[0] root.a.b.c:argmax=[0]"


def test_a_name_like_the_formats_own_key_gets_one_more_underscore():
    report = alone(counted(statistics=1, statistics_=2, statistics_x=3))
    assert json.loads(printed(hl.JsonPrinter, report))["data"]["root"] == {
        "statistics": {},
        "statistics_": {"statistics": {"sum": [1]}},
        "statistics__": {"statistics": {"sum": [2]}},
        "statistics_x": {"statistics": {"sum": [3]}},
    }


@pytest.mark.parametrize("printer", [hl.FlatPrinter, hl.TablePrinter])
def test_control_characters_are_escaped_in_plain_text(printer):
    assert "é\\n\\x1b[31m" in printed(printer, alone(counted(**{"é\n\x1b[31m": 1})))


def test_an_empty_table_still_has_its_title():
    assert printed(hl.TablePrinter, alone(hl.Counter())) == "counts on 1 rank\n----------------\n"


def test_the_default_file_is_stdout_as_it_is_when_printing(capsys):
    hl.FlatPrinter().print(alone(counted(a=1)))
    assert capsys.readouterr().out == " root.a:sum=[1]"


def test_a_path_is_opened_only_when_printing(tmp_path):
    path = tmp_path / "counts.txt"
    printer = hl.FlatPrinter(path)
    assert not path.exists()
    for value in (10, 2):
        printer.print(alone(counted(é=value)))
    assert path.read_bytes() == " root.é:sum=[2]".encode()


WRITERS = {
    "json": lambda report, path: hl.JsonPrinter(path).print(report),
    "flat": lambda report, path: hl.FlatPrinter(path).print(report),
    "table": lambda report, path: hl.TablePrinter(path).print(report),
    "save": hl.Report.save,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_finds_no_room_leaves_the_old_file(tmp_path, writer):
    path, report = tmp_path / "report", alone(counted(**{f"name{i}": i for i in range(50)}))
    path.write_text("the old report")
    with pytest.raises(OSError, match="too large"), file_size_limit(100):
        WRITERS[writer](report, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old report"]


def test_a_path_may_be_a_fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        hl.FlatPrinter(tmp_path / "fifo").print(alone(counted(a=1)))
        assert reader.read() == b" root.a:sum=[1]"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hl.JsonPrinter({"p": "2"}), "file must be"),
        (lambda: hl.JsonPrinter(None, "p=2"), "config must be"),
        (lambda: hl.TablePrinter().print(None), "None on the other ranks"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(TypeError, match=message):
        call()
