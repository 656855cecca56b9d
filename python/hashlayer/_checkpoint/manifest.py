"""The manifest's text, its limits and its shape. A faulty manifest raises ValueError."""

import json
import re
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

MEMBER = "manifest.json"
FORMAT = "hashlayer checkpoint"
VERSION = 1
MAX_BYTES = 2**24
MAX_DEPTH = 32
_TOO_DEEP = f"the manifest is nested deeper than the limit of {MAX_DEPTH} levels"

KINDS = ("layers", "tables", "weights")
DTYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}

Record = dict[str, Any]

_NULL = type(None)
_TOP: dict[str, list[Any]] = {"format": [str], "version": [int], "items": [dict]}
_TOP |= {kind: [list] for kind in KINDS}
_FIELDS: dict[str, dict[str, list[Any]]] = {
    "layers": {"config": [dict], "weights": [list]},
    "tables": {"seed": [int, str], "distribution": [str], "dtype": [str], "device": [str]},
    "weights": {
        "name": [str],
        "array": [str],
        "shape": [list],
        "dtype": [str],
        "layout": [str, _NULL],
        "device": [str],
        "initializer": [dict, _NULL],
        "seed": [int, str],
    },
}


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"the manifest has {size} bytes, over the limit of {MAX_BYTES}: keep large data in "
            "Weights and not in a layer's config, or save to several files"
        )


# Python's json has no limit of its own, and deep nesting overflows a small thread's stack in it.
def _check_value_depth(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _check_value_depth(item, depth + 1)


def _check_text_depth(text: bytes) -> None:
    brackets = re.sub(rb'"[^"]*"?|[^][{}"]+', b"", re.sub(rb"\\.", b"", text))
    if MAX_DEPTH + 1 in accumulate(1 if bracket in b"[{" else -1 for bracket in brackets):
        raise ValueError(_TOO_DEEP)


def encode(contents: Record) -> bytes:
    """`contents` has "items" and each of KINDS."""
    whole = {"format": FORMAT, "version": VERSION, **contents}
    _check_value_depth(whole)
    text = json.dumps(whole, indent=1, allow_nan=False).encode() + b"\n"
    check_size(len(text))
    return text


def _unique_keys(pairs: list[tuple[str, Any]]) -> Record:
    if len(record := dict(pairs)) != len(pairs):
        raise ValueError("an object has a key twice")
    return record


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


def _check_record(record: Any, fields: dict[str, list[Any]], where: str) -> None:
    if not isinstance(record, dict) or record.keys() != fields.keys():
        found = list(record) if isinstance(record, dict) else record
        raise ValueError(f"{where} must have the fields {list(fields)}, not {found!r:.200}")
    for name, types in fields.items():
        if type(record[name]) not in types:
            raise ValueError(
                f"{name} of {where} must be of type {types[0].__name__}, not {record[name]!r:.60}"
            )


def _check_reference(manifest: Record, kind: object, index: object, where: str) -> None:
    if kind not in KINDS or type(index) is not int or not 0 <= index < len(manifest[str(kind)]):
        raise ValueError(f"{where} refers to {kind!s:.20}[{index!r:.20}], which the manifest lacks")


def _check_version(manifest: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"its {MEMBER} is not that of a {FORMAT}")
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"the format version must be a positive integer, not {version!r:.20}")
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, which is newer than {VERSION}, the latest that this "
            "release reads: upgrade hashlayer"
        )


def decode(text: bytes) -> Record:
    """A manifest whose records have the right fields and types, and whose references hold."""
    _check_text_depth(text)
    try:
        manifest = json.loads(
            text.decode(), object_pairs_hook=_unique_keys, parse_constant=_no_constant
        )
    except ValueError as error:
        raise ValueError(f"the manifest is not valid JSON: {error}") from None
    _check_version(manifest)
    _check_record(manifest, _TOP, "the manifest")
    for kind in KINDS:
        for index, record in enumerate(manifest[kind]):
            _check_record(record, _FIELDS[kind], f"{kind}[{index}]")
    for index, layer in enumerate(manifest["layers"]):
        for reference in layer["weights"]:
            _check_reference(manifest, "weights", reference, f"layers[{index}]")
    for key, item in manifest["items"].items():
        if not isinstance(item, list) or len(item) != 2:
            raise ValueError(f"item {key!r:.60} must be a kind and an index, not {item!r:.60}")
        _check_reference(manifest, item[0], item[1], f"item {key!r:.60}")
    return manifest
