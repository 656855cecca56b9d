"""hashlayer.torch.fingerprint, on plain tensors. dtensor_process.py has the sharded ones."""

import hashlib
import struct

import pytest

import hashlayer as hl

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def holding(torch, **tensors):
    model = torch.nn.Module()
    for name, tensor in tensors.items():
        model.register_buffer(name, tensor, persistent=False)
    return model


@pytest.mark.parametrize("piece", [1, 4, 100])
def test_it_is_the_sha256_that_the_manual_defines(torch, monkeypatch, piece):
    monkeypatch.setattr(hl.torch._blocks, "PIECE", piece)
    model = holding(torch, z=torch.tensor(True), é=torch.ones(0, 2), h=torch.ones(1).bfloat16())
    model.a = torch.nn.Module()
    model.a.w = model.a.tied = torch.nn.Parameter(torch.arange(6.0).view(2, 3).T)
    data = b'["a.w", "float32", [3, 2]]\n'
    data += struct.pack("<6f", 0, 3, 1, 4, 2, 5)
    data += (
        b'["h", "bfloat16", [1]]\n\x80\x3f["z", "bool", []]\n\x01["\\u00e9", "float32", [0, 2]]\n'
    )
    assert hl.torch.fingerprint(model) == hashlib.sha256(data).hexdigest()


def test_a_name_a_shape_a_dtype_or_one_bit_changes_it(torch):
    x = torch.zeros(2, 3)
    others = [x.view(3, 2), x.int(), x.index_fill(0, torch.tensor(1), -0.0)]
    models = [holding(torch, a=x), holding(torch, b=x), *(holding(torch, a=y) for y in others)]
    assert len(set(map(hl.torch.fingerprint, models))) == len(models)


def test_a_tensor_with_no_values_is_refused(torch):
    placeholder = torch.empty(0)
    placeholder.ds_shape = torch.Size([3])
    for model, kind, words in [
        (torch.nn.Linear(2, 2, device="meta"), ValueError, "'bias' has no values yet"),
        (torch.nn.LazyLinear(2), ValueError, "has no values yet"),
        (holding(torch, a=placeholder), ValueError, "GatheredParameters"),
        (holding(torch, a=torch.ones(2).to_sparse()), TypeError, "dense"),
        ({}, TypeError, r"torch\.nn\.Module"),
    ]:
        with pytest.raises(kind, match=words):
            hl.torch.fingerprint(model)
