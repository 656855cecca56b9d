"""The buckets of integer IDs as a PyTorch operator."""

from typing import SupportsIndex

import torch

import hashlayer.ids
from hashlayer._checks import check_positive
from hashlayer.torch._dtypes import as_text, check_integers
from hashlayer.torch._entrywise import entrywise, register_vmap


@torch.library.custom_op("hashlayer::bucket", mutates_args=())
def _operator(ids: torch.Tensor, buckets: int, salt: str) -> torch.Tensor:
    return hashlayer.ids.bucket(ids, buckets, salt=salt)


@_operator.register_fake
def _fake(ids: torch.Tensor, buckets: int, salt: str) -> torch.Tensor:
    check_integers(ids, "IDs")
    return ids.new_empty(ids.shape, dtype=torch.int64)


register_vmap(_operator)


def bucket(ids: torch.Tensor, buckets: SupportsIndex, *, salt: str | int) -> torch.Tensor:
    """hashlayer.ids.bucket as an operator: an int64 from 0 to `buckets - 1` for each ID.

    `ids` is an integer tensor, or DTensor. There may be up to 2**40 buckets. `salt`, an int or a
    str without ":", picks the assignment.
    """
    return entrywise(_operator, ids, check_positive(buckets, "buckets"), as_text(salt, "salt"))
