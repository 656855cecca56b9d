"""Layer messages from protobuf's text format.

Protobuf's parser forgives every unknown field or none, and we must forgive those of other layers
but not those of ours. So it reads a file twice: all of it leniently, for the syntax, and then each
of our layers strictly. In between, a scan of the braces finds where those layers are.
"""

import codecs
import difflib
import functools
import io
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import text_format

from hashlayer._messages import shorten
from hashlayer.lbann import _schema

_OURS = "uniform_hash"
_LONG_LINE = 1000

# The repeats are possessive, since `re` otherwise keeps a way back from each: 100 bytes or so.
_STRING = "|".join(rf"{quote}[^{quote}\\\n]*+(?:\\.[^{quote}\\\n]*+)*+{quote}?" for quote in "\"'")
_TOKEN = re.compile(rf"#.*|{_STRING}|(?P<word>[\w./+-]+)|[\S\n]")
_SOME_ESCAPES = re.compile(r"(?:\\.?[^\\]*|[^\\]+){1,16}")


@dataclass(eq=False)
class _Block:
    """A field whose value is a message. `start` and `end` delimit what is inside its braces."""

    name: str
    line: int
    start: int
    end: int
    parent: "_Block | None" = None
    opaque: list["_Block"] = field(default_factory=list)  # the children that we do not read

    def outwards(self) -> Iterator["_Block"]:
        """This block and those around it, but for the whole text."""
        block = self
        while block.parent:
            yield block
            block = block.parent


def _decode(source: str | bytes) -> str:
    data = source if isinstance(source, bytes) else source.encode(errors="surrogatepass")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A byte that is not UTF-8 becomes protobuf's escape for it. That does no harm in a comment or
    # in another layer's string, and the parser refuses it everywhere else.
    encoding, errors = ("utf-16", "strict") if wide else ("utf-8-sig", "backslashreplace")
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors).read()


def _pieces(line: str) -> Iterator[str]:
    """Lines that mean the same as `line`, and that protobuf's parser reads in linear time.

    That parser copies its line for each value, and takes 100 bytes for each blank or escape in a
    row. So a long line is cut into tokens, and a string into parts, which the parser joins again.
    """
    if len(line) <= _LONG_LINE:
        yield line
        return
    for match in _TOKEN.finditer(line):
        token = match[0]
        if (quote := token[0]) not in "\"'":
            yield token
            continue
        for part in _SOME_ESCAPES.finditer(token):
            yield f"{quote * (part.start() > 0)}{part[0]}{quote * (part.end() < len(token))}"


def _parse(kind: Any, text: str, first_line: int = 1, *, lenient: bool = False) -> Any:
    numbers = array("I", [first_line])  # from the parser's line numbers, which begin at 1, to ours

    def lines() -> Iterator[str]:
        for number, line in enumerate(re.finditer("(?m)^.*", text), first_line):
            for piece in _pieces(line[0]):
                numbers.append(number)
                yield piece

    reached = -1  # not all of the parser's errors say where it was
    try:
        parse = text_format.ParseLines  # type: ignore[attr-defined]
        return parse(lines(), kind(), allow_unknown_field=lenient)
    except text_format.ParseError as error:
        reached, problem = error.GetLine() or reached, re.sub(r"^\d+(:\d+)? : ", "", str(error))
    except RecursionError:
        problem = "messages are nested too deeply"
    except ValueError as error:
        problem = str(error)
    if unknown := re.search(r'Layer" has no field named "(\w+)"', problem):
        nearest = difflib.get_close_matches(
            shorten(unknown[1]), _schema.Layer.DESCRIPTOR.fields_by_name, 1
        )
        problem = f'a uniform hash layer has no field "{unknown[1]}"'
        problem += f'; did you mean "{nearest[0]}"?' if nearest else ""
    raise ValueError(f"line {numbers[reached]}: {shorten(problem, 400)}")


def _blocks(text: str, whole: _Block) -> Iterator[_Block]:
    """The blocks of a text whose syntax is right, as they open. Each gets its `end` later."""
    block, word, line = whole, "", 1
    for token in _TOKEN.finditer(text):
        mark = text[token.start()]
        if token.lastgroup == "word":
            word = token[0]
        elif mark == "\n":
            line += 1
        elif mark in "{<":
            outer, block = block, _Block(word, line, token.end(), len(text), block)
            if word == "parallel_strategy":  # its fields vary between LBANN's versions
                outer.opaque.append(block)
            yield block
        elif mark in "}>" and block.parent:
            block.end, word = token.start(), block.name  # the next of a list has the same name
            block = block.parent


def _parse_strictly(text: str, layer: _Block) -> Any:
    body, start = "", layer.start
    for opaque in layer.opaque:
        body += text[start : opaque.start] + "\n" * text.count("\n", opaque.start, opaque.end)
        start = opaque.end
    return _parse(_schema.Layer, body + text[start : layer.end], layer.line)


@functools.lru_cache(256)
def _means_ours(name: str) -> bool:
    """Takes misspellings for ours too, so that they are reported. No other layer type is near."""
    return difflib.SequenceMatcher(None, name[:50].lower(), _OURS).ratio() > 0.8


def parse_layer(source: str | bytes) -> Any:
    text = _decode(source)
    _parse(_schema.Layer, text, lenient=True)
    layer = _Block("", 1, 0, len(text))
    for block in _blocks(text, layer):
        if block.parent is layer and block.name in ("layer", "model"):
            raise ValueError(
                f'line {block.line}: expected the fields of one layer, not "{block.name}": pass '
                'what is inside "layer { ... }", or for a whole model, use read_model()'
            )
    return _parse_strictly(text, layer)


def _layer_around(ours: _Block) -> _Block:
    """Refuses a layer of ours that is out of place, since the lenient parser would pass over it."""
    _, *around = ours.outwards()
    names = [block.name for block in reversed(around)]
    if names == ["model", "layer"]:
        return around[0]
    if len(names) == 2 and names[0] == "model":
        raise ValueError(f'line {around[0].line}: expected "layer", not "{shorten(names[1])}"')
    line = around[0].line if names[-1:] == ["layer"] else ours.line
    place = shorten(" { ".join([*names, ours.name]))
    raise ValueError(
        f'line {line}: a uniform hash layer belongs in "model {{ layer {{ {_OURS}", but this one '
        f'is in "{place}": check the braces before it'
    )


def parse_model(source: bytes) -> list[Any]:
    text = _decode(source)
    _schema.layers_of(_parse(_schema.Outline, text, lenient=True))
    blocks = _blocks(text, _Block("", 1, 0, len(text)))
    layers = dict.fromkeys(_layer_around(block) for block in blocks if _means_ours(block.name))
    return [_parse_strictly(text, layer) for layer in layers]
