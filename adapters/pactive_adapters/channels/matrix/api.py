"""The homeserver's calls, with errors that say whether anything was done."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import aiohttp
import nio  # type: ignore[import-untyped]

from pactive_adapters.channels.blocking import Connection, Stop, connect, transfer_seconds
from pactive_adapters.channels.network import (
    RETRY_SECONDS,
    before_posting,
    without_secrets,
)
from pactive_core.adapter import LoginRefused, Refused, Upload

# The daemon does the retrying, and `Connection` keeps the time.
_CONFIG = nio.AsyncClientConfig(
    max_limit_exceeded=0, max_timeouts=0, request_timeout=0, encryption_enabled=False
)
# With no handler, Python would print each event that the SDK finds odd, text and all.
logging.getLogger("nio").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Api:
    """An account's address and token."""

    url: str
    token: str = field(repr=False)
    seconds: float

    @contextmanager
    def connected(self, stop: Stop | None = None) -> Iterator["Session"]:
        sent: list[object] = []
        with connect(self._client(sent), stop) as connection:
            yield Session(self, connection, sent)

    def download(self, media: str, most: int) -> bytes:
        """Return the content of `SERVER/ID`, as `Attachment.fetch` does."""
        with self.connected() as session:
            return session.download(media, most)

    @asynccontextmanager
    async def _client(self, sent: list[object]) -> AsyncIterator[Any]:
        async def note(_session: object, _context: object, request: object) -> None:
            sent.append(request)

        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(note)
        client = nio.AsyncClient(self.url, config=_CONFIG)
        client.access_token = self.token
        async with aiohttp.ClientSession(trace_configs=[trace]) as client.client_session:
            yield client


@dataclass(frozen=True)
class Session:
    """The calls on one connection."""

    api: Api
    connection: Connection[Any]
    sent: list[object]
    """The requests that the last call wrote. aiohttp repeats one whose connection ends."""

    def call(self, request: Callable[[Any], Awaitable[Any]], extra_seconds: float = 0) -> Any:
        """Return what a method of the SDK's client does, or raise where that is an error."""
        self.sent.clear()
        try:
            response = self.connection.call(request, self.api.seconds + extra_seconds)
        except (aiohttp.ClientError, TimeoutError) as error:
            detail = self._masked(str(error) or type(error).__name__)
            if not self.sent:
                raise Refused(f"cannot reach the homeserver: {detail}", RETRY_SECONDS) from None
            raise ConnectionError(f"the request to the homeserver failed: {detail}") from None
        if isinstance(response, nio.ErrorResponse):
            raise self._error(response)
        return response

    def look_up(self, request: Callable[[Any], Awaitable[Any]]) -> Any:
        """Do as `call` does, but return None for what is gone or that the account may not see."""
        try:
            return self.call(request)
        except Refused as refusal:
            if refusal.retry_after or isinstance(refusal, LoginRefused):
                raise
            return None

    def account(self) -> str:
        found = self.call(lambda client: client.whoami())
        if not found.device_id:
            raise LoginRefused(
                "MATRIX_ACCESS_TOKEN has no device, so the homeserver could post a reply twice; "
                "get one by logging in"
            )
        return str(found.user_id)

    def readers(self, room: str) -> set[str] | None:
        """Return who is in the room or invited now, or None if anyone may be reading it."""
        if not (state := self.look_up(lambda client: client.room_get_state(room))):
            return None
        members = set()
        for event in state.events:
            kind, content = event["type"], event["content"]
            if kind == "m.room.member" and content.get("membership") in ("join", "invite"):
                members.add(event["state_key"])
            elif content.get("history_visibility") == "world_readable":
                return None
        return members

    def post(self, room: str, content: dict[str, object], key: str) -> str:
        posted = self.call(lambda client: client.room_send(room, "m.room.message", content, key))
        return str(posted.event_id)

    @before_posting()
    def upload(self, file: Upload) -> str:
        """Store a file, and return its address. No room shows it yet."""
        size = len(file.content)

        async def request(client: Any) -> Any:
            with BytesIO(file.content) as stream:
                return (await client.upload(stream, file.mime, file.name, filesize=size))[0]

        limit = self.call(lambda client: client.content_repository_config()).upload_size
        if limit and size > limit:  # Synapse would only end the connection.
            raise Refused(f"the homeserver takes no file of more than {limit:,} bytes")
        return str(self.call(request, transfer_seconds(size)).content_uri)

    def download(self, media: str, most: int) -> bytes:
        """Read a file in pieces. The SDK's own call would read all of it."""
        path = f"/_matrix/client/v1/media/download/{media}"
        headers = {"Authorization": f"Bearer {self.api.token}"}
        response = self.call(lambda client: client.send("GET", path, headers=headers))
        content = bytearray()
        try:
            if not response.ok:
                raise ConnectionError(f"the homeserver answered {response.status} for the file")
            while len(content) <= most:
                if not (chunk := self._read(response)):
                    break
                content += chunk
        finally:
            response.close()
        return bytes(content)

    def show_typing(self, room: str, seconds: float) -> None:
        self.account()  # This tells the SDK whose typing it is.
        self.call(lambda client: client.room_typing(room, timeout=int(seconds * 1000)))

    def _read(self, response: aiohttp.ClientResponse) -> bytes:
        return self.connection.call(lambda _: response.content.readany(), self.api.seconds)

    def _error(self, response: Any) -> Exception:
        status = response.transport_response.status
        said = f"{response.status_code}: {response.message}" if response.status_code else ""
        detail = self._masked(f"the homeserver answered {status} {said or 'without a result'}")
        if not 400 <= status < 500 or len(self.sent) > 1:
            return ConnectionError(detail)
        if status == 401:
            return LoginRefused(f"{detail.rstrip('.')}; check MATRIX_ACCESS_TOKEN")
        if status == 429:
            header = response.transport_response.headers.get("Retry-After", "")
            usual = int(header) if header.isdecimal() else RETRY_SECONDS
            return Refused(detail, (response.retry_after_ms or 0) / 1000 or usual)
        return Refused(detail)

    def _masked(self, text: str) -> str:
        return without_secrets(text, self.api.token)
