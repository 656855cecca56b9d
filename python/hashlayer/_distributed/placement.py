"""Which rank holds which entries of an array. Nothing here sends a message."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from hashlayer import _core, _mpi
from hashlayer._mpi.grid import Grid, group_of

# Some samples by some features of an array. See csrc/layout/patch.h.
Patch = tuple[range, range]
NOTHING: Patch = (range(0), range(0))


def count(patch: Patch) -> int:
    return len(patch[0]) * len(patch[1])


def slices(patch: Patch) -> tuple[slice, slice]:
    samples, features = (slice(r.start, r.stop, r.step) for r in patch)
    return samples, features


def tiles(patch: Patch, limit: int) -> Iterator[Patch]:
    """Cuts a patch, in C order, into bands of rows or parts of one, of at most `limit` entries."""
    rows, columns = patch
    if rows and columns:
        height = max(1, limit // len(columns))
        for top in range(0, len(rows), height):
            for left in range(0, len(columns), limit):
                yield rows[top : top + height], columns[left : left + limit]


@dataclass(frozen=True)
class Placement:
    """An array of the global `shape` on the ranks of `grid`, or on this process if that is None.

    With no `layout`, every rank holds all of it. Pass values that `check_shape` and `check_layout`
    have returned.
    """

    shape: tuple[int, ...]
    grid: Grid | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        if self.layout is not None and not self.shape:
            raise ValueError("a 0-d array has no samples to distribute: reshape it to (1,)")

    @property
    def group(self) -> _mpi.Group:
        return _mpi.ALONE if self.grid is None else group_of(self.grid)

    @property
    def height(self) -> int:
        """Among how many ranks a sample's features are dealt."""
        return self.grid.height if self.grid and self.layout == "model_parallel" else 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def whole(self) -> Patch:
        return range(math.prod(self.shape[:1])), range(math.prod(self.shape[1:]))

    def _patches_of(self, ranks: Sequence[int]) -> list[Patch]:
        if self.layout is None:
            return [self.whole] * len(ranks)
        samples, features = map(len, self.whole)
        size, height = self.group.size, self.height
        return [_core.shard_patch(samples, features, size, height, rank) for rank in ranks]

    @property
    def patch(self) -> Patch:
        """What this rank holds."""
        return self._patches_of([self.group.rank])[0]

    @property
    def patches(self) -> list[Patch]:
        """What each rank holds."""
        return self._patches_of(range(self.group.size))

    def in_blocks(self, lengths: Iterable[int]) -> list[Patch]:
        """What each rank holds if they have runs of samples of these lengths, in rank order."""
        bounds, features = accumulate(lengths, initial=0), self.whole[1]
        return [(range(start, stop), features) for start, stop in pairwise(bounds)]

    def on_root(self, root: int | None) -> list[Patch]:
        """What each rank holds once the array is gathered on `root`, or on all if that is None."""
        whole = self.whole
        return [whole if root in (None, rank) else NOTHING for rank in range(self.group.size)]

    @property
    def index(self) -> tuple[slice, slice]:
        """This rank's slices of the samples and of the flattened features. Both have a stop."""
        return slices(self.patch)

    @property
    def local_shape(self) -> tuple[int, ...]:
        if self.layout is None:
            return self.shape
        samples, features = map(len, self.patch)
        dims = (features,) if self.layout == "model_parallel" else self.shape[1:]
        return (samples, *dims)

    def describe(self) -> dict[str, object]:
        """What the ranks must agree on."""
        return {"shape": self.shape, "layout": self.layout, "height": self.height}
