"""What training_step, initializing and fingerprint cost on a GPT-2, beside plain PyTorch."""

import contextlib

import torch
from harness import medians, processor, show
from transformers import GPT2Config, GPT2LMHeadModel

import hashlayer as hl
import hashlayer.torch as ht


def compare(width, tokens):
    sizes = {"n_embd": width, "n_layer": 4, "n_head": 4, "n_positions": tokens, "vocab_size": 256}
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation="eager")
    model, batch = GPT2LMHeadModel(config), torch.zeros(4, tokens, dtype=torch.int64)

    def step(block):
        with block:
            model(batch, use_cache=False).logits.sum().backward()

    def initialize(block):
        with block:
            model.apply(model._init_weights)

    plain = contextlib.nullcontext()
    times = medians(
        {
            "step": lambda: step(plain),
            "our step": lambda: step(ht.training_step(model, 0, range(4))),
            "start": lambda: initialize(plain),
            "our start": lambda: initialize(ht.initializing(model)),
            "fingerprint": lambda: ht.fingerprint(model),
        },
        rounds=7,
    )
    print(f"4 layers of width {width}, 4 x {tokens} tokens")
    show("  a plain step", 1e3 * times["step"], "ms")
    show("  training_step's time over that", times["our step"] / times["step"], "x")
    show("  a plain initialization", 1e3 * times["start"], "ms")
    show("  initializing's time over that", times["our start"] / times["start"], "x")
    show("  fingerprint", 4e-6 * model.num_parameters() / times["fingerprint"], "MB/s")


if __name__ == "__main__":
    torch.set_num_threads(1)
    hl.set_num_threads(1)
    print(f"{processor()}, {hl.get_backend()}, one thread")
    compare(16, 8)  # so small that only the overhead shows
    compare(256, 128)
