"""One of four processes that give DTensors to every operator. It takes a file and its rank."""

import datetime
import itertools
import sys

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard

import hashlayer.torch as ht
from hashlayer import reference

# Cut in four, the axes give an empty shard, uneven ones and even ones.
X = torch.arange(1.0, 3 * 10 * 12 + 1).view(3, 10, 12)
SAMPLES, PLACES = np.array([8, 1, 5]), np.arange(30).reshape(3, 10) ** 2
INDICES = [(), (4, -2, 7), (SAMPLES,), (SAMPLES[:, None], PLACES)]


def spread(tensor, mesh, placements):
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def assert_shard(found, expected, mesh, placements):
    expected = spread(torch.as_tensor(expected), mesh, placements)
    assert (found.shape, found.placements) == (expected.shape, expected.placements)
    assert torch.equal(found.to_local(), expected.to_local()), placements


def everything(x, ids, step, index):
    dropped = ht.dropout(x, 0.5, name="s", step=step, index=index)
    return dropped, ht.uniform_hash(x.detach()), ht.bucket(ids, 99, salt=1), PROJECTION(ids)


PROJECTION = ht.RandomProjection(2)
OTHERS = [
    reference.uniform_hash(X.numpy()),
    reference.ids.bucket(X.long().numpy(), 99, salt=1),
    reference.random_projection(X.long().numpy(), 2),
]
DROPPED = [reference.dropout(X.numpy(), 0.5, name="s", step=2, index=index) for index in INDICES]


def check(function, mesh, placements, cases):
    x, ids = spread(X, mesh, placements).requires_grad_(), spread(X.long(), mesh, placements)
    for case in cases:
        index = [torch.tensor(i) if isinstance(i, np.ndarray) else i for i in INDICES[case]]
        results = function(x, ids, torch.tensor(2), index)
        for found, expected in zip(results, [DROPPED[case], *OTHERS], strict=True):
            assert_shard(found, expected, mesh, placements)
        assert_shard(torch.autograd.grad(results[0], x, x)[0], DROPPED[case], mesh, placements)


def check_partial_sums(mesh):
    x = DTensor.from_local((X / 2).requires_grad_(), mesh, [Partial(), Replicate()])
    assert_shard(ht.dropout(x, 0.5, name="s", step=2), DROPPED[0], mesh, [Replicate()] * 2)
    assert_shard(hashed := ht.uniform_hash(x), OTHERS[0], mesh, [Replicate()] * 2)
    assert not torch.autograd.grad(hashed.sum(), x)[0].full_tensor().any()


def check_sharded_indices(mesh):
    placements = [Shard(0), Shard(2)]
    x, samples = (
        spread(X, mesh, placements),
        spread(torch.tensor(SAMPLES), mesh, [Shard(0), Replicate()]),
    )
    step = spread(torch.tensor(2), mesh, [Replicate()] * 2)
    for entry in samples, samples.to_local():
        found = ht.dropout(x, 0.5, name="s", step=step, index=(entry,))
        assert np.array_equal(found.full_tensor(), DROPPED[2])
    with pytest.raises(ValueError, match=r"must have shape \(3,\)"):
        ht.dropout(spread(X, mesh, [Shard(0)] * 2), 0.5, name="s", index=(torch.arange(7),))


def check_a_mesh_of_some_ranks():
    mesh = DeviceMesh("cpu", [2, 3])
    x, ids = (spread(whole, mesh, [Shard(1)]) for whole in (X, X.long()))
    for found, expected in zip(everything(x, ids, 2, ()), [DROPPED[0], *OTHERS], strict=True):
        assert found.shape == expected.shape
        if dist.get_rank() >= 2:
            assert_shard(found, expected, mesh, [Shard(1)])


if __name__ == "__main__":
    rank, limit = int(sys.argv[2]), datetime.timedelta(seconds=90)
    store = dist.FileStore(sys.argv[1], 4)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=4, timeout=limit)
    mesh = init_device_mesh("cpu", (2, 2))
    choices = [Replicate(), Shard(0), Shard(1), Shard(2)]
    layouts = [*itertools.product(choices, repeat=2)]
    for axis in 1, 2:  # FSDP2's over tensor parallelism, and then one with several runs
        layouts.append((_StridedShard(axis, split_factor=2), Shard(axis)))
        layouts.append((_StridedShard(axis, split_factor=3), Shard(0)))
    for placements in layouts:
        check(everything, mesh, placements, range(len(INDICES)))
    check_partial_sums(mesh)
    check_sharded_indices(mesh)
    check_a_mesh_of_some_ranks()
    dist.barrier()
    if rank == 3:  # nothing is sent, so the others need not pay for compiling
        compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
        check(compiled, mesh, (Shard(1), Shard(2)), [3])
    dist.destroy_process_group()
    print(len(layouts))
