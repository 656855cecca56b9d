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
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import text_format

from hashlayer.lbann import _schema

_OURS = "uniform_hash"
_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|(?P<word>[\w./]+)|[{}<>\n]""")


@dataclass
class _Block:
    """A field whose value is a message. `start` and `end` delimit what is inside its braces."""

    name: str
    line: int
    start: int
    end: int
    children: list["_Block"] = field(default_factory=list)

    def named(self, name: str) -> list["_Block"]:
        return [child for child in self.children if child.name == name]


def _decode(source: str | bytes) -> str:
    data = source if isinstance(source, bytes) else source.encode(errors="surrogatepass")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A byte that is not UTF-8 becomes protobuf's escape for it. That does no harm in a comment or
    # in another layer's string, and the parser refuses it everywhere else.
    encoding, errors = ("utf-16", "strict") if wide else ("utf-8-sig", "backslashreplace")
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors).read()


def _parse(kind: Any, text: str, first_line: int = 1, *, lenient: bool = False) -> Any:
    reached = 0

    def lines() -> Iterator[str]:  # not all of the parser's errors say where it was
        nonlocal reached
        for line in text.split("\n"):
            reached += 1
            yield line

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
        nearest = difflib.get_close_matches(unknown[1], _schema.Layer.DESCRIPTOR.fields_by_name, 1)
        problem = f'a uniform hash layer has no field "{unknown[1]}"'
        problem += f'; did you mean "{nearest[0]}"?' if nearest else ""
    if len(problem) > 300:  # it quotes the line, which may be the whole file
        problem = f"{problem[:100]} ... {problem[-200:]}"
    raise ValueError(f"line {first_line + reached - 1}: {problem}")


def _scan(text: str) -> _Block:
    """The tree of blocks in text whose syntax is right."""
    stack, word, line = [_Block("", 1, 0, len(text))], "", 1
    for token in _TOKEN.finditer(text):
        if token["word"]:
            word = token[0]
        elif token[0] == "\n":
            line += 1
        elif token[0] in "{<":
            block = _Block(word, line, token.end(), len(text))
            stack[-1].children.append(block)
            stack.append(block)
        elif token[0] in "}>" and len(stack) > 1:
            block = stack.pop()
            block.end, word = token.start(), block.name  # the next of a list has the same name
    return stack[0]


def _parse_strictly(text: str, layer: _Block) -> Any:
    body, start = "", layer.start
    for opaque in layer.named("parallel_strategy"):  # its fields vary between LBANN's versions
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
    layer = _scan(text)
    for block in layer.children:
        if block.name in ("layer", "model"):
            raise ValueError(
                f'line {block.line}: expected the fields of one layer, not "{block.name}": pass '
                'what is inside "layer { ... }", or for a whole model, use read_model()'
            )
    return _parse_strictly(text, layer)


def parse_model(source: bytes) -> list[Any]:
    text = _decode(source)
    _schema.layers_of(_parse(_schema.Outline, text, lenient=True))
    ours = []
    for model in _scan(text).named("model"):
        for block in model.children:
            if block.name != "layer" and block.named(_OURS):
                raise ValueError(f'line {block.line}: expected "layer", not "{block.name}"')
            if block.name == "layer" and any(_means_ours(child.name) for child in block.children):
                ours.append(_parse_strictly(text, block))
    return ours
