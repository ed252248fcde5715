"""Machines for tests: each has a home of its own, and reaches the database through its own line."""

import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from pactive_core import Pactive
from support.agents import Recorder, lift_limits
from support.ledger import PATIENCE
from support.network import Network


class Line(Network):
    """One machine's network, which stays down after a fault until it is put up again."""

    def __init__(self, database):
        super().__init__(urlsplit(database).port)
        self.url, self.lost_answers = self.url(database), 0

    @property
    def is_up(self):
        return not self.is_down

    @is_up.setter
    def is_up(self, is_up):
        self.is_down = not is_up

    def lose_the_answer_to(self, event_type):
        """Let the next commit of such an event through, and cut the line before its answer."""
        self.loses_answer_to = f'"type":"{event_type}"'.encode()

    def cut(self):
        self.is_down = True
        super().cut()

    @contextmanager
    def down(self):
        self.cut()
        try:
            yield
        finally:
            self.is_down = False

    def _on_lost_answer(self):
        self.loses_answer_to = None
        self.lost_answers += 1
        self.cut()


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
