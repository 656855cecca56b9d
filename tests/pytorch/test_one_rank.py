"""Sharded training and reports on a process group of one rank, which is all that one GPU allows.

These are for NCCL. They also run on gloo, so that their own code is known to work.
"""

import pytest

import hashlayer as hl
from hashlayer import reference
from support.programs import check, random_program

pytestmark = pytest.mark.heavy
SAMPLES = [7, 2**40, 3]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def mesh(request, torch):
    import torch.distributed as dist
    from torch.distributed.device_mesh import init_device_mesh

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    backend = {"cpu": "gloo", "cuda": "nccl"}[request.param]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(f"{backend.upper()}_SOCKET_IFNAME", "lo")
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
        yield init_device_mesh(request.param, (1,))
        dist.destroy_process_group()


def initialized(torch, mesh=None, offload=False):
    from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard

    model = torch.nn.Sequential(torch.nn.Linear(5, 24), torch.nn.Dropout(0.5))
    if mesh:
        options = {"offload_policy": CPUOffloadPolicy(pin_memory=False)} if offload else {}
        fully_shard(model, mesh=mesh, **options)
    with hl.torch.initializing(model, seed=3):
        model[0].reset_parameters()
    return model


def test_a_report_is_aggregated(mesh):
    check(mesh.get_group(), random_program(0, 1), None)


@pytest.mark.parametrize("offload", [False, True])
def test_a_sharded_model_starts_as_a_plain_one_on_the_cpu(torch, mesh, offload):
    sharded, plain = initialized(torch, mesh, offload), initialized(torch)
    assert hl.torch.fingerprint(sharded) == hl.torch.fingerprint(plain)


def test_both_passes_get_the_references_mask_under_autocast(torch, mesh):
    model, x = initialized(torch, mesh), torch.ones(3, 5, device=mesh.device_type)
    with hl.torch.training_step(model, 4, SAMPLES):
        with torch.autocast(mesh.device_type, torch.bfloat16):
            result = model(x)
        result.sum().backward()
    mask = reference.dropout(torch.ones(3, 24).numpy(), 0.5, name="1#0", step=4, index=(SAMPLES,))
    assert result.dtype == torch.bfloat16 and (result != 0).tolist() == (mask != 0).tolist()
    assert model[0].bias.grad.full_tensor().tolist() == mask.sum(0).tolist()
