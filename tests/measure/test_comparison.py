"""Two reports side by side."""

from xml.etree import ElementTree

import pytest

import hashlayer as hl
from support.measure import alone, counted, report_of

S = 10**9
BEFORE = report_of(
    {"step": [[3 * S, S], [S, S]], "step.load": [[S], [2 * S]], "old": [[S], [S]]}, timed=True
)
AFTER = report_of(
    {"step": [[S], [S], [2 * S]], "step.<b>": [[S]] * 3, "step.load": [[S // 2]] * 3}, timed=True
)


def test_timers_are_compared_by_path_and_by_their_slowest_ranks_totals():
    assert list(BEFORE.compare(AFTER).items()) == [
        (("step",), (4, 2, 0.5)),
        (("step", "load"), (2, 0.5, 0.25)),
        (("step", "<b>"), (None, 1, None)),
        (("old",), (1, None, None)),
    ]


def test_a_change_is_found_by_name_or_path():
    changes = BEFORE.compare(AFTER)
    assert (changes["step"].this, changes["step", "load"].ratio, len(changes)) == (4, 0.25, 4)
    for absent in ("load", ("step", "old"), ("old", "a", "b"), (), 3):
        assert absent not in changes


def test_the_table_flags_names_that_only_one_report_has():
    assert str(BEFORE.compare(AFTER)) == (
        "seconds on 2 ranks, and on 3 ranks  mode      this     other  other/this\n"
        "----------------------------------  ----  --------  --------  ----------\n"
        "step                                 max  4.000000  2.000000        0.50\n"
        "  load                               max  2.000000  0.500000        0.25\n"
        "  <b>                                max         -  1.000000              "
        "! only in the other report\n"
        "old                                  max  1.000000         -              "
        "! only in this report"
    )


def test_a_notebook_shows_the_same_rows():
    table = ElementTree.fromstring(BEFORE.compare(AFTER)._repr_html_())
    cells = [cell.text for cell in table.findall("tbody/tr")[2]]
    assert cells == ["<b>", "max", "-", "1.000000", None, "only in the other report"]


def test_counters_are_compared_by_their_sums_over_ranks_and_items():
    this = report_of({"edges": [[1, 2], [3]], "zero": [[0], [0]]}, timed=False)
    changes = this.compare(alone(counted(edges=9, zero=5)))
    assert list(changes.values()) == [(6, 9, 1.5), (0, 5, None)]


@pytest.mark.parametrize(
    ("modes", "expected"),
    [("max", 3), (["min", "mean"], 2), (["max", "sum"], 4), (["gather", "argmax"], 4)],
)
def test_this_reports_modes_choose_the_amount_on_both_sides(modes, expected):
    counter = hl.Counter()
    counter.add("peak", 2, modes)
    other = report_of({"peak": [[1], [3]]}, timed=False)
    assert alone(counter).compare(other)["peak"] == (2, expected, expected / 2)


def test_parts_of_reports_are_compared_from_their_own_names_down():
    assert dict(BEFORE["step"]["load"].compare(AFTER["step"]["load"])) == {
        ("load",): (2, 0.5, 0.25)
    }


def test_a_running_name_has_no_value_yet():
    timer = hl.Timer()
    timer.start("step")
    assert BEFORE.compare(alone(timer))["step"] == (4, None, None)


def test_only_reports_of_one_kind_can_be_compared():
    with pytest.raises(ValueError, match=r"timer's.*counter's"):
        BEFORE.compare(alone(counted(step=1)))
    with pytest.raises(TypeError, match=r"not str: Report\.load"):
        BEFORE.compare("after.json")
