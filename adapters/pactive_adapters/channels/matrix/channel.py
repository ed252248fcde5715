"""`MatrixChannel`, which follows `/sync` and posts through the homeserver.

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
    from pactive_adapters.channels.matrix.api import Api


class MatrixChannel(PollingChannel):
    """One account on one homeserver. A room is a Matrix room's id, which starts with `!`."""

    variables = ("MATRIX_ACCESS_TOKEN",)
    # The protocol names no time. Synapse keeps a transaction id for a day, and others for less.
    key_seconds = 30 * 60
    typing_seconds = 10

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        if "url" not in options:
            raise InvalidValue(
                "Matrix needs its homeserver's address, as in --option url=https://matrix.org"
            )
        self._url = checked_url(options["url"], "https://matrix.org")
        self._token = env.get("MATRIX_ACCESS_TOKEN", "")
        if not re.fullmatch("[!-~]+", self._token):
            raise InvalidValue("MATRIX_ACCESS_TOKEN must be one word of ASCII characters")

    @classmethod
    def lacks(cls) -> str | None:
        return lack_of("matrix", "nio", "markdown_it")

    def log_in(self) -> str:
        with self._api().connected() as session:
            return session.account()

    def listen(self, receiver: Receiver) -> None:
        from pactive_adapters.channels.matrix.sync import Listener

        with self._api().connected(self.stop) as session:
            Listener(session, receiver).run(self.poll_seconds)

    def fits(self, text: str) -> bool:
        from pactive_adapters.channels.matrix.dialect import fits

        return fits(text)

    def has_others(self, room: str, owner: str | None) -> bool:
        with self._api().connected() as session:
            readers = session.readers(room)
        # One is the bot's own account.
        return readers is None or len(readers - {owner}) > (1 if owner else 2)

    def send(self, room: str, text: str, key: str) -> str:
        from pactive_adapters.channels.matrix.dialect import text_content

        with self._api().connected() as session:
            return session.post(room, text_content(text), key)

    def send_file(self, room: str, file: Upload, key: str) -> str:
        from pactive_adapters.channels.matrix.dialect import file_content

        with self._api().connected() as session:
            return session.post(room, file_content(file, session.upload(file)), key)

    def show_typing(self, room: str, message_id: str) -> None:
        with self._api().connected() as session:
            session.show_typing(room, self.typing_seconds)

    def _api(self) -> "Api":
        from pactive_adapters.channels.matrix.api import Api

        return Api(self._url, self._token, self.request_seconds)
