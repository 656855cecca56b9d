"""DTensors: the coordinates of a shard, beside PyTorch's own cutting, and the operators."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support import ROOT, run_python

pytestmark = pytest.mark.heavy


@pytest.fixture
def types():
    return pytest.importorskip("torch.distributed.tensor.placement_types")


def runs_of(size, mesh, at, placements, held):
    from hashlayer.torch._shards import coordinates

    mesh = SimpleNamespace(size=mesh.__getitem__, get_coordinate=lambda: at)
    tensor = SimpleNamespace(shape=(size,), device_mesh=mesh, placements=placements)
    return coordinates(tensor, held)[0]


def check(mesh, placements, cuts):
    """`cuts` lists the mesh's axes in the order in which they cut, each with its placement."""
    import torch

    for size, at in itertools.product(range(26), itertools.product(*map(range, mesh))):
        held = torch.arange(size)
        for axis, placement in cuts:
            held = placement._split_tensor(held, mesh[axis], with_padding=False)[0][at[axis]]
        runs = runs_of(size, mesh, at, placements, held)
        assert [i for run in runs for i in range(*run)] == held.tolist(), (size, at)
        assert all(a < b for a, b in itertools.pairwise(itertools.chain(*runs)))


def test_shards_are_cut_from_left_to_right(types):
    placements = [types.Shard(0), types.Shard(0)]
    check((3, 2), placements, list(enumerate(placements)))


@pytest.mark.parametrize("mesh", [(2, 2), (3, 2), (2, 4)])
def test_fsdp_cuts_what_tensor_parallelism_has_cut(types, mesh):
    shard = types.Shard(0)
    check(mesh, [types._StridedShard(0, split_factor=mesh[1]), shard], [(1, shard), (0, shard)])


def test_other_strided_shards_hold_several_runs(types):
    placements = [types._StridedShard(0, split_factor=3), types.Shard(0)]
    check((2, 2), placements, list(enumerate(placements)))
    check((1,), placements[:1], [(0, placements[0])])


def test_partial_sums_and_miscut_shards_are_refused(types):
    import torch

    with pytest.raises(ValueError, match="Shard or Replicate"):
        runs_of(4, (2,), (0,), [types.Partial()], torch.zeros(4))
    with pytest.raises(ValueError, match=r"shape \(2,\), but it holds \(3,\)"):
        runs_of(4, (2,), (0,), [types.Shard(0)], torch.zeros(3))


def test_every_operator_takes_dtensors(types, tmp_path):
    def run(rank):
        script = ROOT / "tests/pytorch/operators_process.py"
        loopback = {"GLOO_SOCKET_IFNAME": "lo"}
        return run_python(script, tmp_path / "store", rank, env=loopback, timeout=240).stdout

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == ["20\n"] * 4
