"""A channel that listens on a thread of the test, and what it has received."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import entry_points

from support.ledger import PATIENCE, wait_for


def channel_of(rig, **timeouts):
    kind = entry_points(group="pactive.channels")[rig.channel].load()
    return type(kind.__name__, (kind,), timeouts)(rig.options(), rig.env())


class Listener:
    cursor = None

    def __init__(self, rig, channel):
        self.rig, self.channel = rig, channel
        self.messages, self.connects = [], 0
        self.may_return = threading.Event()
        """Clear it to make `receive` slow."""
        self.may_return.set()

    def connected(self):
        self.connects += 1

    def receive(self, message):
        self.messages.append(message)
        assert self.may_return.wait(PATIENCE)
        return "accepted"

    def hear(self, text="hello", chat="person", **how):
        """Have `person` write, and return the message as the channel passes it on."""
        count = len(self.messages)
        self.rig.say("person", chat, text, **how)
        wait_for(lambda: len(self.messages) > count or (self.end.done() and self.end.result()))
        return self.messages[-1]


@contextmanager
def listening(rig, **timeouts):
    listener = Listener(rig, channel_of(rig, **timeouts))
    with ThreadPoolExecutor(1) as pool:
        listener.end = pool.submit(listener.channel.listen, listener)
        try:
            wait_for(lambda: listener.connects or (listener.end.done() and listener.end.result()))
            wait_for(lambda: rig.sockets)
            yield listener
        finally:
            listener.may_return.set()
            listener.channel.close()
