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

_REMEDY = (
    "Make the draw with hashlayer.torch.rand, randn or dropout, or with a torch.Generator of your "
    "own, or pass strict=False to accept the difference"
)
_ATTENTION = (
    "Dropout inside fused attention cannot be reached: compute the attention weights yourself, as "
    "Transformers does with attn_implementation='eager', or set that dropout to 0"
)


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
def unused(culprit: Callable[[], str]) -> Iterator[None]:
    """Raises RuntimeError, after the block, if that has drawn from a generator or seeded it."""
    before = _states()
    yield
    if _states() != before:
        raise RuntimeError(
            f"{culprit()} has used PyTorch's generator, whose numbers depend on the number of "
            f"ranks. {_REMEDY}. {_ATTENTION}"
        )
