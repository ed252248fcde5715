"""A PostgreSQL server that the tests start, on a free port of the loopback address."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

USER, PASSWORD = "app", "made-up-Pw-4f9c2e71"
"""The owner of each test's database, who is no superuser."""
_ADMIN = "admin"
_HBA = f"""host all,replication {_ADMIN} 127.0.0.1/32 trust
host all {USER} 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
"""
_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
"""


def programs():
    """Return the folder of PostgreSQL's programs, or None if they are not installed."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: p.parts[-3])
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """With `durable=False` it never syncs, which only a crash of the machine would show."""

    def __init__(self, *, durable=False, copy_of=None):
        self.port, self._numbers, self._process = free_port(), count(), None
        # The server refuses to run as root, and no other user can enter pytest's folders.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="pactive-pg-"))
        self.data = self.folder / "data"
        self.give(self.folder)
        if copy_of:
            self.run("pg_basebackup", "-d", copy_of.admin_url(), "-D", self.data, "-N", "-cfast")
            return
        self.run("initdb", "-D", self.data, "-U", _ADMIN, "-N", "-EUTF8", "--no-locale", "-Atrust")
        (self.data / "pg_hba.conf").write_text(_HBA)
        with (self.data / "postgresql.conf").open("a") as file:
            file.write(f"{_SETTINGS}fsync = {'on' if durable else 'off'}\n")
        self.start()
        self.sql(f"CREATE ROLE {USER} LOGIN")

    def create_database(self, *, template=None):
        """Return the URL of a new database, which needs no password."""
        name = f"test_{next(self._numbers)}"
        source = f"TEMPLATE {_name_in(template)}" if template else ""
        self.sql(f"CREATE DATABASE {name} OWNER {USER} {source}")
        return self.url(name)

    def with_password(self, database, password=PASSWORD):
        """Return a URL for the same database and rights, whose user must give the password."""
        user = f"guarded_{next(self._numbers)}"
        self.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{password}' IN ROLE {USER}")
        self.sql(f"ALTER ROLE {user} SET role = {USER}")
        return database.replace(f"//{USER}@", f"//{user}:{password}@")

    def drop_database(self, database):
        self.sql(f"DROP DATABASE IF EXISTS {_name_in(database)} WITH (FORCE)")

    def url(self, database, user=USER):
        """Return this server's URL for a database, which is given by its name or by any URL."""
        return f"postgresql://{user}@127.0.0.1:{self.port}/{_name_in(database)}"

    def admin_url(self, database="postgres"):
        return self.url(database, _ADMIN)

    def sql(self, statement, values=None, *, database="postgres"):
        """Run a statement as the superuser, and return its rows."""
        import psycopg

        with closing(psycopg.connect(self.admin_url(database), autocommit=True)) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    def sessions(self, database):
        """Return the pids of the server's processes for a database's connections."""
        query = "SELECT pid FROM pg_stat_activity WHERE datname = %s AND client_port IS NOT NULL"
        return [pid for (pid,) in self.sql(query, [_name_in(database)])]

    def cut_connections(self, database):
        """End every connection to a database, and wait until they are gone."""
        query = "SELECT pg_terminate_backend(pid, 10000) FROM unnest(%s::int[]) pid"
        self.sql(query, [self.sessions(database)])

    def start(self):
        import psycopg

        if self._process:
            return
        with (self.folder / "log").open("ab") as log:
            argv = [programs() / "postgres", "-D", self.data, "-p", str(self.port)]
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, **self._as_owner())
        deadline = time.monotonic() + 120
        while psycopg.pq.PGconn.ping(self.admin_url().encode()) != psycopg.pq.Ping.OK:
            is_starting = self._process.poll() is None and time.monotonic() < deadline
            assert is_starting, (self.folder / "log").read_text()
            time.sleep(0.02)

    def stop(self, *, crash=False):
        """Stop the server. After a `crash`, its next start has to recover."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(120)
            self._process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    @contextmanager
    def stopped(self, *, crash=False):
        self.stop(crash=crash)
        try:
            yield
        finally:
            self.start()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def run(self, program, *arguments, input=None):
        """Run one of PostgreSQL's programs, and return what it prints."""
        argv = [programs() / program, *arguments]
        done = subprocess.run(argv, input=input, capture_output=True, **self._as_owner())
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def give(self, path):
        """Make a file the server's own."""
        if self._owner:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _as_owner(self):
        how = {"cwd": self.folder, "env": {"HOME": str(self.folder), "PATH": os.defpath}}
        if owner := self._owner:
            how |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        return how


def _name_in(url):
    return url.partition("?")[0].rpartition("/")[2]
