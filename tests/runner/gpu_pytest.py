"""pytest for a step of `tests/run --gpu`: python gpu_pytest.py SECONDS [PYTEST ARGUMENTS]

It writes each test's outcome to the journal at once, and passes over the tests that are there
already. It exits when a test takes longer than SECONDS or spoils the CUDA context, so that the
runner can go on with the others in a fresh process.
"""

import faulthandler
import json
import os
import re
import sys
from pathlib import Path

import pytest

OPTIONS = ["-v", "-p", "no:cacheprovider", "-o", "console_output_style=classic", "--color=no"]
OPTIONS += ["--continue-on-collection-errors", "--durations=10"]

# After one of these, every CUDA call in the process fails.
STICKY = re.compile(
    r"illegal.(memory|address|instruction)|misaligned.address|launch.fail|device-side assert", re.I
)


class Journal:
    def __init__(self, path, patience):
        self.path, self.patience = Path(path), patience
        self.stderr = os.dup(2)  # pytest is about to capture the original

    def write(self, test, outcome, why=""):
        with self.path.open("a") as file:
            print(json.dumps({"test": test, "outcome": outcome, "why": why}), file=file)

    def write_report(self, report):
        if report.skipped:
            why = getattr(report, "wasxfail", None)
            why = report.longrepr[2].removeprefix("Skipped: ") if why is None else f"xfail: {why}"
            self.write(report.nodeid, "skipped", why)
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            why = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
            self.write(report.nodeid, "failed", why)
            # pytest shows failures only at its end, which it may not reach.
            os.write(self.stderr, f"\n{report.longreprtext}\n".encode(errors="replace"))
            if report.when != "collect" and STICKY.search(why):
                self.session.shouldfail = "the CUDA context is spoilt"
        elif report.when == "call":
            self.write(report.nodeid, "passed")

    pytest_collectreport = pytest_runtest_logreport = write_report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session, items):
        records = map(json.loads, self.path.read_text().splitlines())
        begun = {record["test"] for record in records if record["outcome"] != "waiting"}
        self.session = session
        items[:] = [item for item in items if item.nodeid not in begun]
        for item in items:
            self.write(item.nodeid, "waiting")

    def pytest_runtest_logstart(self, nodeid):
        self.write(nodeid, "running")
        faulthandler.dump_traceback_later(self.patience, exit=True, file=self.stderr)


if __name__ == "__main__":
    os.environ.pop("TQDM_DISABLE", None)  # some tests look for a bar in output that they capture
    journal = Journal(os.environ.pop("RUN_JOURNAL"), float(sys.argv[1]))
    sys.exit(pytest.main([*OPTIONS, "--tb=short", *sys.argv[2:]], [journal]))
