"""A real PostgreSQL server on loopback, with its data in a scratch folder."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from daews.stack.bundle import ROOT
from daews.stack.programs import find_program, free_address

PASSWORD = "s3cret-of-the-test-server"
_UNPACKED = ROOT / ".tools/postgres"


class Postgres:
    def __init__(self, home: Path) -> None:
        self._home, self.address = home, free_address()
        self._process: subprocess.Popen | None = None
        self._programs = Path(find_program("postgres")).resolve().parent
        self._options = {"cwd": home, "stdin": subprocess.DEVNULL}
        (home / "password").write_text(PASSWORD)
        (home / "password").chmod(0o644)
        if self._programs.is_relative_to(_UNPACKED):
            self._use_unpacked()
        if os.geteuid() == 0:
            self._leave_root()
        setup = [
            "-D",
            "data",
            "-U",
            "daews",
            "-A",
            "password",
            "--pwfile=password",
            "--no-sync",
            "--no-locale",
        ]
        done = subprocess.run(
            [self._programs / "initdb", *setup, "-E", "UTF8"], capture_output=True, text=True, **self._options
        )
        assert done.returncode == 0, done.stderr

    def _use_unpacked(self) -> None:
        """`make tools` unpacks the server beside its libraries, maybe where only root can enter."""
        root = _UNPACKED
        if os.geteuid() == 0 and not all(
            folder.stat().st_mode & stat.S_IXOTH for folder in self._programs.parents
        ):
            root = shutil.copytree(_UNPACKED, self._home / "server", symlinks=True)
            self._programs = root / self._programs.relative_to(_UNPACKED)
        libraries = [*root.glob("lib/*-linux-*"), *root.glob("usr/lib/*-linux-*")]
        self._options["env"] = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}

    def _leave_root(self) -> None:
        """PostgreSQL refuses to run as root."""
        nobody = pwd.getpwnam("nobody")
        self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        os.chown(self._home, nobody.pw_uid, nobody.pw_gid)

    def start(self) -> None:
        host, port = self.address.split(":")
        flags = [
            "-D",
            "data",
            "-h",
            host,
            "-p",
            port,
            "-k",
            "",
            "-c",
            "fsync=off",
            "-c",
            "shared_buffers=32MB",
        ]
        log = self._home / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [self._programs / "postgres", *flags], stdout=output, stderr=output, **self._options
            )
        deadline = time.monotonic() + 90
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
                return
            time.sleep(0.1)
        raise AssertionError(f"PostgreSQL did not start:\n{log.read_text()}")

    def crash(self) -> None:
        """Stops at once, without a checkpoint; the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspends every process of this server. Its kernel still accepts connections."""
        self._process.send_signal(signal.SIGSTOP)  # first, so that it starts no more
        stopped = [self._process.pid]
        try:
            for status in Path("/proc").glob("[0-9]*/status"):
                with suppress(OSError):  # the process has ended
                    if f"\nPPid:\t{self._process.pid}\n" in status.read_text():
                        os.kill(child := int(status.parent.name), signal.SIGSTOP)
                        stopped.append(child)
            yield
        finally:
            for process in stopped:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGCONT)

    def follow(self, primary: "Postgres") -> None:
        """Starts again as a synchronous standby of `primary`."""
        self.crash()
        shutil.rmtree(self._home / "data")
        flags = ["-d", primary._url("postgres"), "-D", "data", "-R", "--checkpoint=fast", "--no-sync"]
        subprocess.run([self._programs / "pg_basebackup", *flags], check=True, **self._options)
        self.start()
        primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")

    def execute(self, *statements: str) -> None:
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://daews:{PASSWORD}@{self.address}/{database}"


@contextmanager
def run_postgres() -> Iterator[Postgres]:
    home = Path(tempfile.mkdtemp(prefix="daews-postgres-"))  # other users cannot enter pytest's own folder
    try:
        server = Postgres(home)
        try:
            server.start()
            yield server
        finally:
            server.crash()
    finally:
        shutil.rmtree(home)
