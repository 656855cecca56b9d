"""Transformers' GPT-2 and Llama train alike on any number of real torch.distributed processes."""

import importlib.util

import numpy as np
import pytest

from support import ROOT
from support.gloo import run_worlds

pytestmark = pytest.mark.heavy
each_model = pytest.mark.parametrize("model", ["gpt2", "llama"])
FSDP = [(model, ranks, 1) for model in ("gpt2", "llama") for ranks in (1, 2, 4)]
TENSOR_PARALLEL = [("llama", 1, 2), ("llama", 1, 4), ("llama", 2, 2)]


@pytest.fixture(scope="module")
def outcome():
    """Gives a run's fingerprint, which its ranks must share, and its losses over all of them."""
    if not importlib.util.find_spec("transformers"):
        pytest.skip("needs PyTorch and Transformers")
    worlds = run_worlds(ROOT / "tests/pytorch/training_process.py", "train_every_way", [1, 2, 4])

    def find(size, *way):
        (fingerprint,) = {rank[way]["fingerprint"] for rank in worlds[size]}
        return fingerprint, np.mean([rank[way]["losses"] for rank in worlds[size]], axis=0)

    return find


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize(("model", "data", "tensor"), FSDP + TENSOR_PARALLEL)
def test_a_sharded_model_starts_and_trains_as_an_unsharded_one(
    outcome, model, data, tensor, checkpointing
):
    fingerprint, losses = outcome(data * tensor, model, data, tensor, checkpointing)
    expected_fingerprint, expected = outcome(1, model, "unsharded")
    assert (fingerprint, len(losses)) == (expected_fingerprint, 6)
    np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-5)


@each_model
def test_a_run_stopped_on_2_processes_goes_on_with_4(outcome, model):
    (saved, first), (loaded, rest) = outcome(2, model, "stopped"), outcome(4, model, "resumed")
    started, expected = outcome(1, model, "unsharded")
    assert saved == loaded != started
    np.testing.assert_allclose([*first, *rest], expected, rtol=0, atol=1e-5)


@each_model
def test_other_masks_would_show_in_the_losses(outcome, model):
    (_, other), (_, losses) = outcome(1, model, "other masks"), outcome(1, model, "unsharded")
    assert np.abs(other - losses).max() > 1e-3
