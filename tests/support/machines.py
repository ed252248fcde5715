"""Machines for tests: each has a home of its own, and reaches the database through its own line."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from pactive_core import Pactive
from support.agents import Recorder, lift_limits
from support.ledger import PATIENCE


class Line:
    """Passes a machine's connections on to the tests' server, and can be cut."""

    def __init__(self, database):
        self._server = ("127.0.0.1", urlsplit(database).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = database.replace(f":{self._server[1]}/", f":{self._listener.getsockname()[1]}/")
        self.is_up, self.refused, self.lost_answers = True, 0, 0
        self._fatal, self._sockets = None, []
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_the_answer_to(self, event_type):
        """Let the next commit of such an event through, and cut the line before its answer."""
        self._fatal = f'"type":"{event_type}"'.encode()

    def cut(self):
        self.is_up = False
        while self._sockets:
            _hang_up(self._sockets.pop())

    @contextmanager
    def down(self):
        self.cut()
        try:
            yield
        finally:
            self.is_up = True

    def close(self):
        self.cut()
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._server) if self.is_up else None
                except OSError:
                    server = None
                if server is None:
                    self.refused += 1
                    _hang_up(client)
                    continue
                self._sockets += client, server
                doomed = threading.Event()
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass, args=(*ends, doomed), daemon=True).start()

    def _pass(self, source, sink, is_asking, doomed):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                if is_asking and self._fatal and self._fatal in data:
                    self._fatal = None
                    doomed.set()
                if is_asking or not doomed.is_set():
                    sink.sendall(data)
                elif b"INSERT" in data:
                    self.lost_answers += 1
                    self.cut()
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError), connection:
        connection.shutdown(socket.SHUT_RDWR)


class Machine:
    """A home, the library in it, and an agent that only this machine has."""

    def __init__(self, home, database, postgres):
        home.mkdir()
        self.home, self.line, self.agent = home, Line(database), Recorder()
        self._database, self._postgres = database, postgres
        self.p = self.open()
        self.storage = self.p._context.store.storage
        self.id = self.storage.machine

    def open(self):
        """Return the library as another process of this machine has it."""
        return Pactive(self.home / "state", database=self.line.url, adapters={"agent": self.agent})

    def bind(self, assistant="default"):
        self.p.assistants.bind(assistant, adapter="agent", confirm=True)

    def go_away(self):
        """Make it two hours since its last round, on a clock that no test can set."""
        update = "UPDATE pactive_machines SET last_round_at = now() - '2h'::interval WHERE id = %s"
        self._postgres.sql(update, [self.id], database=self._database)

    def close(self):
        self.storage.close()
        self.line.close()


@pytest.fixture(name="machines")
def machines_fixture(tmp_path, database, postgres):
    """Returns a function that makes a machine of a name."""
    with ExitStack() as made:

        def make(name):
            made.callback((machine := Machine(tmp_path / name, database, postgres)).close)
            return machine

        yield make


@pytest.fixture(name="server")
def server_fixture(machines):
    lift_limits((server := machines("server")).p)
    return server


@pytest.fixture(name="laptop")
def laptop_fixture(machines, server):
    return machines("laptop")


def types_of(p, run):
    return [step.type for step in p.runs.get(run).steps]


@contextmanager
def meanwhile(work):
    """Do the work on a thread, which must have ended without a fault once the block has."""
    faults = []

    def guarded():
        try:
            work()
        except Exception as fault:  # noqa: BLE001 - raised below
            faults.append(fault)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    yield thread
    thread.join(PATIENCE)
    assert not thread.is_alive()
    if faults:
        raise faults[0]
