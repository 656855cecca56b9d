"""The manifest's text, its limits and its shape. What is wrong with one raises ValueError."""

import json
import re
from typing import Any, NoReturn

import numpy as np

MEMBER = "manifest.json"
FORMAT = "hashlayer checkpoint"
VERSION = 1
MAX_BYTES = 2**24
MAX_DEPTH = 32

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


def _check_depth(text: bytes) -> None:
    """It counts brackets outside strings, so that the parser never meets deep nesting."""
    codes = np.frombuffer(re.sub(rb"\\.", b"", text), np.uint8)
    codes = codes[~np.logical_xor.accumulate(codes == ord('"'))]
    steps = np.zeros(256, np.int8)
    steps[list(b"[{")], steps[list(b"]}")] = 1, -1
    # Depth moves by one at a time, so it passes the limit before an int8 could wrap upwards.
    if np.cumsum(steps[codes], dtype=np.int8).max(initial=0) > MAX_DEPTH:
        raise ValueError(f"the manifest is nested deeper than the limit of {MAX_DEPTH} levels")


def encode(contents: Record) -> bytes:
    """`contents` has "items" and each of KINDS."""
    whole = {"format": FORMAT, "version": VERSION, **contents}
    text = json.dumps(whole, indent=1, allow_nan=False).encode() + b"\n"
    check_size(len(text))
    _check_depth(text)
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
    _check_depth(text)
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
