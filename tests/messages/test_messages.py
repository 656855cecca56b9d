"""Users' text and values reach a message escaped and short."""

import json

import pytest

from hashlayer._messages import LIMIT, escape, json_string, shorten, show

HOSTILE = "a\x1b[2J\x9b\x7f\n\u202e\ud800\U000e0001z"


@pytest.mark.parametrize("value", ["it's", "größe", b"\0", -(2**127), 0.5, None, (2, 3), [1, "a"]])
def test_a_small_value_is_shown_as_its_repr(value):
    assert show(value) == repr(value)


def test_what_a_terminal_would_obey_is_escaped():
    expected = r"a\x1b[2J\x9b\x7f\n\u202e\ud800\U000e0001z"
    assert escape(HOSTILE) == shorten(HOSTILE) == expected
    assert show(HOSTILE) == f"'{expected}'"


def test_a_long_text_keeps_both_ends():
    assert shorten("/home/" + "x" * 1000 + "/a.npz", 16) == "/home/x.../a.npz"
    assert shorten("x" * 16, 16) == "x" * 16
    assert len(shorten("\x1b" * 100)) == LIMIT


def test_a_large_value_is_shown_in_part():
    cycle = []
    cycle += [cycle] * 1000
    for value in ("x" * 10**6, b"x" * 10**5, list(range(10**5)), cycle, {"k": 10**5000}):
        assert len(show(value)) <= LIMIT
    assert show(-(2**20000)) == "<a negative int of 20001 bits>"


def test_a_repr_cannot_bring_controls_or_an_error_of_its_own():
    class Loud:
        def __repr__(self):
            return "\x1b[31m"

    class Broken:
        def __repr__(self):
            raise RuntimeError

    assert show([Loud()]) == r"[\x1b[31m]"
    assert "Broken" in show(Broken())


def test_a_json_string_is_printable_and_reads_back_whole():
    text = f'"größe" \\ {HOSTILE}' * 100
    quoted = json_string(text)
    assert quoted.isprintable()
    assert quoted.startswith('"\\"größe')
    assert json.loads(quoted) == text
