"""What a report's table says, and that its size is linear in the report's."""

import re

import hashlayer as hl
from hashlayer._measure.merged import pack
from support.measure import alone, counted, printed, report_of

MS = 10**6


def rows(report):
    """The cells of each row, by label and column. The warning is the column "!"."""
    head, rule, *lines = str(report).splitlines()
    spans = [found.span() for found in re.finditer("-+", rule)]
    table = {}
    for line in lines:
        line, _, warning = line.partition("! ")
        label, *cells = (line[start:end].strip() for start, end in spans)
        columns = [head[start:end].strip() for start, end in spans[1:]]
        table[label] = {k: v for k, v in zip([*columns, "!"], [*cells, warning], strict=True) if v}
    return table


def test_a_timer_shows_calls_and_its_share_of_its_parent():
    times = {
        "step": [[40 * MS, 60 * MS]] * 2,
        "step.load": [[10 * MS], [40 * MS]],
        "step.load.decode": [[10 * MS], [10 * MS]],
    }
    report = report_of(times, timed=True)
    assert str(report) == (
        "seconds on 2 ranks       max  calls  of parent  max/mean  top rank\n"
        "------------------  --------  -----  ---------  --------  --------\n"
        "step                0.100000      2                 1.00\n"
        "step[0]             0.040000                        1.00\n"
        "step[1]             0.060000                        1.00\n"
        "  load              0.040000      1      25.0%      1.60         1\n"
        "    decode          0.010000      1      40.0%      1.00"
    )
    assert rows(report["step"]["load"])["load"]["of parent"] == "25.0%"


def test_a_rank_is_named_only_a_tenth_and_a_millisecond_above_the_mean():
    amounts = {
        "real": [[90 * MS], [110 * MS]],
        "slight": [[91 * MS], [109 * MS]],
        "brief": [[0], [2 * MS - 2]],
        "short": [[2 * MS], [0]],
        "alone": [[], [100 * MS]],
    }
    for timed, named in (True, "real short"), (False, "real brief short"):
        table = rows(report_of(amounts, timed))
        assert [name for name in table if "top rank" in table[name]] == named.split()
        assert (table["real"]["top rank"], table["short"]["top rank"]) == ("1", "0")


def test_a_long_list_is_folded_to_its_ends_and_its_least_balanced_items():
    first, second = [100] * 300, [100] * 300
    first[7], second[50], first[120], second[200], second[201] = 200, 500, 400, 300, 150
    table = rows(report_of({"work": [first, second]}, timed=False))
    assert {label: cells.get("top rank") for label, cells in table.items()} == {
        **dict.fromkeys(["work", "work[0]", "work[1]", "work[299]", "... 294 more items"]),
        **{"work[50]": "1", "work[120]": "0", "work[200]": "1"},
    }
    assert table["work"]["sum"] == "61,050"
    assert table["... 294 more items"] == {"!": "a rank stands out in 2 of them"}


def test_a_straggler_that_changes_shows_in_the_items_but_not_in_the_totals():
    table = rows(report_of({"step": [[30 * MS, 10 * MS], [10 * MS, 30 * MS]]}, timed=True))
    assert [cells.get("top rank") for cells in table.values()] == [None, "0", "1"]


def test_eight_items_are_not_folded():
    assert len(rows(report_of({"work": [[1] * 8]}, timed=False))) == 9


def test_a_forgotten_stop_in_a_loop_gives_lines_of_bounded_length():
    timer = hl.Timer()
    with timer("loop"):
        for _ in range(2999):
            timer.start("step")
    report = alone(timer)
    for table in (report, report.compare(report)):
        lines = str(table).splitlines()
        assert max(map(len, lines)) < 120
        assert lines[-1].split()[:3] == ["(level", "3000)", "step"]
    assert max(map(len, printed(hl.JsonPrinter, report).splitlines())) < 200


def test_columns_line_up_after_wide_letters_and_accents():
    lines = str(alone(counted(**{"辺の数": 1, "cafe\u0301": 2}))).splitlines()
    assert lines[1:] == [
        "-" * 16 + "  ---",
        "辺の数" + " " * 14 + "1",
        "cafe\u0301" + " " * 16 + "2",
    ]


def test_one_long_name_does_not_widen_every_row():
    lines = str(alone(counted(**{"a": 1, f"begin{'x' * 100_000}end": 2}))).splitlines()
    assert max(map(len, lines)) < 100
    assert re.fullmatch(r"beginx+\.\.\.x+end +2", lines[-1])


def test_one_long_cell_is_whole_and_does_not_widen_every_row():
    report = report_of({"plain": [[1]] * 500, "wide": [[10**15]] * 500}, timed=False)
    entries = [node._entry() for node in report.walk()]
    entries[1] = entries[1]._replace(modes=["gather"], by_rank={r: [10**15] for r in range(500)})
    report = hl.Report._of(pack([-1, -1], list(report), entries, 500, False), False)
    *others, wide = str(report).splitlines()
    assert max(map(len, others)) < 100
    assert wide.count("1,000,000,000,000,000") == 500
