"""What hashlayer.torch asks of PyTorch as it is imported, which 2.4 must be able to give."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy

# Before 2.7, PyTorch infers no schema from list[int] or from collections.abc.Sequence[int].
OLDER = """
import sys, types, torch.utils.checkpoint
infer = torch.library.infer_schema

def older(function, **options):
    assert not any(isinstance(a, types.GenericAlias) for a in function.__annotations__.values())
    return infer(function, **options)

torch.library.infer_schema = older
del torch.utils.checkpoint._CheckpointFrame, torch.overrides._get_current_function_mode_stack

import hashlayer.torch as ht
assert set(ht.__all__) <= set(dir(ht))
assert not {"hashlayer.torch._training", "hashlayer.torch._initializing"} & set(sys.modules)
"""


def test_importing_needs_no_newer_schemas_and_none_of_the_blocks_private_names():
    pytest.importorskip("torch")
    subprocess.run([sys.executable, "-c", OLDER], check=True, timeout=120)
