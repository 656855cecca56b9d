"""One of four processes. The first 1, 2, 3 and 4 form worlds in turn, and each starts one model.

Its arguments are a folder to meet in and its rank. It prints the size of each world that passed.
"""

import datetime
import itertools
import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import hashlayer as hl
from hashlayer import reference


def check_model(mesh, placements, dtype):
    """The shapes give even, uneven and empty shards."""
    model = torch.nn.Sequential(torch.nn.Conv2d(6, 5, (3, 2)), torch.nn.Linear(7, 2)).to(dtype)
    for name, plain in model.named_parameters():
        fitting = [Replicate() if getattr(p, "dim", 0) >= plain.ndim else p for p in placements]
        parameter = torch.nn.Parameter(distribute_tensor(plain.detach(), mesh, fitting))
        hl.torch.init_(parameter, hl.init.GlorotNormal(), name=name, seed=1)
        expected = reference.init_scaled(name, plain.shape, "glorot", "normal", seed=1)
        assert torch.equal(parameter.full_tensor(), torch.from_numpy(expected).to(dtype)), fitting


def check_refusals(mesh):
    he = hl.init.HeNormal()
    with pytest.raises(ValueError, match="Shard or Replicate"):
        hl.torch.init_(DTensor.from_local(torch.zeros(2), mesh, [Partial()]), he, name="w")
    with pytest.raises(ValueError, match="leave them out"):
        hl.torch.init_(DTensor.from_local(torch.zeros(2), mesh), he, name="w", offset=(0,))
    miscut = DTensor.from_local(
        torch.zeros(5), mesh, [Shard(0)], shape=torch.Size([4]), stride=(1,)
    )
    with pytest.raises(ValueError, match=r"but it holds \(5,\)"):
        hl.torch.init_(miscut, he, name="w")


def check_a_mesh_of_some_ranks():
    mesh = DeviceMesh("cpu", [2, 3])
    tensor = torch.distributed.tensor.zeros(4, device_mesh=mesh, placements=[Shard(0)])
    hl.torch.init_(tensor, hl.init.Values([0, 1, 2, 3]), name="w")
    assert tensor.to_local().tolist() == [[], [], [0, 1], [2, 3]][dist.get_rank()]


def check_world(size):
    choices = [Replicate(), Shard(0), Shard(1), Shard(2)]
    mesh = init_device_mesh("cpu", (2, 2) if size == 4 else (size,))
    for placements in itertools.product(choices, repeat=mesh.ndim):
        check_model(mesh, placements, torch.float32)
    check_model(mesh, [Shard(1)] * mesh.ndim, torch.bfloat16)
    if size == 4:
        check_a_mesh_of_some_ranks()
    else:
        check_refusals(mesh)


if __name__ == "__main__":
    folder, rank = sys.argv[1], int(sys.argv[2])
    for size in range(rank + 1, 5):
        store, limit = dist.FileStore(f"{folder}/{size}", size), datetime.timedelta(seconds=90)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=limit)
        check_world(size)
        dist.barrier()
        dist.destroy_process_group()
        print(size)
