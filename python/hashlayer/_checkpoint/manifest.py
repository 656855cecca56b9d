"""The manifest's text, its limits and its shape. A faulty manifest raises ValueError."""

import json
from itertools import chain
from typing import Any

import numpy as np

from hashlayer._io import parse_json
from hashlayer._messages import shorten, show

MEMBER = "manifest.json"
FORMAT = "hashlayer checkpoint"
VERSION = 2  # the latest. A file gets the lowest version that can hold its contents.
MAX_BYTES = 2**24
MAX_DEPTH = 32
_TOO_DEEP = f"the manifest is nested deeper than the limit of {MAX_DEPTH} levels"

KINDS = ("layers", "tables", "weights", "values")
DTYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}

# No object of each kind takes fewer bytes of the manifest, however short its names.
_LEAST_BYTES = {"layers": 210, "tables": 120, "weights": 150, "values": 30}

_INITIALIZERS_OF_VERSION_1 = {"Constant", "Uniform", "Normal", "Values", "NumpyFile"} | {
    rule + distribution
    for rule in ("Glorot", "He", "LeCun")
    for distribution in ("Uniform", "Normal")
}

Record = dict[str, Any]

_NULL = type(None)
_TOP: dict[str, list[Any]] = {"format": [str], "version": [int], "items": [dict]}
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
            f"the manifest takes {size} bytes or more, over the limit of {MAX_BYTES}: keep large "
            "data in Weights and not in a value or a layer's config, or save to several files"
        )


def check_count(kind: str, count: int) -> None:
    """Refuses more objects than can fit, before any of them has been described."""
    check_size(count * _LEAST_BYTES[kind])


class Gauge:
    """Checks the limits record by record, so that a refusal need not wait for the whole text.

    Python's json has no limits of its own, and deep nesting overflows a small thread's stack in it.
    """

    def __init__(self) -> None:
        self.size = 0  # never more than the text will take

    def add(self, value: object, depth: int = 3) -> None:
        """`depth` is that of the value in the manifest, and so the indentation of its items."""
        if isinstance(value, str):
            self.size += len(value)
        elif isinstance(value, dict | list | tuple):
            if depth > MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
            self.size += len(value) * (depth + 2)
            check_size(self.size)
            for item in chain(value, value.values()) if isinstance(value, dict) else value:
                self.add(item, depth + 1)


def _needs_version_2(contents: Record) -> bool:
    initializers = filter(None, (record["initializer"] for record in contents["weights"]))
    types = {initializer["type"] for initializer in initializers}
    return bool(contents["values"] or types - _INITIALIZERS_OF_VERSION_1)


def encode(contents: Record) -> bytes:
    """`contents` has "items" and each of KINDS, whose records have passed a Gauge."""
    whole = {"format": FORMAT, "version": 2, **contents}
    if not _needs_version_2(contents):
        whole["version"] = 1
        del whole["values"]
    text = json.dumps(whole, indent=1, allow_nan=False).encode() + b"\n"
    check_size(len(text))
    return text


def _check_record(record: Any, fields: dict[str, list[Any]], where: str) -> None:
    if not isinstance(record, dict) or record.keys() != fields.keys():
        found = list(record) if isinstance(record, dict) else record
        raise ValueError(f"{where} must have the fields {list(fields)}, not {show(found)}")
    for name, types in fields.items():
        if type(record[name]) not in types:
            raise ValueError(
                f"{name} of {where} must be of type {types[0].__name__}, not {show(record[name])}"
            )


def _check_reference(manifest: Record, kind: object, index: object, where: str) -> None:
    if kind not in KINDS or type(index) is not int or not 0 <= index < len(manifest[str(kind)]):
        raise ValueError(
            f"{where} refers to {shorten(kind, 20)}[{show(index)}], which the manifest lacks"
        )


def _check_version(manifest: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"its {MEMBER} is not that of a {FORMAT}")
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"the format version must be a positive integer, not {show(version)}")
    if version > VERSION:
        raise ValueError(
            f"it has format version {show(version)}, which is newer than {VERSION}, the latest "
            "that this release reads: upgrade hashlayer"
        )


def decode(text: bytes) -> Record:
    """A manifest whose records have the right fields and types, and whose references hold."""
    try:
        manifest = parse_json(text.decode(), "the manifest", MAX_DEPTH)
    except UnicodeDecodeError as error:
        raise ValueError(f"the manifest is not valid JSON: {error}") from None
    _check_version(manifest)
    lists = _FIELDS if manifest["version"] == 1 else KINDS
    _check_record(manifest, _TOP | {kind: [list] for kind in lists}, "the manifest")
    manifest.setdefault("values", [])
    for kind, fields in _FIELDS.items():
        for index, record in enumerate(manifest[kind]):
            _check_record(record, fields, f"{kind}[{index}]")
    for index, layer in enumerate(manifest["layers"]):
        for reference in layer["weights"]:
            _check_reference(manifest, "weights", reference, f"layers[{index}]")
    for key, item in manifest["items"].items():
        if not isinstance(item, list) or len(item) != 2:
            raise ValueError(f"item {show(key)} must be a kind and an index, not {show(item)}")
        _check_reference(manifest, item[0], item[1], f"item {show(key)}")
    return manifest
