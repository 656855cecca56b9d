"""Hash a .npy file of any size into another, alone or under mpiexec."""

import argparse
import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hashlayer import _io
from hashlayer._checks import LAYOUTS
from hashlayer._cli.stopping import handling_signals, stoppable
from hashlayer._core import Counter, Timer, UniformHash
from hashlayer._distributed import DistArray, Grid, stream
from hashlayer._distributed.blocks import block_limit, c_blocks, rounds
from hashlayer._distributed.placement import Placement
from hashlayer._io import npy
from hashlayer._messages import shorten
from hashlayer._mpi.grid import group_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN.npy", help="a float32 or float64 array")
    parser.add_argument("output", metavar="OUT.npy", help="replaced once all is written")
    parser.add_argument(
        "--layout",
        choices=LAYOUTS,
        type=str.lower,
        help="deal the entries to the ranks in this layout before hashing them; the result is the "
        "same (default: each rank hashes what it reads, which is faster)",
    )
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no tables")


class _Meter:
    """Counts and times each stage. An idle or slow rank shows in the least and the most."""

    def __init__(self, grid: Grid) -> None:
        self.counter, self.timer = Counter(grid.comm), Timer(grid.comm)

    @contextmanager
    def stage(self, name: str, counted: str, amount: int) -> Iterator[None]:
        with self.timer(name, ["min", "max"]):
            yield
        self.counter.add(counted, amount, ["sum", "min", "max"])

    def metered(self, transfer: stream.Transfer, name: str, counted: str) -> stream.Transfer:
        def call(offset: int, buffer: memoryview) -> None:
            with self.stage(name, counted, len(buffer)):
                transfer(offset, buffer)

        return call


class _Job:
    """Hashes entries in the order in which they lie in the file, which the result then shares.

    Each way of doing so yields, as it goes, how many more entries the ranks have finished.
    """

    def __init__(
        self,
        grid: Grid,
        layer: UniformHash,
        header: npy.Header,
        meter: _Meter,
        read: stream.Transfer,
        write: stream.Transfer,
    ) -> None:
        self.grid, self.group, self.layer, self.meter = grid, group_of(grid), layer, meter
        self.shape = header.shape[::-1] if header.fortran_order else header.shape
        self.dtype, self.limit = header.dtype, block_limit(header.dtype.itemsize)
        self.read = meter.metered(read, "read", "bytes read")
        self.write = meter.metered(write, "write", "bytes written")

    def by_blocks(self) -> Iterator[int]:
        """Each rank hashes the blocks that it reads."""
        source, target = (np.empty(self.limit, t) for t in (self.dtype, self.layer.dtype))
        for dealt in rounds(c_blocks((math.prod(self.shape),), self.limit), self.group.size):
            own = dealt[self.group.rank]
            x, y, offset = source[: own.size], target[: own.size], own.first * self.dtype.itemsize
            self.read(offset, x.view(np.uint8).data)
            with self.meter.stage("hash", "entries hashed", x.size):
                self.layer.forward(x, y)
            self.write(offset, y.view(np.uint8).data)
            self.group.agree()  # so that all stop soon if one has failed
            yield sum(block.size for block in dealt)

    def by_slabs(self) -> Iterator[int]:
        """Each slab of the file becomes a DistArray, of which no rank has more than a block."""
        features = math.prod(self.shape[1:])
        height = Placement((1,), self.grid, self.layer.layout).height
        samples = self.limit // max(1, math.ceil(features / height)) * (self.group.size // height)
        for slab in c_blocks(self.shape, samples * features or self.limit * height):
            placement = Placement(slab.box, self.grid, self.layer.layout)
            offset = slab.first * self.dtype.itemsize
            local = stream.read_shard(placement, self.dtype, stream.shifted(self.read, offset))
            with self.meter.stage("hash", "entries hashed", local.size):
                y = self.layer(DistArray._wrap(local, local.dtype, placement))
            stream.write_shard(placement, y.local, stream.shifted(self.write, offset))
            yield slab.size


def _check_input(source: _io.File, header: npy.Header, output: str, warns: bool) -> None:
    name = shorten(source.path)
    if header.dtype.name not in ("float32", "float64"):
        raise TypeError(
            f"{name} must hold float32 or float64, not {header.dtype}: a cast changes the hash, "
            "so convert the file yourself"
        )
    if extra := source.size - header.size - header.data_size:
        found = f"{name} has {extra:,} more bytes after its first array"
        if os.path.exists(output) and os.path.samefile(source.descriptor, output):
            raise ValueError(f"{found}, which replacing it would delete: name another output")
        if warns:
            print(f"hashlayer: warning: {found}, which are not hashed", file=sys.stderr)


def _hash_file(args: argparse.Namespace, grid: Grid, meter: _Meter, unfinished: list[str]) -> None:
    from tqdm import tqdm

    group = group_of(grid)
    with _io.reading(args.input, group) as source:
        header = npy.read_header(source, group)
        _check_input(source, header, args.output, warns=group.rank == 0)
        layer = UniformHash(header.dtype.name, args.layout or LAYOUTS[0], args.device)
        group.agree(layout=args.layout, quiet=args.quiet)
        with _io.replacing(args.output, group) as target:
            assert target.temporary is not None
            unfinished.append(target.temporary)
            start = npy.write_header(target, group, header.shape, layer.dtype, header.fortran_order)
            read = stream.shifted(source.read_into, header.size)
            job = _Job(grid, layer, header, meter, read, stream.shifted(target.write, start))
            hidden = args.quiet or group.rank > 0
            with tqdm(total=header.data_size, unit="B", unit_scale=True, disable=hidden) as bar:
                for entries in job.by_slabs() if args.layout else job.by_blocks():
                    bar.update(entries * header.dtype.itemsize)


def run(args: argparse.Namespace) -> int:
    # Until the ranks have met, a signal just kills: a rank that raised would wait for the rest.
    with handling_signals(signal.SIG_DFL):
        grid = Grid()
        try:
            with stoppable(group_of(grid)) as unfinished:
                meter = _Meter(grid)
                with meter.timer("total", ["min", "max"]):
                    _hash_file(args, grid, meter, unfinished)
                if not args.quiet:
                    meter.counter.aggregate_and_print()
                    meter.timer.aggregate_and_print()
        except Exception:
            if group_of(grid).rank == 0:  # every rank has the same error, and once is enough
                raise
            return 1
    return 0
