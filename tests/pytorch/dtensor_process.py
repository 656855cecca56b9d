"""What each rank checks of init_, initializing and fingerprint on DTensors. See test_init.py."""

import copy
import itertools

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import hashlayer as hl
import hashlayer.torch as ht
from hashlayer import reference

NORMAL = hl.init.Normal()


def normal(name, shape):
    return torch.from_numpy(reference.init_normal(name, shape, 0, 1))


def sharded(model, mesh, placements):
    """A copy of a model. Each rank cuts its own shards, with PyTorch's code."""
    model = copy.deepcopy(model)
    for module in model.modules():
        for name, plain in module.named_parameters(recurse=False):
            fitting = [Replicate() if getattr(p, "dim", 0) >= plain.ndim else p for p in placements]
            tensor = distribute_tensor(plain.detach(), mesh, fitting, src_data_rank=None)
            setattr(module, name, nn.Parameter(tensor))
    return model


def check_model(mesh, placements, dtype):
    """The shapes give even, uneven and empty shards."""
    plain = nn.Sequential(nn.Conv2d(6, 5, (3, 2)), nn.Linear(7, 2)).to(dtype)
    model = sharded(plain, mesh, placements)
    for (name, parameter), whole in zip(model.named_parameters(), plain.parameters(), strict=True):
        ht.init_(parameter, hl.init.GlorotNormal(), name=name, seed=1)
        expected = reference.init_scaled(name, whole.shape, "glorot", "normal", seed=1)
        whole.data.copy_(torch.from_numpy(expected))
        assert torch.equal(parameter.full_tensor(), whole), placements
    assert ht.fingerprint(model) == ht.fingerprint(plain), placements


def check_regions(mesh, placements):
    for region in np.s_[3:8], np.s_[1::3, -5:], np.s_[..., 2], np.s_[4, ::2], np.s_[5:5]:
        expected = torch.zeros(12, 12)
        tensor = distribute_tensor(expected, mesh, placements, src_data_rank=None)
        ht.init_(tensor, NORMAL, name="w", region=region)
        expected[region] = normal("w", (12, 12))[region]
        assert torch.equal(tensor.full_tensor(), expected), (placements, region)


def check_fsdp_over_tensor_parallelism(mesh):
    model = parallelize_module(nn.Linear(3, 10), mesh["tp"], ColwiseParallel())
    fully_shard(model, mesh=mesh["dp"])
    assert isinstance(model.weight.placements[0], _StridedShard)
    ht.init_(model.weight, NORMAL, name="w")
    rows = [slice(0, 3), slice(5, 8), slice(3, 5), slice(8, 10)][dist.get_rank()]
    assert torch.equal(model.weight.to_local(), normal("w", (10, 3))[rows])


def scheme(model):
    """Writes by way of every kind of view, of which those along a sharded axis are copies."""
    weight = model.weight
    weight.data.normal_().mul_(2)
    query, key, _ = weight.chunk(3)
    nn.init.xavier_uniform_(query)
    nn.init.trunc_normal_(key[:, 1::2], std=0.5)
    nn.init.zeros_(weight[7])
    weight.data[8, 1:3].fill_(5)
    model.bias.data[2:].uniform_()


def check_initializing(mesh, placements):
    plain = nn.Linear(4, 9)
    nn.init.zeros_(plain.bias)
    model = sharded(plain, mesh, placements)
    for each in plain, model:
        with ht.initializing(each, seed=4), torch.no_grad():
            scheme(each)
    assert torch.equal(model.weight.full_tensor(), plain.weight), placements
    assert torch.equal(model.bias.full_tensor(), plain.bias), placements


def check_materializing_within_the_block(mesh):
    with torch.device("meta"):
        model = fully_shard(nn.Sequential(nn.Embedding(5, 3, padding_idx=3)), mesh=mesh)
    with ht.initializing(model):
        model.to_empty(device="cpu")
        model[0].reset_parameters()
    expected = normal("0.weight", (5, 3))
    expected[3] = 0
    assert torch.equal(model[0].weight.full_tensor(), expected)


def check_lost_writes(mesh):
    model = sharded(nn.Linear(4, 6), mesh, [Shard(0)])
    with pytest.raises(ValueError, match="would be lost: pass the whole DTensor"):
        ht.init_(model.weight[:2], NORMAL, name="w")
    with ht.initializing(model), torch.no_grad():
        with pytest.raises(RuntimeError, match="mul_ cannot use this slice of 'weight'"):
            model.weight[:2].mul_(2)
        with pytest.raises(RuntimeError, match="sum cannot use this slice of 'weight'"):
            model.weight[:2].normal_().sum()
        with pytest.raises(RuntimeError, match="has no name"):
            model.weight.to_local().normal_()


def check_wrappers():
    plain = nn.Sequential(nn.Linear(3, 2, bias=False))
    plain[0].weight.data = normal("0.weight", (2, 3))
    wrapped = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(3, 2, bias=False)))
    with ht.initializing(wrapped):
        nn.init.normal_(wrapped.module[0].weight)
    assert ht.fingerprint(wrapped) == ht.fingerprint(plain)

    flat = FullyShardedDataParallel(copy.deepcopy(plain), device_id=torch.device("cpu"))
    with pytest.raises(ValueError, match="summon_full_params"):
        ht.fingerprint(flat)
    with FullyShardedDataParallel.summon_full_params(flat):
        assert ht.fingerprint(flat) == ht.fingerprint(plain)


def check_refusals(mesh):
    he = hl.init.HeNormal()
    with pytest.raises(ValueError, match="Shard or Replicate"):
        ht.init_(DTensor.from_local(torch.zeros(2), mesh, [Partial()]), he, name="w")
    with pytest.raises(ValueError, match="leave them out"):
        ht.init_(DTensor.from_local(torch.zeros(2), mesh), he, name="w", offset=(0,))
    miscut = DTensor.from_local(
        torch.zeros(5), mesh, [Shard(0)], shape=torch.Size([4]), stride=(1,)
    )
    with pytest.raises(ValueError, match=r"but it holds \(5,\)"):
        ht.init_(miscut, he, name="w")


def check_a_mesh_of_some_ranks():
    mesh = DeviceMesh("cpu", [2, 3])
    tensor = torch.distributed.tensor.zeros(4, device_mesh=mesh, placements=[Shard(0)])
    ht.init_(tensor, hl.init.Values([0, 1, 2, 3]), name="w")
    assert tensor.to_local().tolist() == [[], [], [0, 1], [2, 3]][dist.get_rank()]


def check_world(_folder):
    size = dist.get_world_size()
    choices = [Replicate(), Shard(0), Shard(1), Shard(2)]
    shape, names = ((2, 2), ("dp", "tp")) if size == 4 else ((size,), None)
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=names)
    for placements in itertools.product(choices, repeat=mesh.ndim):
        check_model(mesh, placements, torch.float32)
    ht._blocks.PIECE = 17  # so that from here on a piece ends within a shard
    check_model(mesh, [Shard(1)] * mesh.ndim, torch.bfloat16)
    for axis in 0, 1:
        check_regions(mesh, [Shard(axis), Shard(0)][: mesh.ndim])
        check_regions(mesh, [_StridedShard(axis, split_factor=2), Shard(0)][: mesh.ndim])
        check_initializing(mesh, [Shard(axis), Shard(0)][: mesh.ndim])
    if size == 4:
        check_a_mesh_of_some_ranks()
        check_fsdp_over_tensor_parallelism(mesh)
    else:
        check_refusals(mesh)
    if size == 2:
        check_materializing_within_the_block(mesh)
        check_lost_writes(mesh)
        check_wrappers()
    return size
