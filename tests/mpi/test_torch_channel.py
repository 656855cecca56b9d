"""Counters and timers on a torch.distributed group. The checks themselves are in gloo_ranks.py."""

import re
from pathlib import Path

import pytest

from support import run_python

pytestmark = pytest.mark.heavy

SCRIPT = Path(__file__).with_name("gloo_ranks.py")


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gloo")
    return run_python(SCRIPT, folder, env={"GLOO_SOCKET_IFNAME": "lo"}, check=False, timeout=300)


@pytest.mark.parametrize("name", re.findall(r"^def check_(\w+)", SCRIPT.read_text(), re.M))
def test_on_gloo(launch, name):
    assert f"check_{name}" in launch.stdout.split(), launch.stderr
