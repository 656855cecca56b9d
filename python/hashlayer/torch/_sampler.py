"""BatchSampler: each step's samples, from the step's number alone."""

from collections.abc import Iterator
from typing import SupportsIndex

from torch.utils.data import Sampler

from hashlayer._checks import check_int, check_positive, check_seed
from hashlayer._messages import show
from hashlayer._random.permutation import Permutation, check_count


def _check_range(value: object, role: str, most: int, named: str) -> int:
    if not 0 <= (number := check_int(value, role)) <= most:
        raise ValueError(f"{role} must be from 0 to {named}, not {show(number)}")
    return number


class BatchSampler(Sampler[list[int]]):
    """Gives this rank's samples, as a list of ints, for each step from `start` to `steps - 1`.

    Each epoch shuffles the samples 0 to `n - 1` anew, cuts them into batches of `global_batch`,
    and drops the rest. The ranks 0 to `world_size - 1` take equal runs of each batch in order, so
    a step's batch depends on `seed`, a str or an int, and not on the number of ranks.

    The sampler has no state. To resume, on any number of ranks, pass the next step as `start`. It
    can be a DataLoader's `batch_sampler`.
    """

    __module__ = "hashlayer.torch"

    def __init__(
        self,
        n: SupportsIndex,
        global_batch: SupportsIndex,
        steps: SupportsIndex,
        *,
        seed: SupportsIndex | str = 0,
        rank: SupportsIndex = 0,
        world_size: SupportsIndex = 1,
        start: SupportsIndex = 0,
    ) -> None:
        self._n, self._seed = check_count(n), check_seed(seed)
        self._batch = check_positive(global_batch, "global_batch")
        ranks = check_positive(world_size, "world_size")
        if self._batch > self._n:
            raise ValueError(f"global_batch must be at most n, {self._n}, not {self._batch}")
        if self._batch % ranks:
            raise ValueError(
                f"{ranks} ranks cannot share a global_batch of {self._batch} equally: "
                "make it a multiple of world_size"
            )
        self._share = self._batch // ranks
        self._rank = _check_range(rank, "rank", ranks - 1, f"world_size - 1, which is {ranks - 1}")
        end = _check_range(steps, "steps", 2**63 - 1, "2**63 - 1")
        self._steps = range(_check_range(start, "start", end, f"steps, which is {end}"), end)

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[list[int]]:
        for step in self._steps:
            epoch, place = divmod(step, self._n // self._batch)
            first = place * self._batch + self._rank * self._share
            yield Permutation(self._n, f"{self._seed}:{epoch}")[
                first : first + self._share
            ].tolist()
