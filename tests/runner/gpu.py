"""Builds for this machine's GPU, then tests and measures on it with the Python packages at hand."""

import argparse
import ctypes
import fnmatch
import os
import sys
from pathlib import Path

from gpu_steps import Step, run_steps
from gpu_summary import summarize

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/test/gpu"
DEADLINE = 480

# Every benchmark runs again on a build with each of these nvcc flags.
VARIANTS = {"plain": "-DHL_MULTIPLY_ADD=0"}

ENVIRONMENT = {
    "HASHLAYER_CUDA": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTHONUNBUFFERED": "1",
    "TQDM_DISABLE": "1",
    "PIP_PROGRESS_BAR": "off",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # the test of JAX's default takes this away
}
INSTALL = """
source tests/runner/setup.sh
build_wheel "$1" "$2" --no-build-isolation --no-index
"$1" -m pip install -q --no-index --no-deps --target "$2/site" "$2"/*.whl
"""
# Python reaches CUDA later than the sanitizer's default wait of ten seconds.
SANITIZER = ["compute-sanitizer", "--launch-timeout", "0", "--error-exitcode", "99"]
SANITIZER += ["--target-processes", "application-only", "--padding", "32"]
SANITIZER += ["--report-api-errors", "no"]  # some tests provoke the driver's errors on purpose
FRAMEWORKS = ["tests/arrays/test_cuda_frameworks.py", "tests/arrays/test_framework_modes.py"]
PYTORCH = "tests/pytorch"  # its compilers take long, and must not hold up the kernels' own tests


def find_gpus(allow_standin):
    """Each GPU's name and architecture, as the driver gives them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(f"no GPU: {error}")
    is_standin = hasattr(driver, "standin_fail")
    if is_standin and not allow_standin:
        sys.exit("no GPU: libcuda.so.1 is the stand-in. --standin rehearses the steps on it.")
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count:
        sys.exit("no GPU: the driver finds none")
    for device in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(major), 75, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, device)
        shown = "the stand-in driver, which is NOT A GPU" if is_standin else name.value.decode()
        yield shown, 10 * major.value + minor.value


def build(name, nvcc_flags=""):
    """The step that builds the package, and a function that makes steps which use that build."""
    folder = WORK / name.replace("/", "-")
    flags = f"{os.environ.get('HASHLAYER_NVCCFLAGS', '')} {nvcc_flags}".strip()
    command = ["bash", "-euo", "pipefail", "-c", INSTALL, name, sys.executable, folder]
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))

    def user(step_name, seconds, *command):
        return Step(step_name, seconds, command, {"PYTHONPATH": path}, needs=name)

    return Step(name, 30, command, {"HASHLAYER_NVCCFLAGS": flags}), user


def plan(has_mpi):
    """Every step, the most wanted first. The seconds are estimates for an H100 and 16 cores."""
    python = sys.executable  # compute-sanitizer must start this itself, and not a wrapper script

    def pytest(marks, patience, *arguments):
        marks += "" if has_mpi else " and not mpi"
        options = ["--need-gpu", "--heavy", "-m", marks, *arguments]
        return python, "-P", "tests/runner/gpu_pytest.py", str(patience), *options

    benchmarks = sorted(ROOT.glob("tests/benchmarks/gpu_*.py"))
    elsewhere = [f"--ignore={path}" for path in (PYTORCH, *FRAMEWORKS)]
    first, step = build("build")
    steps = [
        first,
        step("demo", 5, python, "-m", "hashlayer"),
        step("tests", 80, *pytest("gpu", 60, *elsewhere)),
        *(step(path.stem, 12, python, path) for path in benchmarks),
        step("verify", 25, python, "-m", "hashlayer", "verify", "--device", "cuda"),
        step("sanitizer", 40, *SANITIZER, *pytest("gpu and sanitizer", 60)),
        step("pytorch", 60, *pytest("gpu", 100, PYTORCH)),
        step("frameworks", 80, *pytest("gpu", 100, *FRAMEWORKS)),
    ]
    for variant, flag in VARIANTS.items():
        first, step = build(f"build/{variant}", flag)
        steps += [first, *(step(f"{path.stem}/{variant}", 12, python, path) for path in benchmarks)]
    return steps


def choose(steps, patterns):
    """The steps that the patterns name, each with its variants, and the builds that they need."""
    names = set()
    for pattern in patterns:
        found = [
            step
            for step in steps
            if any(fnmatch.fnmatch(name, pattern) for name in (step.name, step.name.split("/")[0]))
        ]
        if not found:
            listed = " ".join(step.name for step in steps)
            sys.exit(f"no step is named {pattern!r}. The steps are: {listed}")
        names |= {name for step in found for name in (step.name, step.needs)}
    return [step for step in steps if step.name in names]


def seconds(text):
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text}")
    return float(text)


def main():
    has_mpi = "MPIEXEC" in os.environ
    steps = plan(has_mpi)
    parser = argparse.ArgumentParser("tests/run --gpu", description=__doc__)
    listed = ", ".join(step.name for step in steps)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"names or patterns for: {listed}")
    parser.add_argument(
        "--deadline",
        type=seconds,
        default=DEADLINE,
        metavar="SECONDS",
        help="for all (%(default)s)",
    )
    parser.add_argument(
        "--log", type=Path, default=WORK, metavar="FOLDER", help="gets gpu.log and summary.txt"
    )
    parser.add_argument("--standin", action="store_true", help="rehearse on the stand-in driver")
    args = parser.parse_intermixed_args()

    chosen = choose(steps, args.steps or ["*"])
    gpus = sorted(set(find_gpus(args.standin)))
    os.environ.update(ENVIRONMENT, HASHLAYER_CUDA_ARCHS=",".join(str(n) for _, n in gpus))
    folder = Path(os.environ.get("CALLER_FOLDER", "."), args.log).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "summary.txt").write_text("")
    except OSError as error:
        sys.exit(f"the log cannot be kept in {folder}: {error.strerror}")
    results = run_steps(chosen, args.deadline, folder / "gpu.log")

    notes = [] if has_mpi else ["tests on several ranks: there is no mpiexec"]
    if others := [step.name for step in steps if step not in chosen]:
        notes.append(f"not asked for: {' '.join(others)}")
    title = ", ".join(f"{name} (sm_{number})" for name, number in gpus)
    summary = summarize(title, results, notes, folder / "gpu.log")
    (folder / "summary.txt").write_text(summary)
    print(f"\n{summary}", end="")
    return any(result.fault for result in results)


if __name__ == "__main__":
    sys.exit(main())
