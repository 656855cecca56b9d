"""fingerprint: a digest of a model's tensors that is the same however they are sharded."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import torch

from hashlayer._messages import show
from hashlayer.torch import _blocks
from hashlayer.torch._names import check_model, named_tensors, reshard
from hashlayer.torch._shards import is_dtensor


def _share(name: str, tensor: torch.Tensor) -> _blocks.Share:
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        raise ValueError(f"{show(name)} has no values yet: materialize and initialize the model")
    if tensor.layout is not torch.strided:
        raise TypeError(f"{show(name)} must be a dense tensor, not {tensor.layout}")
    if (share := _blocks.share_of(tensor)) is None:
        raise ValueError(f"this rank is not in the mesh of {show(name)}, and so cannot read it")
    return share


def _bytes(tensor: Any, share: _blocks.Share) -> Iterator[torch.Tensor]:
    """The whole tensor's bytes in C order, a piece at a time.

    Each rank writes its own entries among zeros, so a sum of the bytes over the ranks that share
    the tensor is exact, for any dtype and any placement.
    """
    placements = tensor.placements if is_dtensor(tensor) else ()
    groups = [
        tensor.device_mesh.get_group(i) for i, p in enumerate(placements) if not p.is_replicate()
    ]
    for box in _blocks.pieces(_blocks.whole_box(tensor.shape)):
        piece = share.local.new_zeros(_blocks.shape_of(box))
        for block in share.within(box):
            piece[block.place].copy_(block.entries)
        data = piece.view(-1).view(torch.uint8)
        if groups and data.is_cpu:  # NCCL cannot send a shard that is offloaded to the CPU
            data = data.to(tensor.device_mesh.device_type)
        for group in groups:
            torch.distributed.all_reduce(data, group=group)
        yield data.cpu()


def fingerprint(model: torch.nn.Module) -> str:
    """64 hex digits that stand for the names, dtypes, shapes and bits of `model`'s tensors.

    It covers parameters and buffers, and is the same on any device and under any sharding. If the
    model has DTensors, all their ranks must call this together. A rank reads its own copy of
    whatever is replicated, and holds at most 2**22 other entries at a time.
    """
    tensors = dict(named_tensors(reshard(check_model(model))))
    shares = {name: _share(name, tensors[name]) for name in sorted(tensors)}  # before any message
    digest = hashlib.sha256()
    for name, share in shares.items():
        tensor = tensors[name]
        heading = [name, str(tensor.dtype).removeprefix("torch."), list(tensor.shape)]
        digest.update(f"{json.dumps(heading)}\n".encode())
        if tensor.numel():
            for data in _bytes(tensor, share):
                digest.update(data.numpy().data)
    return digest.hexdigest()
