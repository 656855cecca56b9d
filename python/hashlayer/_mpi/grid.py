"""The ranks of a communicator, arranged in rows and columns."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NoReturn, final

from hashlayer._checks import check_int
from hashlayer._messages import shorten, show
from hashlayer._mpi.groups import Group, resolve
from hashlayer._mpi.summing import add_across

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def _check_height(height: Any, ranks: int) -> int:
    if height is None:
        return next(h for h in range(math.isqrt(ranks), ranks + 1) if ranks % h == 0)
    rows = check_int(height, "height", "an int or None")
    if rows < 1 or ranks % rows:
        divisors = ", ".join(str(h) for h in range(1, ranks + 1) if ranks % h == 0)
        raise ValueError(
            f"height must divide the number of ranks, {ranks}, but is {show(rows)}: "
            f"use one of {divisors}"
        )
    return rows


@final
class Grid:
    """The ranks of `comm` as a grid, in which rank q has row q % height and column q // height.

    `comm` is an mpi4py communicator. None means MPI.COMM_WORLD, or this one process where no MPI
    library loads. "self" means this one process under any launcher, and needs no MPI.

    `height` must divide the number of ranks, p. It defaults to the smallest divisor that is at
    least floor(sqrt(p)), which is 1 on 2 or 3 ranks.

    A model-parallel array deals its samples to the columns and its features to the rows.
    Making a grid is collective.
    """

    __module__ = "hashlayer"
    __slots__ = ("_group", "_height")
    _group: Group
    _height: int

    def __new__(
        cls, comm: Intracomm | Literal["self"] | None = None, height: int | None = None
    ) -> Grid:
        self = super().__new__(cls)
        self._group = resolve(comm, needs_mpi=True)
        with self._group.agreement() as values:
            self._height = _check_height(height, self._group.size)
            values.update(call="Grid", height=self._height)
        return self

    @property
    def comm(self) -> Intracomm | Literal["self"] | None:
        """The communicator, or "self", or None where no MPI library loads."""
        return self._group.comm

    @property
    def height(self) -> int:
        """The number of rows."""
        return self._height

    @property
    def width(self) -> int:
        """The number of columns."""
        return self._group.size // self._height

    @property
    def row(self) -> int:
        """This rank's row."""
        return self._group.rank % self._height

    @property
    def col(self) -> int:
        """This rank's column."""
        return self._group.rank // self._height

    def sum(self, array: Any) -> Any:
        """Returns the sum of every rank's `array`, entry by entry, on every rank. Collective.

        `array` is an array of numbers, or one number, with the same shape and dtype on all ranks.
        It is left as it is, and the result has its kind, dtype and place. The ranks' entries are
        added in rank order, as `a0 + a1 + ...` adds them, so every rank gets the same bits.

        A layer's hooks may call this, provided that they do so on every rank.
        """
        return add_across(self._group, array)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid):
            return NotImplemented
        return (self.comm, self._height) == (other.comm, other._height)

    def __hash__(self) -> int:
        return hash((self._height, self.width))

    def __repr__(self) -> str:
        return f"<Grid height={self.height} width={self.width} row={self.row} col={self.col}>"

    def __copy__(self) -> Grid:
        return self

    def __deepcopy__(self, memo: object) -> Grid:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Grid, and whatever is spread over it, belongs to running ranks and cannot be "
            "pickled: save or gather the data, and make a new Grid where you load it"
        )


def group_of(grid: object) -> Group:
    """The ranks of a grid. Without a grid there is nobody to tell, so this error is local."""
    if not isinstance(grid, Grid):
        raise TypeError(
            f"grid must be a hashlayer.Grid, not {shorten(type(grid).__name__)}: "
            "make one with Grid(comm)"
        )
    return grid._group
