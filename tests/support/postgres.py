"""A throw-away PostgreSQL server, which listens on a private Unix socket and nowhere else."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def _programs():
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    found = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[4])
    )
    initdb = found[-1] if found else shutil.which("initdb")
    if initdb is None:
        pytest.skip("needs a PostgreSQL server's programs: apt-get install postgresql")
    return Path(initdb).resolve().parent


@contextlib.contextmanager
def server():
    """Yields a function that connects to one of the server's databases."""
    psycopg, programs = pytest.importorskip("psycopg"), _programs()
    # A short path, since a socket's is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="hl-pg-", dir="/tmp") as folder:
        # Nothing of our environment: a sanitizer's LD_PRELOAD, or PGDATA, would get in the way.
        options = {"cwd": folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam("nobody")
            os.chown(folder, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        initdb = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)

        def connect(database="postgres"):
            return psycopg.connect(
                host=folder,
                port=5432,
                user="test",
                dbname=database,
                client_encoding="UTF8",
                autocommit=True,
            )

        postgres = [programs / "postgres", "-D", "data", "-F", "-h", "", "-k", folder, "-p", "5432"]
        process = subprocess.Popen(postgres, **options)
        try:
            deadline = time.monotonic() + 60
            while True:
                try:
                    connect().close()
                    break
                except psycopg.OperationalError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)
            yield connect
        finally:
            process.send_signal(signal.SIGINT)  # its fast shutdown
            process.wait()
