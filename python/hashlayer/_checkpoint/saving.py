"""save(): from objects to a manifest and arrays."""

import itertools
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from hashlayer import _io, _mpi, init
from hashlayer._checkpoint import archive, checksum, manifest
from hashlayer._checkpoint.manifest import Record
from hashlayer._checks import device_kind
from hashlayer._core import Layer
from hashlayer._distributed import shards, stream
from hashlayer._io import npy
from hashlayer._layers import registry
from hashlayer._layers.base import checked_weights
from hashlayer._mpi.grid import group_of
from hashlayer._random.table import RandomTable
from hashlayer._random.weights import Weights

# A larger Values initializer is a second copy of an array, which every rank would load whole.
MAX_INITIAL_VALUES = 256

_TYPES: dict[str, type] = {"layers": Layer, "tables": RandomTable, "weights": Weights}


def _group_of(items: object) -> _mpi.Group:
    """The ranks that take part. It forgives bad items, so that their error can reach them all."""
    for item in items.values() if isinstance(items, Mapping) else ():
        for weights in item.weights if isinstance(item, Layer) else [item]:
            if isinstance(weights, Weights) and weights.grid is not None:
                return group_of(weights.grid)
    return _mpi.ALONE


def _kind_of(key: object, item: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a checkpoint's keys must be str, not {type(key).__name__}")
    for kind, cls in _TYPES.items():
        if isinstance(item, cls):
            return kind
    raise TypeError(
        f"item {key!r} must be a Layer, a RandomTable or Weights, not {type(item).__name__}; "
        "put an array in Weights, and give nested items keys such as 'encoder/w'"
    )


def _array_names(wishes: Iterable[str]) -> list[str]:
    """Names that are safe to unzip, and that np.load, which lets ".npy" go unsaid, tells apart."""
    taken, counters, names = {manifest.MEMBER}, dict[str, Any](), []
    for wish in wishes:
        stem = re.sub(r"[^\w./-]|(?<![\w-])[./]|/\Z", "_", wish[:200], flags=re.ASCII) or "_"
        name, numbers = stem, counters.setdefault(stem, itertools.count(2))
        while name in taken or f"{name}.npy" in taken:
            name = f"{stem}~{next(numbers)}"
        taken |= {name, f"{name}.npy"}
        names.append(name)
    return names


def _initializer_record(initializer: init.Initializer | None) -> Record | None:
    large = isinstance(initializer, init.Values) and initializer.values.size > MAX_INITIAL_VALUES
    return None if initializer is None or large else initializer._config()


class _Contents:
    """The distinct objects of a checkpoint, and the manifest's records of them."""

    def __init__(self, items: Mapping[str, Any], group: _mpi.Group) -> None:
        if not isinstance(items, Mapping):
            raise TypeError(
                f"items must be a mapping, as in {{'hash': layer}}, not {type(items).__name__}"
            )
        self.group = group
        self.objects: dict[str, list[Any]] = {kind: [] for kind in manifest.KINDS}
        self.indices: dict[int, int] = {}
        references, first_keys = {}, dict[int, str]()
        for key, item in items.items():
            kind = _kind_of(key, item)
            references[key] = [kind, self._index(kind, item)]
            first_keys.setdefault(id(item), key)
        layers = list(map(self._layer_record, self.objects["layers"]))  # which finds more weights
        self.weights: list[Weights] = self.objects["weights"]
        self.arrays = _array_names(first_keys.get(id(w), w.name) for w in self.weights)
        self.records: Record = {
            "items": references,
            "layers": layers,
            "tables": list(map(self._table_record, self.objects["tables"])),
            "weights": list(map(self._weights_record, self.weights, self.arrays)),
        }

    def _index(self, kind: str, item: object) -> int:
        if id(item) not in self.indices:
            self.indices[id(item)] = len(self.objects[kind])
            self.objects[kind].append(item)
        return self.indices[id(item)]

    def _device(self, device: str) -> str:
        """Each of several ranks has a GPU of its own, so no number is right for them all."""
        return device_kind(device) if self.group.size > 1 else device

    def _layer_record(self, layer: Layer) -> Record:
        return {
            "config": registry.with_device(layer.to_config(), self._device(layer.device)),
            "weights": [self._index("weights", w) for w in checked_weights(layer.weights)],
        }

    def _table_record(self, table: RandomTable) -> Record:
        return table._config() | {"device": self._device(table.device)}

    def _weights_record(self, weights: Weights, array: str) -> Record:
        if weights.grid is not None and weights.grid.comm != self.group.comm:
            raise ValueError(
                f"weights {weights.name!r} are on another communicator than the first weights "
                "that have a grid: save each communicator's weights to a file of its own"
            )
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

    def describe(self) -> dict[str, object]:
        """What the ranks must agree on, record by record so that an error can show which."""
        values = {"the items": self.records["items"]}
        for kind in manifest.KINDS:
            values |= {f"{kind}[{i}]": record for i, record in enumerate(self.records[kind])}
        return values | {"heights": [w._placement.height for w in self.weights]}


def _write_array(
    file: _io.File, group: _mpi.Group, weights: Weights, name: str, at: int
) -> archive.Member:
    """Collective. Weights that have no grid are taken for replicas, and rank 0 writes them."""
    placement, header = weights._placement, npy.encode_header(weights.shape, weights.dtype)
    member = archive.place(f"{name}.npy", len(header) + placement.size * weights.dtype.itemsize, at)
    summing = checksum.Summing(file, member)
    write = stream.shifted(summing.write, len(header))
    with group.agreement():
        local = shards.to_host(weights._local)
        if group.rank == 0:
            summing.add(header)
            if weights.grid is None:
                stream.write_shard(placement, local, write)
    if weights.grid is not None:
        stream.write_shard(placement, local, write)
    member = member._replace(crc=summing.total(group))
    with group.agreement():
        if group.rank == 0:
            file.write(member.header, archive.local_header(member) + header)
    return member


def save(path: _io.Path, items: Mapping[str, Layer | RandomTable | Weights]) -> None:
    """Writes layers, tables and weights to an .npz file, from which load() makes them again.

    A layer's weights go with it, and what is shared is written once. The file replaces `path`
    atomically and durably: whatever happens, `path` is either the old file or all of the new one.

    If any weights are on a grid, the call is collective. Every rank then passes the same items,
    and none needs room for a whole sharded array.
    """
    group = _group_of(items)
    with group.agreement() as values:
        contents = _Contents(items, group)
        text = manifest.encode(contents.records)
        values.update({"call": "save"} | contents.describe())
    first = archive.place(manifest.MEMBER, len(text), 0)._replace(crc=zlib.crc32(text))
    members = [first]
    with _io.replacing(path, group) as file:
        for weights, name in zip(contents.weights, contents.arrays, strict=True):
            members.append(_write_array(file, group, weights, name, members[-1].end))
        with group.agreement():
            if group.rank == 0:
                file.write(0, archive.local_header(first) + text)
                file.write(members[-1].end, archive.directory(members))
