"""Reads one HTTP request, checks who sent it, and answers once its event is on disk."""

import hashlib
import hmac
import re
import socket
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from pactive_adapters.channels.webhook import github
from pactive_core import InvalidValue
from pactive_core.adapter import Message

EVENT_BYTES = 256 * 1024
_LONGEST_NAME = 256
_LONGEST_LINE = 4096
_BLOCK_BYTES = 64 * 1024
_LINGER_SECONDS = 2
_STATUSES = {"accepted": 200, "repeated": 200, "skipped": 200, "invalid": 400, "sender": 403}


class Rejected(Exception):
    """The request gets this status, and this sentence as its body."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Credentials(NamedTuple):
    token: bytes
    """Empty if only signatures are taken."""
    secret: bytes

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> "Credentials":
        token, secret = (env.get(f"WEBHOOK_{name}", "").strip() for name in ("TOKEN", "SECRET"))
        if not (token or secret):
            raise InvalidValue(
                "the env file sets neither WEBHOOK_TOKEN nor WEBHOOK_SECRET",
                "Set one to a long random text, such as `openssl rand -hex 32` prints.",
            )
        return cls(token.encode(), (secret or token).encode())


class Handler(BaseHTTPRequestHandler):
    """Serves one request as it is made. `receive` records an event, and returns its fate."""

    protocol_version = "HTTP/1.1"  # Or curl waits a second for `100 Continue`.
    timeout = 10

    def __init__(
        self, caller: socket.socket, credentials: Credentials, receive: Callable[[Message], str]
    ) -> None:
        self._credentials, self._receive = credentials, receive
        super().__init__(caller, ("", 0), None)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        try:
            word = self._receive(self._message())
            status = _STATUSES.get(word, 503)
        except Rejected as rejected:
            status, word = rejected.status, str(rejected)
        self.send_response_only(status)
        if status == 401:
            self.send_header("WWW-Authenticate", "Bearer")
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(word) + 1))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(f"{word}\n".encode())
        self._linger()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since a caller may have put its token in the path."""

    def _message(self) -> Message:
        event = self._header("X-GitHub-Event")
        if self._has_token():
            body = b"".join(self._blocks(github.PAYLOAD_BYTES if event else EVENT_BYTES))
            key = self._header("Idempotency-Key") or self._header("X-GitHub-Delivery")
        else:
            body = self._signed_body()
            # Only the body is signed. Whoever saw the request could send it with any other id.
            key = f"body-{hashlib.sha256(body).hexdigest()[:32]}"
        text = github.text_of(event, body, EVENT_BYTES) if event else body.decode(errors="replace")
        room = self.path.partition("?")[0].strip("/") or "default"
        if max(len(key), len(room)) > _LONGEST_NAME:
            raise Rejected(400, f"an id or a path has at most {_LONGEST_NAME} characters")
        if not body.strip():
            raise Rejected(400, "the body is empty")
        if len(text.encode()) > EVENT_BYTES:
            raise _too_large(EVENT_BYTES)
        return Message(id=key or str(uuid.uuid4()), room=room, text=text, is_from_person=False)

    def _header(self, name: str) -> str:
        return self.headers.get(name, "").strip()

    def _has_token(self) -> bool:
        scheme, _, given = self._header("Authorization").partition(" ")
        token, given = self._credentials.token, given.strip()
        is_same = hmac.compare_digest(given.encode("latin-1"), token)  # As it was decoded.
        return bool(token) and scheme.lower() == "bearer" and is_same

    def _signed_body(self) -> bytes:
        """Return the body if its signature holds. Until then, little of it is in memory."""
        given = self._header("X-Hub-Signature-256").lower()
        if re.fullmatch("sha256=[0-9a-f]{64}", given):
            signature = hmac.new(self._credentials.secret, digestmod="sha256")
            with SpooledTemporaryFile(EVENT_BYTES) as spool:
                for block in self._blocks(github.PAYLOAD_BYTES):
                    signature.update(block)
                    spool.write(block)
                if hmac.compare_digest(given, f"sha256={signature.hexdigest()}"):
                    spool.seek(0)
                    return spool.read()
        raise Rejected(401, "the bearer token or the signature is missing or wrong")

    def _blocks(self, most: int) -> Iterator[bytes]:
        """Yield the body, which may have `most` bytes."""
        total = 0
        for size in self._sizes():
            if (total := total + size) > most:
                raise _too_large(most)
            while size:
                if not (block := self.rfile.read(min(size, _BLOCK_BYTES))):
                    raise Rejected(400, "the body is not as long as it says")
                size -= len(block)
                yield block

    def _sizes(self) -> Iterator[int]:
        """Yield the size of each chunk, which is then to be read. A plain body is one chunk."""
        if self._header("Transfer-Encoding").lower() != "chunked":
            yield _size(self._header("Content-Length"), "[0-9]", 10)
            return
        while size := _size(self._line().partition(";")[0].strip(), "[0-9a-fA-F]", 16):
            yield size
            if self.rfile.read(2) != b"\r\n":
                raise Rejected(400, "a chunk is longer than it says")

    def _line(self) -> str:
        line = self.rfile.readline(_LONGEST_LINE)
        return line.decode("latin-1") if line.endswith(b"\n") else ""

    def _linger(self) -> None:
        """Read what the caller still sends. Closing with that unread could cost it the answer."""
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(_LINGER_SECONDS)
        until = time.monotonic() + _LINGER_SECONDS
        while time.monotonic() < until and self.connection.recv(_BLOCK_BYTES):
            pass


def _size(text: str, digit: str, base: int) -> int:
    if not re.fullmatch(digit + "{1,16}", text):
        raise Rejected(400, "the length of the body or of a chunk is missing or malformed")
    return int(text, base)


def _too_large(most: int) -> Rejected:
    return Rejected(413, f"the body has more than {most:,} bytes")
