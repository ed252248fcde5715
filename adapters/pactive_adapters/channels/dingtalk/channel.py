"""`DingTalkChannel`, which hears on the Stream websocket and posts over HTTP."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath

from msgspec import Struct

from pactive_adapters.channels.dingtalk.api import MESSAGE_TOPIC, DingTalkApi
from pactive_adapters.channels.dingtalk.messages import OUTSIDER, PERSON, read_message
from pactive_adapters.channels.network import before_posting
from pactive_adapters.channels.websocket.channel import Delivery, WebSocketChannel
from pactive_adapters.channels.websocket.connection import Connection
from pactive_adapters.channels.websocket.content import check_size, harmless, outside_code
from pactive_adapters.channels.websocket.documents import as_json, parse
from pactive_adapters.extras import lack_of
from pactive_core.adapter import Refused, Upload

_MOST_BYTES = 15_000
_MOST_CHARACTERS = 3_800  # The service documents only the bytes. Other clients split here.


class _Headers(Struct, rename="camel"):
    message_id: str = ""
    topic: str = ""


class _Frame(Struct):
    type: str
    headers: _Headers
    data: str = "{}"


class DingTalkChannel(WebSocketChannel):
    variables = ("DINGTALK_CLIENT_ID", "DINGTALK_CLIENT_SECRET")
    default_url = "https://api.dingtalk.com"

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        client_id, secret = (env[name] for name in self.variables)
        self._api = DingTalkApi(self.url, client_id, secret, self.answer_seconds)

    @classmethod
    def lacks(cls) -> str | None:
        return lack_of("dingtalk", "httpx", "websockets")

    def log_in(self) -> str:
        self._api.new_token()  # A second websocket would take some of the messages.
        return "the app's bot"

    def connect(self) -> Connection:
        return self.open(self._api.socket_url())

    def heartbeat(self, connection: Connection) -> None:
        connection.ping()

    def on_frame(self, connection: Connection, frame: bytes) -> None:
        pushed = parse(frame, _Frame)
        topic = pushed.headers.topic
        if topic == MESSAGE_TOPIC:
            read = partial(read_message, pushed.data, self._api.download)
            self.deliver(Delivery(read, partial(_answer, connection, pushed, '{"response":null}')))
        elif topic == "disconnect":
            # The service closes it in 10 s. Until then it is read, and carries acknowledgements.
            if not connection.is_replaced:
                connection.is_replaced = True
                self.add_connection()
        elif pushed.type == "SYSTEM":
            _answer(connection, pushed, pushed.data)

    def fits(self, text: str) -> bool:
        return len(text) <= _MOST_CHARACTERS and len(_markdown(text).encode()) <= _MOST_BYTES

    def rates(self, room: str) -> tuple[tuple[int, float], ...]:
        return ((20, 60),)  # None is documented for an app's bot. This is a webhook robot's.

    def has_others(self, room: str, owner: str | None) -> bool:
        return not room.startswith((PERSON, OUTSIDER))

    def send(self, room: str, text: str, key: str) -> str | None:
        return self._post(room, "sampleMarkdown", _markdown(text))

    def send_file(self, room: str, file: Upload, key: str) -> str | None:
        check_size(file, 1, 20)
        with before_posting():
            media_id = self._api.upload(file)
        kind = PurePath(file.name).suffix[1:] or "file"
        values = {"mediaId": media_id, "fileName": file.name, "fileType": kind}
        return self._post(room, "sampleFile", as_json(values))

    def _post(self, room: str, template: str, values: str) -> str | None:
        if room.startswith(OUTSIDER):
            raise Refused("a bot cannot write to a person from outside its organisation")
        if room.startswith(PERSON):
            return self._api.send_to_person(room.removeprefix(PERSON), template, values)
        return self._api.send_to_group(room, template, values)


def _answer(connection: Connection, to: _Frame, data: str) -> None:
    headers = {"messageId": to.headers.message_id, "contentType": "application/json"}
    connection.send(as_json({"code": 200, "headers": headers, "message": "OK", "data": data}))


def _markdown(text: str) -> str:
    """Return the values of a Markdown message. Its title is what a notification shows."""
    text = harmless(text)
    title = " ".join(re.sub(r"[#*`>]", "", text[:200]).split())[:40] or "…"
    # DingTalk joins lines that do not end in two spaces.
    text = outside_code(lambda prose: re.sub(r"(?<!\n)\n(?!\n)", "  \n", prose), text)
    return as_json({"title": title, "text": text})
