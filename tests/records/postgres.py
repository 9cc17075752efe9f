"""A throw-away PostgreSQL cluster on loopback, for tests and benchmarks."""

import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

START_TIMEOUT_S = 120


def programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    if os.name == "nt":  # the cluster is stopped by a signal that Windows lacks
        return None
    installed = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return Path(installed[-1]).resolve().parent if installed else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, *settings):
        """`settings` are such as "fsync=off"."""
        self.password = f"pw{secrets.token_hex(8)}"
        self.port = None
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        self._folder = Path(tempfile.mkdtemp(prefix="orsis-postgres-"))
        self._numbers = itertools.count(1)
        self._server = None
        self._run_as = {"cwd": self._folder}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # the server refuses to run as root
            self._run_as |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(self._folder, "postgres", "postgres")

    def __enter__(self):
        try:
            (self._folder / "password").write_text(self.password)
            (self._folder / "password").chmod(0o644)
            options = [
                "-D",
                "data",
                "-U",
                "orsis",
                "--pwfile",
                "password",
                "-A",
                "scram-sha-256",
                "-E",
                "UTF8",
                "--locale",
                "C",
                "--no-sync",
            ]
            subprocess.run([programs() / "initdb", *options], check=True, capture_output=True, **self._run_as)
            self.port = free_port()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = [word for setting in (*self._settings, f"port={self.port}") for word in ("-c", setting)]
        deadline = time.monotonic() + START_TIMEOUT_S
        while time.monotonic() < deadline:
            if (
                self._server is None or self._server.poll() is not None
            ):  # another program may hold the port for a moment
                with (self._folder / "log").open("a") as log:
                    command = [programs() / "postgres", "-D", "data", *options]
                    self._server = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.1)
        raise TimeoutError((self._folder / "log").read_text())

    def crash(self):
        """Stop at once, without a checkpoint."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()
            self._server = None

    def address(self, name):
        return f"postgresql://orsis:{self.password}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.address("postgres"), autocommit=True, connect_timeout=30) as connection:
            connection.execute(statement)

    @contextmanager
    def offering_tls(self, certificate, key):
        for name, source in (("server.crt", certificate), ("server.key", key)):
            copy = Path(shutil.copy(source, self._folder / "data" / name))
            copy.chmod(0o600)
            if "user" in self._run_as:
                shutil.chown(copy, "postgres", "postgres")
        try:
            self._restart("ssl = on")
            yield
        finally:
            self._restart("ssl = off")

    def _restart(self, setting):
        self.execute(f"ALTER SYSTEM SET {setting}")
        self.crash()
        self.start()

    def new_database(self):
        name = f"records{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.address(name)
