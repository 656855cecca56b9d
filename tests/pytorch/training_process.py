"""What each rank does to train Transformers' GPT-2 and Llama, unmodified. See test_training.py."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

import hashlayer.torch as ht
from hashlayer import reference

HEADS, STEPS, BATCH = 4, 6, 8
TEXTS = torch.randint(1, 20, (20, 12), generator=torch.Generator().manual_seed(0))
TEXTS[:, -1] = 0  # Llama's padding, whose embedding is zeroed by way of a slice


def gpt2():
    sizes = {"n_embd": 24, "n_layer": 2, "n_head": HEADS, "n_positions": 12, "vocab_size": 21}
    ends = {"bos_token_id": 1, "eos_token_id": 2}
    return GPT2LMHeadModel(GPT2Config(**sizes, **ends, attn_implementation="eager"))


def llama(attention="eager"):
    config = LlamaConfig(
        vocab_size=21,
        hidden_size=24,
        intermediate_size=36,
        num_hidden_layers=2,
        num_attention_heads=HEADS,
        attention_dropout=0.3,
        initializer_range=0.2,
        pad_token_id=0,
        attn_implementation=attention,
    )
    return LlamaForCausalLM(config)


def split_heads(layer, mesh):
    columns = "self_attn.q_proj self_attn.k_proj self_attn.v_proj mlp.gate_proj mlp.up_proj"
    plan = {name: ColwiseParallel() for name in columns.split()}
    plan |= {name: RowwiseParallel() for name in ("self_attn.o_proj", "mlp.down_proj")}
    parallelize_module(layer, mesh, plan)


def build(make, mesh, checkpointing):
    """Shards a model before it has any memory, as one does with a large one."""
    with torch.device("meta"):
        model = make()
    layers = model.transformer.h if make is gpt2 else model.model.layers
    is_fsdp = mesh["dp"].size() > 1 or mesh["tp"].size() == 1
    if checkpointing in ("reentrant", "non-reentrant"):
        model.gradient_checkpointing_enable({"use_reentrant": checkpointing == "reentrant"})
    for i, layer in enumerate(layers):
        if mesh["tp"].size() > 1:
            split_heads(layer, mesh["tp"])
        if checkpointing == "wrapper":
            layers[i] = checkpoint_wrapper(layer, preserve_rng_state=False)
        if is_fsdp:
            fully_shard(layers[i], mesh=mesh["dp"])
    if is_fsdp:
        fully_shard(model, mesh=mesh["dp"])
    return model.to_empty(device="cpu")


class Run:
    def __init__(self, model, mesh=None, seed=0):
        with ht.initializing(model, seed=0):
            model.apply(model._init_weights)
        self.model, self.mesh, self.seed = model.train(), mesh, seed
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
        self.fingerprint = ht.fingerprint(model)

    def train(self, start=0, steps=STEPS, *, state_heads=True):
        ranks, index, losses = {}, {}, []
        if self.mesh:
            data, heads = self.mesh["dp"], self.mesh["tp"]
            ranks = {"rank": data.get_local_rank(), "world_size": data.size()}
            if heads.size() > 1 and state_heads:
                index = {"*.self_attn": (None, heads.get_local_rank() * HEADS // heads.size())}
        sampler = ht.BatchSampler(len(TEXTS), BATCH, steps, start=start, **ranks)
        for step, samples in enumerate(sampler, start):
            with ht.training_step(self.model, step, samples, self.seed, index=index):
                loss = self.model(TEXTS[samples], labels=TEXTS[samples], use_cache=False).loss
                loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            losses.append(loss.item())
        return {"fingerprint": self.fingerprint, "losses": losses}

    def state(self):
        return dict(zip("mo", get_state_dict(self.model, self.optimizer), strict=True))

    def load(self, path):
        dcp.load(state := self.state(), checkpoint_id=path)
        parts = {"model_state_dict": state["m"], "optim_state_dict": state["o"]}
        set_state_dict(self.model, self.optimizer, **parts)
        self.fingerprint = ht.fingerprint(self.model)


def check_refusals(mesh):
    with pytest.raises(ValueError, match=r"tensor-parallel.*self_attn': \(None, first_head\)"):
        Run(build(llama, mesh, None), mesh).train(state_heads=False)
    with pytest.raises(RuntimeError, match=r"'model\.layers\.0\.self_attn'.*'eager'"):
        Run(llama("sdpa")).train()


def check_activations(mesh):
    """Sharded ones need no index. Nor does a whole one, unless tensor parallelism is near."""
    ones, samples = torch.ones(4, 6, 8), [9, 7, 5, 3]
    expected = torch.from_numpy(reference.dropout(ones.numpy(), 0.5, name="1#0", index=(samples,)))
    split, stored = (torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout()) for _ in "ab")
    parallelize_module(split[0], mesh, ColwiseParallel())
    fully_shard(stored[0], mesh=mesh)
    own = samples[2 * mesh.get_local_rank() :][:2]
    for axis, given in (0, samples), (0, own), (1, samples):
        with ht.training_step(split, 0, given):
            dropped = split[1](distribute_tensor(ones, mesh, [Shard(axis)]))
        assert torch.equal(dropped.full_tensor(), expected)
    for model, index in (split, {"1": ()}), (stored, None):
        with ht.training_step(model, 0, samples, index=index):
            assert torch.equal(model[1](ones), expected)


def check_after_evaluation(mesh):
    """A forward pass alone leaves FSDP2's root with gathered copies, here of bfloat16."""
    whole, sharded = torch.nn.Linear(4, 6), torch.nn.Linear(4, 6)
    fully_shard(sharded, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    for model in whole, sharded:
        with torch.no_grad():
            model(torch.ones(4))
            with ht.initializing(model):
                model.reset_parameters()
            model(torch.ones(4))
    assert ht.fingerprint(sharded) == ht.fingerprint(whole)
    assert torch.equal(sharded.state_dict()["weight"].full_tensor(), whole.weight)


def train_every_way(folder):
    """Returns this rank's fingerprint and losses for each run, by the model's name and the way."""
    size, results = dist.get_world_size(), {}
    meshes = {
        (dp, size // dp): init_device_mesh("cpu", (dp, size // dp), mesh_dim_names=("dp", "tp"))
        for dp in (4, 2, 1)
        if dp <= size
    }
    for make in gpt2, llama:
        name, mesh = make.__name__, meshes[size, 1]
        for (dp, tp), each in meshes.items():
            # The kinds of checkpointing take turns, to save time.
            kind = ("reentrant", "wrapper", "non-reentrant")[(dp + 2 * tp + (make is gpt2)) % 3]
            for checkpointing in (None, kind) if make is llama or tp == 1 else ():
                run = Run(build(make, each, checkpointing), each)
                results[name, dp, tp, bool(checkpointing)] = run.train()
        if size == 1:
            results[name, "unsharded"] = Run(make()).train()
            results[name, "other masks"] = Run(make(), seed=1).train()
        if size == 2:
            run = Run(build(make, mesh, None), mesh)
            results[name, "stopped"] = run.train(steps=3) | {
                "fingerprint": ht.fingerprint(run.model)
            }
            dcp.save(run.state(), checkpoint_id=f"{folder}/{name}")
        if size == 4:
            run = Run(build(make, mesh, None), mesh)
            run.load(f"{folder}/{name}")
            results[name, "resumed"] = run.train(start=3)
    if size == 2:
        check_refusals(meshes[1, 2])
        check_activations(meshes[1, 2]["tp"])
        check_after_evaluation(meshes[2, 1]["dp"])
    return results
