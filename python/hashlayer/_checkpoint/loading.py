"""load(): everything that can be checked is checked, and only then are the arrays read."""

import math
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from hashlayer import _arrays, _core, _io, _mpi, init
from hashlayer._checkpoint import archive, checksum, losses, manifest
from hashlayer._checkpoint.manifest import Record
from hashlayer._checks import (
    LAYOUTS,
    check_choice,
    check_dims,
    check_name,
    check_seed,
    check_shape,
    device_kind,
    gpu_ordinal,
)
from hashlayer._distributed import Grid, stream
from hashlayer._distributed.placement import Placement
from hashlayer._io import npy
from hashlayer._layers import registry
from hashlayer._messages import shorten, show
from hashlayer._mpi.grid import group_of
from hashlayer._random.table import RandomTable
from hashlayer._random.weights import Weights


class CheckpointError(ValueError):
    """A file is not a checkpoint, is damaged, is too new, or names a layer that is unknown."""

    __module__ = "hashlayer"


@contextmanager
def _blaming(file: _io.File, where: str = "") -> Iterator[None]:
    """Turns nearly any error into a CheckpointError, since the file's values reach users' code."""
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:
        plain = isinstance(error, TypeError | ValueError | OverflowError)
        problem = f"{where}{': ' * bool(where)}{shorten(error, 600) if plain else show(error)}"
        raise CheckpointError(f"cannot load {shorten(file.path)}: {problem}") from error


class _Array(NamedTuple):
    """A member that agrees with its record of weights."""

    member: archive.Member
    header: npy.Header
    start: bytes  # the header as it is in the file


def _check_sum(member: archive.Member, crc: int) -> None:
    if crc != member.crc:
        raise ValueError(
            f"{show(member.name)} is damaged: its checksum is {crc:08x} and not {member.crc:08x}; "
            "copy or save the file again"
        )


def _read_manifest(file: _io.File, member: archive.Member | None) -> Record:
    if member is None:
        raise ValueError(f"it has no {manifest.MEMBER}; for an .npz of plain arrays, use np.load()")
    manifest.check_size(member.size)
    text = archive.read(file, member.start, member.size)
    _check_sum(member, zlib.crc32(text))
    return manifest.decode(text)


def _find_array(file: _io.File, member: archive.Member | None, record: Record) -> _Array:
    if member is None:
        raise ValueError(f"the file has no array {show(record['array'])} for them alone")
    start = archive.read(file, member.start, min(member.size, npy.MAX_HEADER_BYTES))
    header = npy.parse_header(start, show(member.name))
    shape, dtype = check_shape(record["shape"]), manifest.DTYPES.get(record["dtype"])
    if dtype is None or (header.shape, header.dtype) != (shape, dtype):
        raise ValueError(
            f"the manifest says {shorten(record['dtype'], 20)} of shape {show(shape)}, but "
            f"{show(member.name)} says {header.dtype} of shape {show(header.shape)}; both must be "
            "float32, or both float64"
        )
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ValueError(f"no array can have shape {show(shape)}")
    if header.fortran_order:
        raise ValueError(f"{show(member.name)} must be in C order, not Fortran's")
    if header.size + header.data_size != member.size:
        raise ValueError(
            f"{show(member.name)} has {member.size - header.size} bytes of entries, but "
            f"{header.dtype} of shape {shape} takes {header.data_size}"
        )
    return _Array(member, header, start[: header.size])


def _survey(file: _io.File) -> tuple[Record, list[_Array]]:
    """The manifest, and the array of each of its weights. One rank does this for all."""
    with _blaming(file):
        members = archive.read_members(file)
        contents = _read_manifest(file, members.pop(manifest.MEMBER, None))
    arrays = []
    for record in contents["weights"]:
        with _blaming(file, f"weights {show(record['name'])}"):
            arrays.append(_find_array(file, members.pop(f"{record['array']}.npy", None), record))
    if members:
        with _blaming(file):
            raise ValueError(
                f"it holds {show(next(iter(members)))}, which its manifest does not list"
            )
    return contents, arrays


def _usable(device: str) -> str:
    """Where weights for `device` go. Raises DeviceError if they cannot."""
    if (place := _core.choose_device(device)) != "cpu":
        _core.gpu_prepare(gpu_ordinal(place))
    return place


class _Target(NamedTuple):
    """Where the caller wants things."""

    grid: Grid | None
    layout: str | None
    device: str | None

    def placement(self, shape: tuple[int, ...], saved: str | None) -> Placement:
        if saved not in (None, *LAYOUTS):
            raise ValueError(f"layout must be null or one of {LAYOUTS}, not {show(saved)}")
        layout = saved if self.layout == "saved" else self.layout
        return Placement(shape, self.grid, layout if shape and self.grid else None)

    def place(self, saved: str) -> str:
        """The caller's device must exist. For a saved one, the nearest thing to it will do."""
        saved = _core.device_name(saved)
        if self.device is not None:
            return _usable(self.device)
        kind = device_kind(saved)
        shared = self.grid is not None and group_of(self.grid).size > 1
        for device in [kind] if shared else [saved, kind]:  # ranks must not all take one GPU
            with suppress(_core.DeviceError):
                return _usable(device)
        return "cpu"


def _check_target(grid: Grid | None, layout: object, device: object) -> _Target:
    if layout is not None:
        layout = check_choice(layout, "layout", (*LAYOUTS, "saved"))
        if grid is None and layout != "saved":
            raise ValueError("a layout needs a grid to shard over: pass grid=Grid() as well")
    return _Target(grid, layout, None if device is None else _core.device_name(device))


class _Plan(NamedTuple):
    """Weights that lack only their values."""

    name: str
    placement: Placement
    place: str
    initializer: init.Initializer | None
    seed: int | str


def _plan_weights(record: Record, target: _Target) -> _Plan:
    config = record["initializer"]
    return _Plan(
        check_name(record["name"]),
        target.placement(check_shape(record["shape"]), record["layout"]),
        target.place(record["device"]),
        None if config is None else init.Initializer._from_config(config),
        check_seed(record["seed"]),
    )


def _make_table(record: Record, target: _Target) -> RandomTable:
    return RandomTable._from_config(record | {"device": target.device or record["device"]})


def _make_layer(record: Record, target: _Target) -> _core.Layer:
    """The layer is set up later, since its output's dims may depend on its weights."""
    config = record["config"]
    if missing := registry.COMMON_KEYS - config.keys():
        raise ValueError(f"its config lacks {sorted(missing)}")
    if config["input_dims"] is not None:
        check_dims(config["input_dims"])
    if target.device is not None:
        config = registry.with_device(config, target.device)
    return registry.create_layer(**config | {"input_dims": None})


def _make_each(file: _io.File, contents: Record, target: _Target) -> dict[str, list[Any]]:
    makers = {"layers": _make_layer, "tables": _make_table, "weights": _plan_weights}
    made: dict[str, list[Any]] = {kind: [] for kind in makers} | {"values": contents["values"]}
    for kind, make in makers.items():
        for index, record in enumerate(contents[kind]):
            with _blaming(file, f"{kind}[{index}]"):
                made[kind].append(make(record, target))
    pairs = zip(contents["weights"], made["weights"], strict=True)
    moved = [
        plan.name for record, plan in pairs if record["device"] != "cpu" and plan.place == "cpu"
    ]
    if moved and target.device is None:
        warnings.warn(
            f"weights {show(moved[0])} were saved on a GPU, but none can be used here, so they go "
            "to the host; pass device='cpu' to say so, which moves layers and tables too",
            RuntimeWarning,
            stacklevel=3,
        )
    return made


def _read_weights(file: _io.File, array: _Array, plan: _Plan) -> Weights:
    """Reads this rank's shard, and checks the whole array's CRC. Collective."""
    group, summing = plan.placement.group, checksum.Summing(file, array.member)
    if group.rank == 0:
        summing.add(array.start)

    def read(offset: int, buffer: memoryview) -> None:
        with _blaming(file):  # the file may have shrunk
            summing.read(array.header.size + offset, buffer)

    shard = stream.read_shard(plan.placement, array.header.dtype, read)
    crc = summing.total(group)
    with group.agreement():
        with _blaming(file):
            _check_sum(array.member, crc)
        local = shard if plan.place == "cpu" else _arrays.to_device(shard, plan.place)
    return Weights._wrap(plan.name, local, plan.placement, plan.initializer, plan.seed)


def _finish_layer(file: _io.File, layer: _core.Layer, weights: list[Weights], dims: Any) -> None:
    """Gives a new layer its saved weights, and sets it up if it has `dims`."""
    with _blaming(file, f"layer {show(layer.name)}"):
        fresh, layer.weights = layer.weights, weights
        if dims is not None:
            layer.setup(dims)
    if warning := next(losses.unused(layer, fresh, weights), None):
        warnings.warn(warning, RuntimeWarning, stacklevel=3)


def load(
    path: _io.Path,
    *,
    grid: Grid | None = None,
    layout: str | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Reads the checkpoint at `path`, and returns a dict of the items that save() was given.

    The number of ranks that wrote it does not matter. Without a `grid`, this process gets whole
    weights. With one, the call is collective, and the weights are replicated, or sharded by
    `layout`: "data_parallel", "model_parallel", or "saved" for the layout that each had. Layers
    keep their own layouts.

    `device` replaces every saved device. Without it, a GPU layer or table needs no GPU until it is
    used, and GPU weights go to the host, with a warning, where there is no GPU.

    Nothing in the file is unpickled or imported. A bad file raises CheckpointError on every rank.
    """
    group = _mpi.ALONE if grid is None else group_of(grid)
    with group.agreement() as values:
        target = _check_target(grid, layout, device)
        values.update(call="load", layout=target.layout, height=grid and grid.height)
        with _io.reading(path, group) as file:
            survey: Any = _survey(file) if group.rank == 0 else None
            contents, arrays = group.share(survey)
            made = _make_each(file, contents, target)
            plans = zip(arrays, made["weights"], strict=True)
            made["weights"] = [_read_weights(file, array, plan) for array, plan in plans]
        for layer, record in zip(made["layers"], contents["layers"], strict=True):
            weights = [made["weights"][index] for index in record["weights"]]
            _finish_layer(file, layer, weights, record["config"]["input_dims"])
        return {key: made[kind][index] for key, (kind, index) in contents["items"].items()}
