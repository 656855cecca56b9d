import pytest

from support import run_python

NO_GPU = {"STANDIN_DEVICES": "0", "CUDA_VISIBLE_DEVICES": ""}
# Runs the command line with a hash that is wrong in one value.
SPOILT = """
import runpy, hashlayer as hl
right = hl.uniform_hash
def wrong(x, **options):
    result = right(x, **options)
    result[0] = 0.5
    return result
hl.uniform_hash = wrong
runpy.run_module("hashlayer", run_name="__main__")
"""


def test_demo_prints_back_end_and_rate(backend):
    done = run_python("-m", "hashlayer", env={**NO_GPU, "HASHLAYER_BACKEND": backend})
    assert done.stdout.count(f"cpu ({backend}, ") == 2
    assert done.stdout.count("M values/s  matches the reference") == 2


@pytest.mark.gpu
@pytest.mark.heavy
def test_demo_uses_the_gpu():
    lines = run_python("-m", "hashlayer", env={"STANDIN_DEVICES": "1"}).stdout.splitlines()
    assert sum(s.startswith("cuda:0 (") and s.endswith("matches the reference") for s in lines) == 2


def test_verify_passes_on_chunks_with_hard_cases(backend):
    done = run_python("-m", "hashlayer", "verify", "--backend", backend, "--chunks", "36,174,255")
    assert f"cpu ({backend}): 3 of 3 chunks match" in done.stdout
    assert "100%" in done.stderr


@pytest.mark.gpu
def test_verify_passes_on_the_gpu():
    done = run_python("-m", "hashlayer", "verify", "--device", "cuda", "--chunks", "36")
    assert "1 of 1 chunks match" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"), [([], "DIFFERS"), (["verify", "--chunks", "7"], "chunk 7 is WRONG")]
)
def test_a_wrong_hash_is_caught(arguments, words):
    done = run_python("-c", SPOILT, *arguments, env=NO_GPU, check=False)
    assert done.returncode == 1 and words in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--chunks", "3-256"], "from 0 to 255"),
        (["--backend", "sse9"], "is not a back end"),
        (["--device", "cuda"], "device='cpu'"),
    ],
)
def test_mistakes_end_in_a_message(arguments, words):
    done = run_python("-m", "hashlayer", "verify", *arguments, env=NO_GPU, check=False)
    assert done.returncode != 0 and words in done.stderr and "Traceback" not in done.stderr
