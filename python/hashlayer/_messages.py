"""Users' text and values, made safe to print: escaped, and short.

A path, a name or a file can hold characters that a terminal obeys, and a value can be of any size.
So in a message, `{show(value)}` stands for `{value!r}`, and `{shorten(text)}` for `{text}`.
"""

import json
import reprlib

LIMIT = 200  # the characters that one value may take in a message
_LONGEST_INT = 256  # in bits. Python refuses to spell a very long one, or takes quadratic time.


class _Repr(reprlib.Repr):
    """Reads only the first items of a list, a tuple, a set or a dict, however large it is."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxtuple = self.maxlist = self.maxset = self.maxfrozenset = self.maxdict = 16
        self.maxstring = self.maxother = LIMIT

    def repr_int(self, x: int, level: int) -> str:
        if x.bit_length() <= _LONGEST_INT:
            return repr(x)
        return f"<{'a negative' if x < 0 else 'an'} int of {x.bit_length()} bits>"


_REPR = _Repr()


def escape(text: str) -> str:
    """Writes what is not printable as `repr` does: controls, line breaks, surrogates and so on."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def shorten(text: object, limit: int = LIMIT) -> str:
    """`str(text)`, escaped, in at most `limit` characters. A longer one loses its middle."""
    whole = str(text)
    safe = escape(whole if len(whole) <= 2 * limit else whole[:limit] + whole[-limit:])
    if len(safe) <= limit:
        return safe
    tail = (limit - 3) // 2
    return f"{safe[: limit - 3 - tail]}...{safe[len(safe) - tail :]}"


def show(value: object) -> str:
    """`repr(value)`, escaped and shortened, even if the value's own `__repr__` fails."""
    return shorten(_REPR.repr(value))


def json_string(text: str) -> str:
    """`text` in full as a JSON string, in which whatever is not printable is an escape."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)
