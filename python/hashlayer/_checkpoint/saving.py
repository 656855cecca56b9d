"""save(): writing a manifest and its arrays, from one rank or many."""

import warnings
import zlib
from array import array
from collections.abc import Iterator, Mapping

from hashlayer import _io, _mpi
from hashlayer._checkpoint import archive, checksum, manifest
from hashlayer._checkpoint.contents import Contents
from hashlayer._core import Layer
from hashlayer._distributed import shards, stream
from hashlayer._io import npy
from hashlayer._messages import show
from hashlayer._mpi.grid import group_of
from hashlayer._random.weights import Weights


def _weights_on_grids(items: object) -> Iterator[Weights]:
    """Passes over bad items, so that their error can reach every rank."""
    for item in items.values() if isinstance(items, Mapping) else ():
        for weights in item.weights if isinstance(item, Layer) else [item]:
            if isinstance(weights, Weights) and weights.grid is not None:
                yield weights


def _group_of(items: object) -> _mpi.Group:
    """The ranks that take part.

    Given two communicators, the ranks might each wait on another, so each refuses by itself.
    """
    spread = _weights_on_grids(items)
    if (first := next(spread, None)) is None:
        return _mpi.ALONE
    group = group_of(first.grid)
    for weights in spread:
        if group_of(weights.grid).comm != group.comm:
            raise ValueError(
                f"weights {show(weights.name)} are on another communicator than "
                f"{show(first.name)}: save each communicator's weights to a file of its own"
            )
    return group


def _write_array(
    file: _io.File, group: _mpi.Group, weights: Weights, name: str, at: int
) -> tuple[archive.Member, bool]:
    """Returns the member, and whether this rank has a replica that differs from it. Collective.

    Weights that have no grid are taken for replicas, and rank 0 writes them.
    """
    placement, header = weights._placement, npy.encode_header(weights.shape, weights.dtype)
    member = archive.place(f"{name}.npy", len(header) + placement.size * weights.dtype.itemsize, at)
    summing = checksum.Summing(file, member)
    write = stream.shifted(summing.write, len(header))
    local = shards.to_host(weights._local)
    own_crc = None
    if group.rank == 0:
        summing.add(header)
    elif placement.layout is None:
        own_crc = zlib.crc32(local.data, zlib.crc32(header))
    if group.rank == 0 or weights.grid is not None:
        stream.write_shard(placement, local, write)
    member = member._replace(crc=summing.total(group))
    if group.rank == 0:
        file.write(member.header, archive.local_header(member) + header)
    return member, own_crc not in (None, member.crc)


def _describe_drift(group: _mpi.Group, weights: list[Weights], differs: list[bool]) -> str | None:
    """A warning, the same on every rank, if any rank has a replica that differs. Collective."""
    ranks = array("q", (group.rank * flag for flag in differs))  # rank 0's never differs
    group.maximize(ranks)
    drifted = [(each.name, rank) for each, rank in zip(weights, ranks, strict=True) if rank]
    if not drifted:
        return None
    (name, rank), *others = drifted
    more = f", and so do those of {len(others)} more" if others else ""
    return (
        f"the replicas of weights {show(name)} differ between rank 0 and rank {rank}{more}. Only "
        "rank 0's were saved: add up each update with grid.sum() so that every rank applies the "
        "same one, or give the weights a layout if each rank holds a part"
    )


def save(path: _io.Path, items: Mapping[str, object]) -> None:
    """Writes a checkpoint, an .npz file from which load() makes `items` again.

    `items` maps strings to layers, tables, weights and plain JSON values, such as a step number. A
    layer's weights go with it, and what is shared is written once. The file replaces `path`
    atomically and durably: whatever happens, `path` is either the old file or all of the new one.

    If any weights are on a grid, the call is collective. Every rank then passes the same items,
    and none needs room for a whole sharded array. Of replicas, rank 0's is saved, with a
    RuntimeWarning if another rank's differs.

    Of a layer's attributes, only its config and its `weights` are saved. A RuntimeWarning names a
    constructor's argument or weights that are seen to be left out.
    """
    group = _group_of(items)
    with group.agreement():
        contents = Contents(items, group.size)
        text = manifest.encode(contents.records)
        group.agree(call="save", **contents.describe())
        first = archive.place(manifest.MEMBER, len(text), 0)._replace(crc=zlib.crc32(text))
        members, differs = [first], []
        with _io.replacing(path, group) as file:
            for weights, name in zip(contents.weights, contents.arrays, strict=True):
                member, mine_differs = _write_array(file, group, weights, name, members[-1].end)
                members.append(member)
                differs.append(mine_differs)
            if group.rank == 0:
                file.write(0, archive.local_header(first) + text)
                file.write(members[-1].end, archive.directory(members))
        drift = _describe_drift(group, contents.weights, differs)
        loss = next(contents.left_out(), None)
    # The warnings come last, so that the file is safe even where warnings are errors.
    for warning in filter(None, (drift, loss)):
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
