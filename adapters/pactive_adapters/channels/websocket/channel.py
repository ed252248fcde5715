"""`WebSocketChannel`: the threads of a channel whose messages come down a websocket."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import ClassVar, NamedTuple

from pactive_adapters.channels.network import checked_url
from pactive_adapters.channels.websocket.connection import CLOSE_SECONDS, Connection
from pactive_core.adapter import Channel, Message, Receiver


class Delivery(NamedTuple):
    """A message that has come, and is yet to be recorded."""

    read: Callable[[], Message | None]
    """Makes the message, and may call the service for that. None is nothing to record."""
    acknowledge: Callable[[], None] = lambda: None


class WebSocketChannel(Channel):
    """Reads each connection on a thread of its own, and records messages on that of `listen`.

    So a slow `Receiver.receive` holds up neither heartbeats nor the answers to posts.
    """

    keeps_seconds = 0
    default_url: ClassVar[str]
    heartbeat_seconds: ClassVar[float] = 20
    silence_seconds: ClassVar[float] = 60
    """A connection on which nothing came for this long is given up at the next heartbeat."""
    answer_seconds: ClassVar[float] = 20
    """How long a connect or a request may go without progress."""

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self.url = checked_url(options.get("url", self.default_url), self.default_url)
        self._queue: SimpleQueue[Connection | Delivery | Exception | None] = SimpleQueue()
        """For `listen`: a connection that works, a message, a failure, or None from `close`."""
        self._readers: dict[Connection, threading.Thread] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    @abstractmethod
    def connect(self) -> Connection:
        """Log in, and return a connection on which messages will come."""

    @abstractmethod
    def heartbeat(self, connection: Connection) -> None:
        """Send something that the service answers."""

    @abstractmethod
    def on_frame(self, connection: Connection, frame: bytes) -> None:
        """Handle a frame without waiting for anything. A message goes to `deliver`."""

    def on_end(self) -> None:
        """Give up what waits for a frame, since a connection has ended."""

    def open(self, url: str) -> Connection:
        return Connection(url, self.answer_seconds, self.silence_seconds)

    def deliver(self, delivery: Delivery) -> None:
        self._queue.put(delivery)

    def add_connection(self) -> None:
        threading.Thread(target=self._read, name="pactive-websocket", daemon=True).start()

    def listen(self, receiver: Receiver) -> None:
        if self._is_closed:
            return
        self.add_connection()
        try:
            while (item := self._queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Delivery):
                    _record(item, receiver)
                else:
                    receiver.connected()
        finally:
            self._disconnect()
            while not self._queue.empty():  # The service may never send these again.
                if isinstance(item := self._queue.get(), Delivery):
                    _record(item, receiver)

    def close(self) -> None:
        self._is_closed = True
        self._queue.put(None)

    def _disconnect(self) -> None:
        with self._lock:
            self._is_closed = True
            readers = dict(self._readers)
        for connection, thread in readers.items():
            connection.close()
            thread.join(CLOSE_SECONDS)

    def _read(self) -> None:
        connection = None
        try:
            connection = self.connect()
            with self._lock:
                if self._is_closed:
                    return
                self._readers[connection] = threading.current_thread()
            self._queue.put(connection)
            beat = partial(self.heartbeat, connection)
            for frame in connection.frames(beat, self.heartbeat_seconds):
                if frame:
                    self.on_frame(connection, frame)
                self._queue.put(connection)
        except Exception as error:  # noqa: BLE001 - raised by `listen`
            if not (connection and connection.is_replaced):
                self._queue.put(error)
        finally:
            if connection:
                connection.close()
                self.on_end()
                with self._lock:
                    self._readers.pop(connection, None)


def _record(delivery: Delivery, receiver: Receiver) -> None:
    if message := delivery.read():
        receiver.receive(message)
    with suppress(ConnectionError):  # Its reader reports that, and a repeat is known by its id.
        delivery.acknowledge()
