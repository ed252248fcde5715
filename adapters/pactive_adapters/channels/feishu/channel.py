"""`FeishuChannel`, which hears on the long connection and posts over HTTP.

It does not use the maker's websocket client, which has no way to stop, runs on one event loop for
the whole process, and calls its handler on that loop, so that a slow one holds up the pings.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qs, urlsplit

from pactive_adapters.channels.feishu import frames
from pactive_adapters.channels.feishu.api import FeishuApi
from pactive_adapters.channels.feishu.messages import Reader
from pactive_adapters.channels.network import before_posting
from pactive_adapters.channels.websocket.channel import Delivery, WebSocketChannel
from pactive_adapters.channels.websocket.connection import Connection
from pactive_adapters.channels.websocket.content import check_size, harmless
from pactive_adapters.channels.websocket.documents import as_json
from pactive_adapters.extras import lack_of
from pactive_core.adapter import Refused, Upload

_MOST_BYTES = 20_000  # The limit is 30 KB, but counts the styles that the service makes of it.


class FeishuChannel(WebSocketChannel):
    variables = ("FEISHU_APP_ID", "FEISHU_APP_SECRET")
    default_url = "https://open.feishu.cn"
    key_seconds = 3600
    typing_seconds = 3600  # A reaction stays until the room's next post removes it.

    _reader: Reader
    _service_id: int

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        app_id, secret = (env[name] for name in self.variables)
        self._api = FeishuApi(self.url, app_id, secret, self.answer_seconds)
        self._parts = frames.Parts()
        self._typing: dict[str, dict[str, str]] = {}
        """For each room, the messages that have our reaction, and its id."""

    @classmethod
    def lacks(cls) -> str | None:
        return lack_of("feishu", "httpx", "websockets")

    def log_in(self) -> str:
        return f"the bot {self._api.bot().app_name}"

    def connect(self) -> Connection:
        self._reader = Reader(self._api, self._api.bot().open_id)
        url = self._api.socket_url()
        self._service_id = int(parse_qs(urlsplit(url).query).get("service_id", ["0"])[0])
        return self.open(url)

    def heartbeat(self, connection: Connection) -> None:
        connection.send(frames.ping(self._service_id))

    def on_frame(self, connection: Connection, frame: bytes) -> None:
        pushed = frames.read_frame(frame)
        if pushed.headers.get("type") == "event" and (event := self._parts.join(pushed)):
            acknowledge = partial(connection.send, pushed.answer(b'{"code":200}'))
            self.deliver(Delivery(partial(self._reader.read, event), acknowledge))

    def fits(self, text: str) -> bool:
        # The content is JSON within the request's JSON, and so is escaped twice.
        return len(as_json(_rich_text(text)).encode()) <= _MOST_BYTES

    def rates(self, room: str) -> tuple[tuple[int, float], ...]:
        return ((4, 1),)  # The limit is 5, and the bots of a group share it.

    def send(self, room: str, text: str, key: str) -> str | None:
        self._end_typing(room)
        return self._api.send(room, "post", _rich_text(text), key)

    def send_file(self, room: str, file: Upload, key: str) -> str | None:
        check_size(file, 1, 30)
        self._end_typing(room)
        with before_posting():
            file_key = self._api.upload(file)
        return self._api.send(room, "file", as_json({"file_key": file_key}), key)

    def show_typing(self, room: str, message_id: str) -> None:
        if message_id not in self._typing.get(room, ()):
            reaction_id = self._api.react(message_id, "Typing")
            self._typing.setdefault(room, {})[message_id] = reaction_id

    def _end_typing(self, room: str) -> None:
        for message_id, reaction_id in self._typing.pop(room, {}).items():
            with suppress(Refused, ConnectionError):  # The post matters more.
                self._api.remove_reaction(message_id, reaction_id)


def _rich_text(text: str) -> str:
    return as_json({"zh_cn": {"content": [[{"tag": "md", "text": harmless(text)}]]}})
