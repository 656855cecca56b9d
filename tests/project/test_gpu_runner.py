"""`tests/run --gpu` makes the most of little time, whatever its steps do.

The steps here are small programs that pass, fail, crash or hang.
"""

import importlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from support import ROOT

RUNNER = ROOT / "tests/runner"
HANG = "import time; time.sleep(600)"


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.syspath_prepend(RUNNER)
    handler = signal.getsignal(signal.SIGTERM)
    yield importlib.import_module("gpu")
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def step(runner):
    def make(name, source, seconds=1, **fields):
        return runner.Step(
            name, seconds, [sys.executable, "-uc", textwrap.dedent(source)], **fields
        )

    return make


@pytest.fixture
def run(runner, tmp_path):
    """Runs steps, and returns each one's fault and the summary."""

    def run(*steps, deadline=120):
        results = runner.run_steps(steps, deadline, tmp_path / "log")
        summary = runner.summarize("a test", results, [], "log")
        return [result.fault for result in results], summary

    return run


@pytest.fixture
def run_tests(runner, run, tmp_path):
    def run_tests(source, patience=60):
        (tmp_path / "pytest.ini").touch()
        (tmp_path / "test_it.py").write_text("import os, time, pytest\n" + textwrap.dedent(source))
        command = [sys.executable, "-P", RUNNER / "gpu_pytest.py", str(patience), tmp_path]
        return run(runner.Step("tests", 1, command, runner.ENVIRONMENT))

    return run_tests


def figures(count, value, target):
    return f"""
        import sys; sys.path.insert(0, {str(ROOT / "tests/benchmarks")!r})
        from harness import show
        for i in range({count}):
            show(f"figure {{i}}", 1.5, "G/s")
        show("the aim", {value}, "G/s", at_least={target})
    """


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_failing_step_is_told_and_the_next_ones_run(runner, step, run, tmp_path):
    faults, summary = run(
        step("bad", "print('early'); print('\\n' * 9, 1, 2, 3, sep='\\n'); exit('the cause')"),
        step("crash", "import os; os.kill(os.getpid(), 9)"),
        runner.Step("absent", 1, [str(tmp_path / "absent")]),
        step("dependant", "", needs="bad"),
        step("good", "import sys; sys.stdout.buffer.write(b'not UTF-8: \\xff')"),
    )
    assert faults[:2] == ["exit status 1", "died: Killed"] and faults[2].startswith("cannot start")
    assert faults[3:] == ["not run: it needs bad", ""]
    assert "bad: the cause\n" in summary and "early" not in summary
    assert summary.endswith("FAILED: bad crash absent dependant\n")
    log = (tmp_path / "log").read_bytes()
    assert b"\nearly\n" in log and b"not UTF-8: \xff" in log


def test_a_hung_step_is_ended_with_its_children_and_leaves_time_for_the_next(step, run, tmp_path):
    hung = f"""
        import subprocess, sys
        child = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); {HANG}"
        print("child", subprocess.Popen([sys.executable, "-c", child]).pid)
        {HANG}
    """
    faults, summary = run(step("hung", hung, 2), step("next", "", 58), deadline=60)
    assert faults == ["ran out of time", ""]
    child = int(summary.partition("hung: child ")[2].split()[0])
    deadline = time.monotonic() + 10
    while not has_ended(child):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_no_step_starts_after_the_deadline(step, run):
    steps = step("build", HANG), step("other", ""), step("user", "", needs="build")
    faults, _ = run(*steps, deadline=0.3)
    assert faults[:2] == ["ran out of time", "not run: the deadline had passed"]


@pytest.mark.parametrize(("left", "limit"), [(480, 380), (150, 50), (30, 10)])
def test_a_step_gets_the_spare_time_or_else_its_share(runner, left, limit):
    assert sys.modules["gpu_steps"].time_limit(left, own=50, later=100) == limit


def test_a_stopped_run_still_has_its_summary(step, run):
    stop = f"import os, time; time.sleep(0.3); os.kill(os.getppid(), 15); {HANG}"
    faults, _ = run(step("stopped", stop), step("next", ""))
    assert faults == ["interrupted", "not run: interrupted"]


@pytest.mark.heavy
def test_the_tests_go_on_after_a_crash_a_hang_and_a_spoilt_context(run_tests, tmp_path):
    faults, summary = run_tests(
        """
        def test_passes(): pass
        def test_crashes(): os.kill(os.getpid(), 9)
        def test_hangs(): time.sleep(600)
        def test_spoils():
            os.environ["SPOILT"] = "1"
            raise OSError("an illegal memory access was encountered")
        def test_is_fresh(): assert "SPOILT" not in os.environ
        def test_skips(): pytest.skip("needs 2 GPUs")
        @pytest.mark.parametrize("n", range(3))
        def test_fails(n): raise ValueError("one cause")
        """,
        patience=3,
    )
    assert faults == ["exit status 1"]
    assert "(2 passed, 4 failed, 2 cut short, 1 skipped)" in summary
    assert "2 tests, such as test_it.py::test_crashes\n" in summary
    assert "3 tests, such as test_it.py::test_fails[0]\n    ValueError: one cause\n" in summary
    assert "-- Left out\n1 skipped: needs 2 GPUs\n" in summary
    assert "in test_hangs" in (tmp_path / "log").read_text()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "No module named 'absent_module'"),
        ("def test_leaves(): os._exit(0)", "ended before its tests did"),
        ("", "exit status 5"),
    ],
)
def test_tests_that_never_ran_are_no_success(run_tests, source, words):
    faults, summary = run_tests(source)
    assert faults != [""] and words in summary


def test_the_sanitizers_first_report_is_in_the_summary(step, run):
    report = ["COMPUTE-SANITIZER", "Invalid __global__ write", *["  Host Frame"] * 99]
    _, summary = run(step("sanitizer", f"for s in {report}: print('=' * 9, s)\nexit(99)"))
    assert "-- Failures\nsanitizer: Invalid __global__ write\n" in summary


def test_each_variants_figures_stand_side_by_side(step, run):
    _, summary = run(step("gpu_a", figures(1, 59, 60)), step("gpu_a/plain", figures(1, 61, 60)))
    rows = [" ".join(line.split()) for line in summary.partition("-- Figures\n")[2].splitlines()]
    assert rows[:2] == ["default plain", "figure 0 1.50 1.50 G/s"]
    assert rows[2] == "the aim 59.00 61.00 G/s target >= 60 MISSED"
    assert rows[-1] == "Targets missed: 1. Every step passed."


def test_the_summary_stays_short_and_keeps_the_targets(runner, step, tmp_path):
    results = runner.run_steps([step("gpu_a", figures(300, 61, 60))], 120, tmp_path / "log")
    tests = [
        {"test": f"{outcome} {i}" * 50, "outcome": outcome, "why": f"{i}\n" * 500}
        for outcome in ("failed", "skipped", "waiting")
        for i in range(200)
    ]
    results += [type(results[0])(f"step {i}" * 30, "failed", records=tests) for i in range(40)]
    summary = runner.summarize("a test", results, ["a note"], "log")
    assert len(summary.splitlines()) < 100 and len(summary) < 12_000
    for words in "-- Steps", "-- Failures", "a note", "the aim", "more figures", "FAILED":
        assert words in summary


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["verify", "demo"], "build demo verify"),
        (["gpu_ids"], "build gpu_ids build/plain gpu_ids/plain"),
        (["gpu_ids/*"], "build/plain gpu_ids/plain"),
    ],
)
def test_named_steps_run_in_order_with_their_builds(runner, patterns, names):
    assert [step.name for step in runner.choose(runner.plan(True), patterns)] == names.split()


def test_the_plan_fits_the_deadline_and_has_every_benchmark(runner):
    steps = runner.plan(True)
    assert sum(step.seconds for step in steps) <= runner.DEADLINE == 480
    benchmarks = {path.stem for path in ROOT.glob("tests/benchmarks/gpu_*.py")}
    assert benchmarks and benchmarks <= {step.name for step in steps}


def test_the_build_comes_before_the_callers_pythonpath(runner, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/callers/packages")
    _, demo = runner.choose(runner.plan(True), ["demo"])
    assert demo.env["PYTHONPATH"] == f"{runner.WORK}/build/site:/callers/packages"


def command_line(*arguments, **options):
    env = os.environ | {"PYTHON": sys.executable, "MPIEXEC": "absent"} | options.pop("env", {})
    command = [ROOT / "tests/run", "--gpu", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, **options)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["tsets"], "The steps are: build demo tests"), (["--deadline", "0"], "a positive number")],
)
def test_a_mistake_is_refused_before_anything_runs(arguments, words):
    done = command_line(*arguments)
    assert done.returncode and words in done.stderr and not done.stdout


def test_the_command_keeps_pythonpath_and_logs_where_it_is_told(tmp_path):
    if "standin" not in os.environ.get("LD_LIBRARY_PATH", ""):
        pytest.skip("needs the stand-in driver")
    assert "is the stand-in" in command_line().stderr

    # This pip is found only through PYTHONPATH, and it spares the test a build.
    (tmp_path / "pip.py").write_text("raise SystemExit('a pip of the caller')")
    arguments = "demo", "--standin", "--log", "my logs"
    done = command_line(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1 and "NOT A GPU" in done.stdout
    assert "a pip of the caller" in (tmp_path / "my logs/gpu.log").read_text()
    assert done.stdout.endswith((tmp_path / "my logs/summary.txt").read_text())
    assert "there is no mpiexec\nnot asked for: tests " in done.stdout
    assert done.stdout.endswith("FAILED: build demo\n")
