"""Runs steps under one deadline. One that fails or hangs does not cost the later ones their turn.

A step tells what it has done by appending lines of JSON to the file that RUN_JOURNAL names, so
nothing is lost when it is killed. gpu_pytest.py writes tests there, and the benchmarks figures.
"""

import contextlib
import dataclasses
import json
import math
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

GRACE = 3  # seconds between SIGTERM, on which mpiexec ends its ranks, and SIGKILL


@dataclasses.dataclass
class Step:
    name: str
    seconds: float  # what it should take, which sets its share of the time
    command: list
    env: dict = dataclasses.field(default_factory=dict)
    needs: str = ""  # an earlier step that must have passed


@dataclasses.dataclass
class Result:
    name: str
    fault: str = ""  # empty if the step passed
    seconds: float = 0
    output: str = ""
    records: list = dataclasses.field(default_factory=list)

    def tests(self, outcome):
        """Each test whose last record has this outcome, with the reason."""
        last = {record["test"]: record for record in self.records if "test" in record}
        return {name: r["why"] for name, r in last.items() if r["outcome"] == outcome}


def time_limit(left, own, later):
    """A step may take all that the later ones should not need, and at least its share."""
    return max(left - later, left * own / (own + later))


def end_group(process):
    """Ends the process and whatever it started. One that is stuck in the driver is left behind."""
    for ending in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, ending)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)


def launch(command, env, log, end):
    """Runs the command until the clock reads `end`, and returns what went wrong, if anything."""
    try:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    except OSError as error:
        return f"cannot start {command[0]}: {error.strerror}"
    try:
        status = process.wait(end - time.monotonic())
    except subprocess.TimeoutExpired:
        return "ran out of time"
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        end_group(process)
    if status < 0:
        return f"died: {signal.strsignal(-status)}"
    return f"exit status {status}" if status else ""


def run_step(step, limit, log):
    """Runs a step, and runs it again while it has tests that a crash kept from starting."""
    began, offset, result = time.monotonic(), log.tell(), Result(step.name)
    with tempfile.NamedTemporaryFile("r") as journal:
        env, waiting = os.environ | step.env | {"RUN_JOURNAL": journal.name}, math.inf
        while True:
            fault = launch(step.command, env, log, began + limit)
            result.fault = fault or result.fault
            lines = Path(journal.name).read_text().split("\n")[:-1]  # a kill may cut the last short
            result.records = [json.loads(line) for line in lines]
            before, waiting = waiting, len(result.tests("waiting"))
            if fault in ("ran out of time", "interrupted") or not 0 < waiting < before:
                break
    if not result.fault and (result.tests("running") or waiting):
        result.fault = "ended before its tests did"
    log.seek(offset)
    result.output, result.seconds = log.read().decode(errors="replace"), time.monotonic() - began
    return result


def run_steps(steps, deadline, log_path):
    """Gives each step's Result. All that the steps print goes to the log, as they print it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began, results = time.monotonic(), {}

    def say(text):
        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        print(line := f"== [{minutes}:{seconds:02}] {text}", flush=True)
        log.write(f"\n{line}\n".encode())

    log_path.write_bytes(b"")
    with log_path.open("a+b", buffering=0) as log:
        for index, step in enumerate(steps):
            left = deadline - (time.monotonic() - began)
            if any(result.fault == "interrupted" for result in results.values()):
                result = Result(step.name, "not run: interrupted")
            elif step.needs and results[step.needs].fault:
                result = Result(step.name, f"not run: it needs {step.needs}")
            elif left <= 0:
                result = Result(step.name, "not run: the deadline had passed")
            else:
                later = sum(other.seconds for other in steps[index + 1 :])
                # Nothing is saved for steps that could not run without this one.
                is_needed = any(other.needs == step.name for other in steps)
                limit = left if is_needed else time_limit(left, step.seconds, later)
                say(f"{step.name}, for at most {limit:.0f} s")
                log.write(os.fsencode(shlex.join(map(str, step.command))) + b"\n")
                result = run_step(step, limit, log)
            say(f"{step.name}: {result.fault or 'passed'}")
            results[step.name] = result
    return list(results.values())
