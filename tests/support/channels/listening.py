"""A channel that listens to its rig, for the tests of what is particular to one service."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from support.ledger import PATIENCE, wait_for


class Heard:
    """A `Receiver` whose messages a test takes one by one."""

    def __init__(self, cursor):
        self.cursor, self.saves, self.fate, self.is_connected = cursor, 0, "accepted", False
        self._messages = SimpleQueue()

    def connected(self):
        self.is_connected = True

    def receive(self, message):
        fate = self.fate
        self._messages.put(message)
        return fate

    def save_cursor(self, cursor):
        self.cursor, self.saves = cursor, self.saves + 1

    def next(self):
        wait_for(lambda: not self._messages.empty() or self.end.done())
        assert not self._messages.empty(), self.end.exception()
        return self._messages.get()

    def fault(self):
        return self.end.exception(PATIENCE)


@contextmanager
def listening(channel, cursor=None):
    heard = Heard(cursor)
    with ThreadPoolExecutor(1) as pool:
        heard.end = pool.submit(channel.listen, heard)
        try:
            wait_for(lambda: heard.is_connected or heard.end.done())
            yield heard
        finally:
            channel.close()
