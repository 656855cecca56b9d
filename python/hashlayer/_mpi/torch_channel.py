"""Messages over a torch.distributed process group.

Only all_reduce and broadcast are used, since every back end has them, and NCCL runs them without
connecting each pair of ranks. They go on the user's own group, as PyTorch's collectives do: making
another would need the ranks outside it to take part.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.distributed as dist

from hashlayer._mpi import channel
from hashlayer._mpi.channel import Channel, Combine

# With very many ranks a piece would not hold a record from each, so the buffers grow with them.
_BYTES_PER_RANK = 1024


def _rank_in(group: dist.ProcessGroup | None) -> int:
    try:
        if group is not None:
            dist.get_backend(group)  # this fails for a group that torch no longer knows
            return dist.get_rank(group)
    except ValueError:
        pass
    raise ValueError(
        "the process group has been destroyed: make this call before "
        "torch.distributed.destroy_process_group()"
    )


def _device_for(group: dist.ProcessGroup) -> torch.device:
    """The host if the group can send from there, and else this rank's accelerator."""
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    return (
        torch.device("cpu") if "cpu" in kinds else group.bound_device_id or torch.device(kinds[0])
    )


class TorchChannel(Channel):
    def __init__(self, group: dist.ProcessGroup) -> None:
        super().__init__(_rank_in(group), dist.get_world_size(group))
        self._group = weakref.ref(group)
        self._bytes = memoryview(bytearray(channel.PIECE_BYTES + _BYTES_PER_RANK * self.size))

    @functools.cached_property
    def _tensors(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Our bytes as a tensor, and the tensor that the back end sends.

        The first vote makes them, since the user may choose a GPU after making a Timer. They are
        kept, so that a rank whose GPU is full can still say so.
        """
        group = self._group()
        assert group is not None
        with torch.inference_mode(False):
            host = torch.frombuffer(self._bytes, dtype=torch.uint8)
            return host, torch.empty_like(host, device=_device_for(group))

    def _run(self, collective: Any, size: int, dtype: torch.dtype, **options: object) -> memoryview:
        """Runs a collective in place on the first `size` of our bytes, and returns those."""
        host, sent = (tensor[:size].view(dtype) for tensor in self._tensors)
        self.call(sent.copy_, host)
        self.call(collective(sent, group=self._group(), async_op=True, **options).wait)
        self.call(host.copy_, sent)
        return self._bytes[:size]

    def _join(self, own: memoryview, start: int, size: int) -> memoryview:
        """Every rank's bytes, each from its `start`, as the sum of buffers that are else zero."""
        self._tensors[0][:size].zero_()
        self._bytes[start : start + len(own)] = own
        return self._run(dist.all_reduce, size, torch.uint8)

    def check(self) -> None:
        _rank_in(self._group())

    def maximize(self, numbers: Any) -> None:
        view = memoryview(numbers).cast("B")
        self._bytes[: len(view)] = view
        view[:] = self._run(dist.all_reduce, len(view), torch.int64, op=dist.ReduceOp.MAX)

    def broadcast(self, piece: Any, root: int) -> None:
        group, view = self._group(), memoryview(piece)
        assert group is not None
        self._bytes[: len(view)] = view
        sent = self._run(
            dist.broadcast, len(view), torch.uint8, src=dist.get_global_rank(group, root)
        )
        if self.rank != root:
            view[:] = sent

    def gather(self, own: memoryview, window: Any, cuts: list[int], root: int | None) -> None:
        joined = self._join(own, cuts[self.rank], cuts[-1])
        if root in (None, self.rank):
            window[:] = joined

    def reduction(
        self, record_size: int, combine: Combine, root: int | None
    ) -> AbstractContextManager[Callable[[memoryview], None]]:
        """PyTorch takes no operation of ours, so the root gets every rank's records to combine."""

        def reduce(records: memoryview) -> None:
            for own in channel.pieces(records, record_size, shared_by=self.size):
                size = len(own)
                joined = self._join(own, self.rank * size, self.size * size)
                if root in (None, self.rank):
                    own[:] = joined[:size]
                    for start in range(size, len(joined), size):
                        self.call(combine, joined[start : start + size], own, None)

        return nullcontext(reduce)


_CHANNELS: weakref.WeakKeyDictionary[dist.ProcessGroup, TorchChannel] = weakref.WeakKeyDictionary()


def channel_of(group: dist.ProcessGroup) -> TorchChannel:
    """Checks a process group and returns its channel, which lives as long as it does."""
    if group not in _CHANNELS:
        _CHANNELS[group] = TorchChannel(group)
    _CHANNELS[group].check()
    return _CHANNELS[group]
