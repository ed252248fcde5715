"""`WeComChannel`, which hears and posts on the one websocket that a bot may have."""

import time
from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from hashlib import md5
from queue import Empty, SimpleQueue
from typing import Any, ClassVar
from uuid import uuid4

from msgspec import Struct, field

from pactive_adapters.channels.network import (
    RETRY_SECONDS,
    before_posting,
    without_secrets,
)
from pactive_adapters.channels.websocket.channel import Delivery, WebSocketChannel
from pactive_adapters.channels.websocket.connection import Connection
from pactive_adapters.channels.websocket.content import check_size, harmless
from pactive_adapters.channels.websocket.documents import as_json, parse
from pactive_adapters.channels.wecom.messages import PERSON, read_message
from pactive_adapters.extras import lack_of
from pactive_core.adapter import LoginRefused, Refused, Upload

_MOST_BYTES = 20_480
_CHUNK_BYTES = 512 << 10
_BUSY = -1
_NOT_SUBSCRIBED = 846609
_TOO_FAST = {45009, 45033, 846607}


class _Headers(Struct):
    req_id: str = ""


class _Frame(Struct):
    """A push, which has a `cmd`, or the answer to a command, which has an `errcode`."""

    cmd: str = ""
    headers: _Headers = field(default_factory=_Headers)
    body: dict[str, Any] = {}
    errcode: int | None = None
    errmsg: str = ""


class _Stored(Struct):
    media_id: str


class WeComChannel(WebSocketChannel):
    variables = ("WECOM_BOT_ID", "WECOM_BOT_SECRET")
    default_url = "wss://openws.work.weixin.qq.com"
    displaced_seconds: ClassVar[float] = 60
    """The wait after another program took the bot's connection, so that the two do not fight."""

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self._bot_id, self._secret = (env[name] for name in self.variables)
        self._connection: Connection | None = None
        self._waiting: dict[str, SimpleQueue[_Frame | None]] = {}

    @classmethod
    def lacks(cls) -> str | None:
        return lack_of("wecom", "cryptography", "httpx", "websockets")

    def log_in(self) -> str:
        """Subscribe, which is the only test there is. It ends the connection of any listener."""
        self.connect().close()
        return "the bot"

    def connect(self) -> Connection:
        connection = self.open(self.url)
        try:
            self._subscribe(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def heartbeat(self, connection: Connection) -> None:
        connection.send(_command("ping")[1])

    def on_frame(self, connection: Connection, frame: bytes) -> None:
        pushed = parse(frame, _Frame)
        if pushed.cmd == "aibot_msg_callback":
            self.deliver(Delivery(partial(read_message, pushed.body, self.answer_seconds)))
        elif pushed.cmd == "aibot_event_callback":
            if pushed.body.get("event", {}).get("eventtype") == "disconnected_event":
                raise Refused("another program connected as this bot", self.displaced_seconds)
        elif waiting := self._waiting.get(pushed.headers.req_id):
            waiting.put(pushed)
        if pushed.errcode == _NOT_SUBSCRIBED:
            raise ConnectionError("the service has dropped the bot's subscription")

    def on_end(self) -> None:
        for waiting in self._waiting.copy().values():
            waiting.put(None)

    def fits(self, text: str) -> bool:
        return len(harmless(text).encode()) <= _MOST_BYTES

    def rates(self, room: str) -> tuple[tuple[int, float], ...]:
        return (30, 60), (1000, 3600)

    def has_others(self, room: str, owner: str | None) -> bool:
        return not room.startswith(PERSON)

    def send(self, room: str, text: str, key: str) -> str | None:
        self._post(room, "markdown", content=harmless(text))
        return None

    def send_file(self, room: str, file: Upload, key: str) -> str | None:
        check_size(file, 5, 20)
        with before_posting():
            media_id = self._upload(file)
        self._post(room, "file", media_id=media_id)
        return None

    def _subscribe(self, connection: Connection) -> None:
        request_id, command = _command("aibot_subscribe", bot_id=self._bot_id, secret=self._secret)
        connection.send(command)
        deadline = time.monotonic() + self.answer_seconds
        while frame := connection.read(deadline - time.monotonic()):
            if (answer := parse(frame, _Frame)).headers.req_id == request_id:
                return self._check(answer, LoginRefused)
            self.on_frame(connection, frame)
        raise ConnectionError("the service did not answer the login")

    def _post(self, room: str, kind: str, **content: str) -> None:
        with before_posting():  # A post into a connection that is dead would stay in doubt.
            self._ask("ping")
        self._request(
            "aibot_send_msg",
            chatid=room.removeprefix(PERSON),
            chat_type=1 if room.startswith(PERSON) else 2,
            msgtype=kind,
            **{kind: content},
        )

    def _upload(self, file: Upload) -> str:
        starts = range(0, len(file.content), _CHUNK_BYTES)
        upload_id = self._request(
            "aibot_upload_media_init",
            type="file",
            filename=file.name,
            total_size=len(file.content),
            total_chunks=len(starts),
            md5=md5(file.content, usedforsecurity=False).hexdigest(),
        ).get("upload_id")
        for index, start in enumerate(starts):
            chunk = b64encode(file.content[start : start + _CHUNK_BYTES]).decode()
            self._request(
                "aibot_upload_media_chunk",
                upload_id=upload_id,
                chunk_index=index,
                base64_data=chunk,
            )
        stored = self._request("aibot_upload_media_finish", upload_id=upload_id)
        return parse(stored, _Stored).media_id

    def _request(self, name: str, **body: object) -> dict[str, Any]:
        """Return the body of a command's answer, or raise the error that it reports."""
        self._check(answer := self._ask(name, **body))
        return answer.body

    def _ask(self, name: str, **body: object) -> _Frame:
        """Send a command on the listener's connection, and wait for its answer."""
        request_id, command = _command(name, **body)
        waiting = self._waiting[request_id] = SimpleQueue()
        try:
            if not (self._connection and self._connection.is_open):
                raise Refused("the bot is not connected", RETRY_SECONDS)
            self._connection.send(command)
            answer = waiting.get(timeout=self.answer_seconds)
        except Empty:
            answer = None
        finally:
            del self._waiting[request_id]
        if answer is None:
            raise ConnectionError("the service did not answer")
        return answer

    def _check(self, answer: _Frame, refusal: type[Refused] = Refused) -> None:
        code = answer.errcode
        if code == 0:
            return
        # The rest of its message is a request id, our address and a link.
        words = answer.errmsg.partition(", hint:")[0]
        detail = without_secrets(f"the service said: {words} ({code})", self._secret)
        if code in (None, _BUSY):
            raise ConnectionError(detail)
        if code in _TOO_FAST or code == _NOT_SUBSCRIBED:
            raise Refused(detail, RETRY_SECONDS)
        raise refusal(detail)


def _command(name: str, **body: object) -> tuple[str, str]:
    """Return a new request id, and the frame that has it."""
    request_id = f"{name}_{uuid4().hex}"
    frame: dict[str, object] = {"cmd": name, "headers": {"req_id": request_id}}
    return request_id, as_json(frame | {"body": body} if body else frame)
