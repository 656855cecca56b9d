"""From the items of a save to the manifest's records. Nothing here sends a message."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hashlayer import init
from hashlayer._checkpoint import losses, manifest
from hashlayer._checkpoint.manifest import Record
from hashlayer._checks import check_json, device_kind
from hashlayer._core import Layer
from hashlayer._layers import registry
from hashlayer._layers.base import checked_weights
from hashlayer._messages import show
from hashlayer._random.table import RandomTable
from hashlayer._random.weights import Weights

# A larger Values initializer is a second copy of an array, which every rank would load whole.
MAX_INITIAL_VALUES = 256

_TYPES: dict[str, type] = {"layers": Layer, "tables": RandomTable, "weights": Weights}
_UNSAFE_IN_A_PATH = re.compile(r"[^\w./-]|(?<![\w-])[./]|/\Z", re.ASCII)


def _kind_of(key: object, item: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a checkpoint's keys must be str, not {type(key).__name__}")
    for kind, cls in _TYPES.items():
        if isinstance(item, cls):
            return kind
    return "values"


def _plain_value(key: str, value: object) -> Any:
    try:
        return check_json(value, f"item {show(key)}")
    except TypeError as error:
        raise TypeError(
            f"an item must be a Layer, a RandomTable, Weights or a plain value: {error}, and give "
            "nested items keys of their own, such as 'encoder/w'"
        ) from None


def _array_names(arrays: list[Weights], keyed: dict[str, Weights]) -> list[str]:
    """Names that are safe to unzip, and under which np.load never finds the wrong array.

    A user will ask np.load for a key, or for the name of weights that have none, so no other array
    may answer to those. An array answers to its name both with and without ".npy".
    """
    first_keys = {id(weights): key for key, weights in reversed(keyed.items())}
    owners = {w.name: w for w in reversed(arrays) if id(w) not in first_keys} | keyed
    taken, counters, names = {manifest.MEMBER}, dict[str, Iterator[int]](), []
    for weights in arrays:
        stem = _UNSAFE_IN_A_PATH.sub("_", first_keys.get(id(weights), weights.name)[:200]) or "_"
        name, numbers = stem, counters.setdefault(stem, itertools.count(2))
        while any(
            spelling in taken or owners.get(spelling, weights) is not weights
            for spelling in (name, f"{name}.npy")
        ):
            name = f"{stem}~{next(numbers)}"
        taken |= {name, f"{name}.npy"}
        names.append(name)
    return names


def _initializer_record(initializer: init.Initializer | None) -> Record | None:
    large = isinstance(initializer, init.Values) and initializer.values.size > MAX_INITIAL_VALUES
    return None if initializer is None or large else initializer._config()


class Contents:
    """The distinct objects of a checkpoint that `ranks` ranks save, and the records of them."""

    def __init__(self, items: Mapping[str, Any], ranks: int) -> None:
        if not isinstance(items, Mapping):
            raise TypeError(
                f"items must be a mapping, as in {{'hash': layer}}, not {type(items).__name__}"
            )
        self.ranks, self.gauge = ranks, manifest.Gauge()
        self.objects: dict[str, list[Any]] = {kind: [] for kind in manifest.KINDS}
        self.indices: dict[int, int] = {}
        references, keyed = {}, {}
        for key, item in items.items():
            kind = _kind_of(key, item)
            index = self._add_value(key, item) if kind == "values" else self._index(kind, item)
            references[key] = [kind, index]
            self.gauge.add({key: references[key]}, depth=2)
            if kind == "weights":
                keyed[key] = item
        layers = self._gauged(map(self._layer_record, self.objects["layers"]))  # finds more weights
        self.weights: list[Weights] = self.objects["weights"]
        self.arrays = _array_names(self.weights, keyed)
        self.records: Record = {
            "items": references,
            "layers": layers,
            "tables": self._gauged(map(self._table_record, self.objects["tables"])),
            "weights": self._gauged(map(self._weights_record, self.weights, self.arrays)),
            "values": self.objects["values"],
        }

    def _append(self, kind: str, item: object) -> int:
        self.objects[kind].append(item)
        manifest.check_count(kind, len(self.objects[kind]))
        return len(self.objects[kind]) - 1

    def _index(self, kind: str, item: object) -> int:
        if id(item) not in self.indices:
            self.indices[id(item)] = self._append(kind, item)
        return self.indices[id(item)]

    def _add_value(self, key: str, value: object) -> int:
        """Values are never shared, since it is by chance that two equal ones are one object."""
        self.gauge.add(value)  # before the copy, which has no limits
        return self._append("values", _plain_value(key, value))

    def _gauged(self, records: Iterator[Record]) -> list[Record]:
        passed = []
        for record in records:
            self.gauge.add(record)
            passed.append(record)
        return passed

    def _device(self, device: str) -> str:
        """Each of several ranks has a GPU of its own, so no number is right for them all."""
        return device_kind(device) if self.ranks > 1 else device

    def _layer_record(self, layer: Layer) -> Record:
        return {
            "config": registry.with_device(layer.to_config(), self._device(layer.device)),
            "weights": [self._index("weights", w) for w in checked_weights(layer.weights)],
        }

    def _table_record(self, table: RandomTable) -> Record:
        return table._config() | {"device": self._device(table.device)}

    def _weights_record(self, weights: Weights, array: str) -> Record:
        return {
            "name": weights.name,
            "array": array,
            "shape": list(weights.shape),
            "dtype": weights.dtype.name,
            "layout": weights.layout,
            "device": self._device(weights.device),
            "initializer": _initializer_record(weights.initializer),
            "seed": weights.seed,
        }

    def left_out(self) -> Iterator[str]:
        """A warning for each thing that a layer holds and the records do not."""
        for layer, record in zip(self.objects["layers"], self.records["layers"], strict=True):
            yield from losses.left_out(layer, record["config"], self.indices)

    def describe(self) -> dict[str, object]:
        """What the ranks must agree on, record by record so that an error can show which."""
        described = {"the items": self.records["items"]}
        for kind in _TYPES:
            described |= {f"{kind}[{i}]": record for i, record in enumerate(self.records[kind])}
        for key, (kind, i) in self.records["items"].items():
            if kind == "values":
                described[f"values[{i}] ({show(key)})"] = self.records[kind][i]
        return described | {"heights": [w._placement.height for w in self.weights]}
