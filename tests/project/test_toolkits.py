"""Which compiler builds the kernels, and that each one's kernels give the right numbers."""

import os
import re
import runpy
import shutil

import pytest

import hashlayer as hl
from support import ROOT, gpu, run_python, run_script
from support.ptx import shipped_ptx

pytestmark = pytest.mark.gpu
CLEAN = {name: None for name in os.environ if name.startswith("HASHLAYER_")}
DRIVER_12 = {"STANDIN_VERSION": "12040"}
TRY_THE_GPU = """
    try:
        same = hl.uniform_hash(0.0, device="cuda") == hl.reference.uniform_hash(0.0)
        print("runs" if same else "wrong")
    except hl.DeviceError as error:
        print(error)
"""


@pytest.fixture(autouse=True)
def needs_standin():
    gpu.standin()


def fake_nvcc(folder, release):
    """Makes a program that only states its version, and returns the folder."""
    (folder / "nvcc").write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}'\n")
    (folder / "nvcc").chmod(0o755)
    return folder


def ask_toolkit(question, **variables):
    script = f"import sys; sys.path.insert(0, {str(ROOT / 'cuda')!r}); import toolkit; {question}"
    done = run_python("-Bc", script, env=CLEAN | variables, check=False)
    return (done.stdout + done.stderr).strip()


@pytest.mark.parametrize(
    ("on_path", "driver", "major", "fetched"),
    [
        ("13.0", "12040", "", "nothing"),
        ("12.0", "13000", "", "nothing"),
        ("12.4", "13000", "12", "nothing"),
        (None, "13000", "", "nvidia-cuda-nvcc==13"),
        (None, None, "", "nvidia-cuda-nvcc==13"),
        (None, "12040", "13", "nvidia-cuda-nvcc==13"),
        ("12.4", "12040", "13", "nvidia-cuda-nvcc==13"),
        ("11.5", "13000", "", "nvidia-cuda-nvcc==13"),
        ("unknown", "13000", "", "nvidia-cuda-nvcc==13"),
        (None, "12040", "", "nvidia-cuda-nvrtc-cu12"),
        (None, None, "12", "nvidia-cuda-nvrtc-cu12"),
        ("13.0", "13000", "12", "nvidia-cuda-nvrtc-cu12"),
        ("11.5", "12000", "", "nvidia-cuda-nvrtc-cu12"),
        ("13.0", "13000", "12.4", "error: HASHLAYER_CUDA_MAJOR must be 12 or 13, not '12.4'"),
    ],
)
def test_the_choice_of_compiler(tmp_path, on_path, driver, major, fetched):
    path = fake_nvcc(tmp_path, on_path) if on_path else tmp_path
    (tmp_path / "libcuda.so.1").touch()  # which cannot be loaded, and hides any real one
    machine = {"STANDIN_VERSION": driver} if driver else {"LD_LIBRARY_PATH": str(tmp_path)}
    question = "print(*toolkit.choose().build_requirements() or ['nothing'])"
    answer = ask_toolkit(question, PATH=str(path), HASHLAYER_CUDA_MAJOR=major, **machine)
    assert answer.startswith(fetched)


@pytest.mark.parametrize(
    ("known", "asked", "answer"),
    [
        ([52, 61, 70, 75, 80, 86, 90], "", r"\[70, 75, 80, 90\]"),
        ([75, 80, 90, 100, 120, 121], "", r"\[75, 80, 90, 100, 120\]"),
        ([52, 61, 70, 75], "61", r"names 61, but .* for 70, 75\. The kernels need sm_70 or later"),
        ([75, 80], "7.0", r"names 70, .* before sm_75 need HASHLAYER_CUDA_MAJOR=12"),
    ],
)
def test_architectures_begin_at_sm_70(known, asked, answer):
    question = f"toolkit.nvcc.known_architectures = lambda: {known}; "
    question += "print(toolkit.architectures(toolkit.nvcc))"
    assert re.search(answer, ask_toolkit(question, HASHLAYER_CUDA_ARCHS=asked))


def test_every_driver_function_is_in_the_first_driver_of_cuda_12():
    versions = re.findall(r"PFN_cu\w+_v(\d+)", (ROOT / "csrc/gpu/driver.h").read_text())
    assert 2000 <= max(map(int, versions)) <= 12000


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        (DRIVER_12, "CUDA 12.4 .* driver, or reinstall .* HASHLAYER_CUDA_MAJOR=12; or compute"),
        ({"STANDIN_VERSION": "11080"}, "CUDA 11.8 .* Update the driver; or compute"),
        ({"STANDIN_ARCH": "70"}, "HASHLAYER_CUDA_ARCHS=70 and HASHLAYER_CUDA_MAJOR=12"),
    ],
)
def test_a_cuda_13_build_advises_cuda_12_only_where_that_helps(machine, advice):
    if hl._core.gpu_build()[0] < 13000:
        pytest.skip("needs a build with CUDA 13")
    assert re.search(advice, run_script(TRY_THE_GPU, env=machine))


def run_kernel_tests(**variables):
    """Runs the quick tests that launch kernels, and sees that they were not skipped."""
    markers = "gpu and not (mpi or memory or heavy)"
    others = ["project", "arrays", "gpu/test_faults.py", "gpu/test_ptx.py", "gpu/test_standin.py"]
    options = ["-qx", "-p", "no:cacheprovider", "--need-gpu", "-m", markers, ROOT / "tests"]
    options += [f"--ignore={ROOT / 'tests' / name}" for name in others]
    printed = run_python("-m", "pytest", *options, env=variables, timeout=500).stdout
    assert int(re.search(r"(\d+) passed", printed)[1]) > 100


@pytest.mark.heavy
def test_the_ptx_behind_every_cubin_gives_the_right_numbers(tmp_path):
    """The extension holds PTX for one architecture only. From sm_100 on, nvcc's differs."""

    def instructions(ptx):
        return re.sub(r"//.*|\.target.*|\s", "", ptx)

    nvcc = runpy.run_path(str(ROOT / "cuda/nvcc.py"))
    tested = {instructions(shipped_ptx())}
    for number in sorted({80, 90, 100, 120} & set(nvcc["known_architectures"]())):
        path = tmp_path / f"{number}.ptx"
        nvcc["compile_kernels"](ROOT / "cuda/kernels.cu", path, "--ptx", f"-arch=compute_{number}")
        if instructions(path.read_text()) not in tested:
            tested.add(instructions(path.read_text()))
            run_kernel_tests(STANDIN_PTX=str(path))


@pytest.fixture(scope="module")
def built_for_12(tmp_path_factory):
    """The environment of an install where the driver is 12.4 and nvcc is too old.

    CPATH supplies a cuda.h that claims to be CUDA 13's.
    """
    folder = tmp_path_factory.mktemp("cuda12")
    source, site = folder / "source", folder / "site"
    ignore = shutil.ignore_patterns("*.so", "*.egg-info")
    for name in ("csrc", "cuda", "python"):
        shutil.copytree(ROOT / name, source / name, ignore=ignore)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    claim = "#include_next <cuda.h>\n#undef CUDA_VERSION\n#define CUDA_VERSION 13000\n"
    (folder / "cuda.h").write_text(claim)
    env = CLEAN | DRIVER_12 | {"PYTHONPATH": None, "HASHLAYER_CFLAGS": "-O1", "CPATH": str(folder)}
    env["HASHLAYER_CUDA_ARCHS"] = "70,120"  # the two ends of the default, to save time
    env["PATH"] = f"{fake_nvcc(folder, '11.5')}:{os.environ['PATH']}"
    run_python("-m", "pip", "install", "--no-deps", "--target", site, source, env=env, timeout=500)
    return DRIVER_12 | {"PYTHONPATH": str(site), "STANDIN_ARCH": "70"}


@pytest.mark.heavy
def test_the_cuda_12_build_gives_the_right_numbers_on_driver_12_4(built_for_12):
    printed = run_script("hl.show_config()", env=built_for_12)
    assert "toolkit 12.9: sm_70, sm_120 and PTX" in printed
    run_kernel_tests(**built_for_12)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("driver", "architecture", "outcome"),
    [
        (12000, 70, "runs"),
        (12040, 75, "runs"),
        (12080, 120, "runs"),
        (13000, 200, "runs"),
        (12040, 120, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
        (12040, 61, "sm_70 or later"),
        (11080, 70, "too old"),
    ],
)
def test_where_the_cuda_12_build_runs(built_for_12, driver, architecture, outcome):
    machine = {"STANDIN_VERSION": str(driver), "STANDIN_ARCH": str(architecture)}
    assert outcome in run_script(TRY_THE_GPU, env=built_for_12 | machine)
