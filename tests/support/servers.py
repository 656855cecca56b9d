"""Throw-away databases: in this process, on a private Unix socket, or on loopback.

Each yields a function that opens a session. A session is a function from a statement to its rows.
"""

import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest

# Nothing of our environment: a sanitizer's LD_PRELOAD, or PGDATA, would get in the way.
ENVIRONMENT = {"LC_ALL": "C", "PATH": os.defpath}
# A short test gains nothing from the optimising compiler or from parallel collection.
JVM_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def _folder():
    """A short path, since a socket's is limited to about 100 bytes."""
    return tempfile.TemporaryDirectory(prefix="hl-sql-", dir="/tmp")


def _program(name, folders, remedy):
    found = shutil.which(name, path=os.pathsep.join(map(str, [*folders, os.environ["PATH"]])))
    return Path(found or pytest.skip(f"needs {name}: {remedy}"))


def _prefix(engine):
    """Where a stage of `tests/run --all` has installed the engine."""
    variable = f"{engine.upper()}_PREFIX"
    return Path(os.environ.get(variable) or pytest.skip(f"`tests/run --all {engine}` runs it"))


def _session(connection, **options):
    def run(statement, *parameters):
        cursor = connection.cursor(**options)
        cursor.execute(statement, *parameters)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    return run


@contextlib.contextmanager
def _serving(command, connect, not_ready, stop=signal.SIGKILL, **options):
    """Runs `command`, and yields `connect` once a query no longer raises `not_ready`."""
    process = subprocess.Popen(command, **{"env": ENVIRONMENT, **options})
    try:
        deadline = time.monotonic() + 300
        while True:
            try:
                connect()("SELECT 1")
                break
            except not_ready:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
        yield connect
    finally:
        process.send_signal(stop)
        process.wait()


@contextlib.contextmanager
def duckdb():
    library = pytest.importorskip("duckdb")

    def connect():
        connection = library.connect()
        return lambda statement: connection.execute(statement).fetchall()

    yield connect


@contextlib.contextmanager
def clickhouse():
    with pytest.importorskip("chdb.session").Session() as session:

        def run(statement):
            lines = session.query(statement, "JSONCompactEachRow").bytes().splitlines()
            return [tuple(json.loads(line)) for line in lines]

        run("SET output_format_json_quote_64bit_integers = 0")
        yield lambda: run


@contextlib.contextmanager
def postgresql():
    psycopg = pytest.importorskip("psycopg")
    # Debian keeps the server's programs off the PATH, in a folder for each version.
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: -float(p.parts[4]))
    initdb = _program("initdb", folders, "apt-get install postgresql").resolve()
    with _folder() as folder:
        options = {"cwd": folder, "env": ENVIRONMENT}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam("nobody")
            os.chown(folder, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        command = [initdb, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)

        def connect(database="postgres"):
            address = f"host={folder} port=5432 user=test dbname={database} client_encoding=UTF8"
            # Binary results are exact, whatever extra_float_digits says.
            return _session(psycopg.connect(address, autocommit=True), binary=True)

        command = [initdb.parent / "postgres", "-D", "data", "-F", "-h", "", "-k", folder]
        with _serving(command, connect, psycopg.OperationalError, signal.SIGINT, **options):
            yield connect


@contextlib.contextmanager
def _mysqld(server, folder, *options):
    pymysql = pytest.importorskip("pymysql")
    path = f"{folder}/socket"

    def connect():
        run = _session(pymysql.connect(unix_socket=path, user="root", autocommit=True))
        run("CREATE DATABASE IF NOT EXISTS test CHARACTER SET utf8mb4")
        run("USE test")
        return run

    command = [*server, "--skip-networking", f"--socket={path}", *options]
    with _serving(command, connect, pymysql.OperationalError, cwd=folder):
        yield connect


def _mysqld_command(program, folder):
    user = pwd.getpwuid(os.geteuid()).pw_name
    return [program, "--no-defaults", f"--datadir={folder}/data", f"--user={user}"]


@contextlib.contextmanager
def mariadb():
    program = _program("mariadbd", ["/usr/sbin"], "apt-get install mariadb-server-core")
    with _folder() as folder:
        os.mkdir(f"{folder}/data")
        options = ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=MyISAM"]
        with _mysqld(_mysqld_command(program, folder), folder, *options) as connect:
            yield connect


@contextlib.contextmanager
def mysql():
    program = _prefix("mysql") / "bin/mysqld"
    with _folder() as folder:
        command = _mysqld_command(program, folder)
        subprocess.run([*command, "--initialize-insecure"], check=True, env=ENVIRONMENT)
        with _mysqld(command, folder, "--mysqlx=off", "--skip-log-bin") as connect:
            connect()("INSTALL COMPONENT 'file://component_classic_hashing'")
            yield connect


@contextlib.contextmanager
def spark():
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder
    _program("java", [], "apt-get install default-jre-headless")
    loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    with _folder() as folder, mock.patch.dict(os.environ, loopback):
        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": " ".join(JVM_FLAGS),
            "spark.ui.enabled": False,
            "spark.local.dir": folder,
            "spark.sql.warehouse.dir": folder,
            "spark.sql.shuffle.partitions": 1,
        }
        with builder.master("local[1]").config(map=settings).getOrCreate() as first:

            def connect():
                session = first.newSession()
                return lambda statement: [tuple(row) for row in session.sql(statement).collect()]

            yield connect


@contextlib.contextmanager
def trino():
    prefix = _prefix("trino")
    client, home = pytest.importorskip("trino"), prefix / "opt/trino-server"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with _folder() as folder:
        catalogs, plugins = Path(folder, "etc/catalog"), Path(folder, "plugin")
        catalogs.mkdir(parents=True)
        (catalogs / "memory.properties").write_text("connector.name=memory")
        plugins.mkdir()
        (plugins / "memory").symlink_to(home / "plugin/memory")
        Path(folder, "config").write_text(
            "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
        )

        def connect():
            options = {"user": "test", "catalog": "memory", "schema": "default", "max_attempts": 1}
            connection = client.dbapi.connect("127.0.0.1", port, **options)
            return lambda statement: list(map(tuple, connection.cursor().execute(statement)))

        command = [prefix / "bin/java", *JVM_FLAGS, "-Xmx2G", "-Djdk.attach.allowAttachSelf=true"]
        command += ["-Dfile.encoding=UTF-8", "-Dconfig=config"]
        command += ["-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        not_ready = client.exceptions.Error, client.exceptions.HttpError
        with _serving(command, connect, not_ready, cwd=folder):
            yield connect
