"""One websocket, which notices silence, and neither logs nor raises its address or its frames."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pactive_adapters.channels.network import is_loopback, tls

CLOSE_SECONDS = 1

_NO_LOG = logging.Logger(__name__, logging.CRITICAL + 1)
_NO_LOG.disabled = True


class Connection:
    """One thread reads it, and any may write. Each failure is a `ConnectionError`."""

    def __init__(self, url: str, open_seconds: float, silence_seconds: float) -> None:
        from websockets import InvalidStatus, WebSocketException
        from websockets.sync.client import connect

        self.is_replaced = False
        """Whether another connection takes over, so that the end of this one is no fault."""
        self._silence_seconds = silence_seconds
        self._pong: threading.Event | None = None
        try:
            self._socket = connect(
                url,
                ssl=tls() if url.startswith("wss:") else None,
                proxy=None if is_loopback(url) else True,
                open_timeout=open_seconds,
                ping_interval=None,
                close_timeout=CLOSE_SECONDS,
                max_size=16 << 20,
                logger=_NO_LOG,
            )
        except InvalidStatus as error:
            status = error.response.status_code
            raise ConnectionError(f"the service refused the websocket (HTTP {status})") from None
        except OSError as error:
            raise ConnectionError(f"cannot reach the service: {error}") from None
        except (WebSocketException, ValueError) as error:
            raise ConnectionError(f"cannot open the websocket ({type(error).__name__})") from None

    @property
    def is_open(self) -> bool:
        return self._socket.state.name == "OPEN"

    def send(self, frame: str | bytes) -> None:
        with self._writing(self._silence_seconds):
            self._socket.send(frame)

    def ping(self) -> None:
        """Send the websocket protocol's own ping."""
        with self._writing(self._silence_seconds):
            self._pong = self._socket.ping()

    def read(self, timeout: float) -> bytes | None:
        """Return the next frame, or None if none comes in time."""
        with suppress(TimeoutError), _while_open():
            return self._socket.recv(max(timeout, 0), decode=False)
        return None

    def frames(self, heartbeat: Callable[[], None], every: float) -> Iterator[bytes]:
        """Yield each frame, and call `heartbeat` on time, until the service ends or is silent.

        The answer to a `ping` is an empty frame.
        """
        heard_at = beat_at = time.monotonic()
        while True:
            if time.monotonic() >= beat_at:
                with suppress(ConnectionError):  # Frames that came before the end are still read.
                    heartbeat()
                beat_at = time.monotonic() + every
            if (frame := self.read(beat_at - time.monotonic())) is not None:
                heard_at = time.monotonic()
                yield frame
            elif self._pong and self._pong.is_set():
                heard_at, self._pong = time.monotonic(), None
                yield b""
            elif time.monotonic() - heard_at >= self._silence_seconds:
                raise ConnectionError(f"the service was silent for {self._silence_seconds:g} s")

    def close(self) -> None:
        with self._writing(CLOSE_SECONDS):
            self._socket.close()

    @contextmanager
    def _writing(self, seconds: float) -> Iterator[None]:
        """Cut the connection if a write blocks. `websockets` would wait, and hold up all others."""
        timer = threading.Timer(seconds, self._cut)
        timer.daemon = True
        timer.start()
        try:
            with _while_open():
                yield
        finally:
            timer.cancel()

    def _cut(self) -> None:
        with suppress(OSError):
            self._socket.socket.shutdown(socket.SHUT_RDWR)


@contextmanager
def _while_open() -> Iterator[None]:
    from websockets import ConnectionClosed

    try:
        yield
    except ConnectionClosed as error:
        how = f"was closed by the service ({error.rcvd.code})" if error.rcvd else "was lost"
        raise ConnectionError(f"the connection {how}") from None
