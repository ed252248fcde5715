"""`WebhookChannel`, which listens on a port and gives each caller a thread."""

import selectors
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from pactive_adapters.channels.webhook.request import Credentials, Handler, Rejected
from pactive_core import InvalidValue
from pactive_core.adapter import Channel, Message, Receiver, Refused

DEFAULT_URL = "http://127.0.0.1:8787"
MOST_CALLERS = 64
"""With one more, the one that has been sending for longest is cut off."""


class WebhookChannel(Channel):
    """Takes the body of each POST as an event, in the room that its path names."""

    option_names = ("url", "port")
    is_chat = False

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self._host, self._port = _address(options)
        self._credentials = Credentials.from_env(env)
        self._is_closed = False
        self._fault: Exception | None = None
        self._wakeup: socket.socket | None = None
        self._lock = threading.Lock()
        self._callers: dict[socket.socket, threading.Thread] = {}

    def log_in(self) -> str:
        proof = "a bearer token or a signature" if self._credentials.token else "a signature"
        return f"a webhook on port {self._port} of {self._host}, for callers with {proof}"

    def listen(self, receiver: Receiver) -> None:
        woken, self._wakeup = socket.socketpair()
        with woken, self._wakeup, self._bind() as server, selectors.DefaultSelector() as selector:
            selector.register(woken, selectors.EVENT_READ)
            selector.register(server, selectors.EVENT_READ)
            receiver.connected()
            try:
                while not self._is_closed and selector.select():
                    with suppress(BlockingIOError, ConnectionError):  # No caller, or it has left.
                        self._admit(server.accept()[0], receiver)
            finally:
                self._dismiss_callers()
        if self._fault:
            raise self._fault

    def close(self) -> None:
        self._is_closed = True
        if self._wakeup:
            with suppress(OSError):  # `listen` has returned already.
                self._wakeup.send(b".")

    def _bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            server = socket.create_server((self._host, self._port), family=family)
        except OSError as fault:
            raise Refused(f"cannot listen on port {self._port}: {fault.strerror}") from None
        server.setblocking(False)
        return server

    def _admit(self, caller: socket.socket, receiver: Receiver) -> None:
        thread = threading.Thread(target=self._serve, args=(caller, receiver), daemon=True)
        with self._lock:
            self._callers[caller] = thread
            thread.start()
            for oldest in list(self._callers)[:-MOST_CALLERS]:
                _stop_reading(oldest)

    def _serve(self, caller: socket.socket, receiver: Receiver) -> None:
        def receive(message: Message) -> str:
            try:
                return receiver.receive(message)
            except Exception as fault:  # noqa: BLE001 - `listen` raises it
                self._fault = fault
                self.close()
                raise Rejected(503, "the event could not be recorded") from None

        try:
            with suppress(OSError):  # The caller has left, or fell silent.
                Handler(caller, self._credentials, receive)
        finally:
            with self._lock, caller:
                del self._callers[caller]

    def _dismiss_callers(self) -> None:
        with self._lock:
            threads = list(self._callers.values())
            for caller in self._callers:
                _stop_reading(caller)
        for thread in threads:
            thread.join()


def _stop_reading(caller: socket.socket) -> None:
    """End a caller's request where it is. If that is whole, it still gets its answer."""
    with suppress(OSError):
        caller.shutdown(socket.SHUT_RD)


def _address(options: Mapping[str, str]) -> tuple[str, int]:
    """Return the host and the port to listen on. The option `port` replaces the URL's."""
    next_step = f"Give one such as url={DEFAULT_URL}. For HTTPS, put a proxy in front of it."
    try:
        url = urlsplit(options.get("url", DEFAULT_URL))
        port = options.get("port", "80" if url.port is None else str(url.port))
    except ValueError:
        raise InvalidValue("the webhook's url is malformed", next_step) from None
    if url.scheme != "http" or not url.hostname or url.path.strip("/") or url.query or url.username:
        raise InvalidValue("the webhook's url is http://HOST:PORT, with nothing more", next_step)
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
        raise InvalidValue(f"the webhook's port is a number from 1 to 65535, not {port!r}")
    return url.hostname, int(port)
