"""`TelegramChannel`, which polls for updates and posts through the Bot API.

The other modules here need the extra, so each method imports them when it is called.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pactive_adapters.channels.blocking import PollingChannel
from pactive_adapters.channels.network import checked_url
from pactive_adapters.extras import lack_of
from pactive_core import InvalidValue
from pactive_core.adapter import Receiver, Upload

if TYPE_CHECKING:
    from pactive_adapters.channels.telegram.api import Api

_URL = "https://api.telegram.org"


class TelegramChannel(PollingChannel):
    """One bot. A room is a chat's id, followed in a topic by a colon and the topic's id."""

    variables = ("TELEGRAM_BOT_TOKEN",)
    keeps_seconds = 24 * 3600
    typing_seconds = 5

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self._url = checked_url(options.get("url", _URL), _URL)
        self._token = env.get("TELEGRAM_BOT_TOKEN", "")
        if not re.fullmatch(r"\d+:[\w-]+", self._token, re.ASCII):
            raise InvalidValue(
                "TELEGRAM_BOT_TOKEN must be as BotFather gave it: digits, a colon and a key"
            )

    @classmethod
    def lacks(cls) -> str | None:
        return lack_of("telegram", "telegram", "markdown_it")

    def log_in(self) -> str:
        return self._api().log_in()

    def listen(self, receiver: Receiver) -> None:
        from pactive_adapters.channels.telegram.updates import listen

        listen(self._api(), receiver, self.stop, self.poll_seconds)

    def fits(self, text: str) -> bool:
        from pactive_adapters.channels.telegram.dialect import fits

        return fits(text)

    def rates(self, room: str) -> tuple[tuple[int, float], ...]:
        return ((1, 1), (20, 60)) if self.has_others(room, None) else ((1, 1),)

    def has_others(self, room: str, owner: str | None) -> bool:
        return room.startswith("-")  # A group's id. Nobody can join a direct chat.

    def send(self, room: str, text: str, key: str) -> str:
        from pactive_adapters.channels.telegram.dialect import to_html

        return self._api().send(room, to_html(text))

    def send_file(self, room: str, file: Upload, key: str) -> str:
        return self._api().send_file(room, file)

    def show_typing(self, room: str, message_id: str) -> None:
        self._api().show_typing(room)

    def _api(self) -> "Api":
        from pactive_adapters.channels.telegram.api import Api

        return Api(self._url, self._token, self.request_seconds)
