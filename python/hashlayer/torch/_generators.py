"""Notices a use of PyTorch's default generators by its effect, whatever kernel has made it."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

import torch

# To watch every function would be slow. These are watched so that the error can name them.
_SUSPECT = re.compile(
    r"rand|dropout|attention|bernoulli|normal_?$|uniform|multinomial|gumbel|rrelu|lstm|gru|rnn_"
)

# The first pattern that is found in a function's name gives the remedy.
_REMEDIES = {
    "attention": (
        "Dropout inside fused attention cannot be reached: compute the attention weights yourself, "
        "as Transformers does with attn_implementation='eager', or set that dropout to 0"
    ),
    "lstm|gru|rnn_": "Stack recurrent modules of one layer each, with nn.Dropout between them",
    "dropout[123]d": "Multiply by nn.Dropout of ones, of a shape such as (samples, channels, 1, 1)",
    "^random_$": (
        "If that is a DataLoader's iter(), call it outside the block, or give the loader a "
        "generator. Otherwise make the draw with hashlayer.torch.rand"
    ),
    "": "Make the draw with hashlayer.torch.rand, randn or dropout",
}


@functools.lru_cache(4096)
def may_draw(function: object) -> bool:
    return bool(_SUSPECT.search(getattr(function, "__name__", "")))


def _states() -> tuple[bytes, dict[int, int]]:
    """A GPU's generator begins at offset 0, and cannot be read while a graph is being captured."""
    with torch._C.DisableTorchFunction():
        host = torch.get_rng_state().numpy().tobytes()
    if not torch.cuda.is_initialized() or torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
        return host, {}
    offsets = [generator.get_offset() for generator in torch.cuda.default_generators]
    return host, {device: offset for device, offset in enumerate(offsets) if offset}


@contextlib.contextmanager
def unused(culprit: str, place: Callable[[], str]) -> Iterator[None]:
    """Raises RuntimeError, after the block, if that has drawn from a generator or seeded it."""
    before = _states()
    yield
    if _states() != before:
        remedy = next(text for pattern, text in _REMEDIES.items() if re.search(pattern, culprit))
        raise RuntimeError(
            f"{culprit} in {place()} has used PyTorch's generator, whose numbers depend on the "
            f"number of ranks. {remedy}. To accept the difference, pass strict=False"
        )
