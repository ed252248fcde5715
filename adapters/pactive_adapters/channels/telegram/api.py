"""The Bot API's calls, with errors that say whether anything was done, and that hold no token."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, TypeVar

import httpx
import msgspec
from telegram import Bot, InputFile, LinkPreviewOptions, Message
from telegram.constants import ChatAction, FileSizeLimit, ParseMode
from telegram.error import TelegramError
from telegram.request import HTTPXRequest

from pactive_adapters.channels.blocking import Connection, Stop, connect, transfer_seconds
from pactive_adapters.channels.network import RETRY_SECONDS, is_loopback, read_file, tls
from pactive_adapters.json_lines import decoded
from pactive_core.adapter import LoginRefused, Refused, Upload

T = TypeVar("T")

# Two pollers end each other's requests, so coming back at once would keep both from working.
CONFLICT_SECONDS = 30
_TOKEN_IN_URL = re.compile(r"/bot\d+(:|%3A)[\w-]+")


def _masked(text: str) -> str:
    return _TOKEN_IN_URL.sub("/bot***", text)


def _mask_record(record: logging.LogRecord) -> bool:
    if _TOKEN_IN_URL.search(text := record.getMessage()):
        record.msg, record.args = _masked(text), ()
    return True


# Both libraries log addresses, and each address has the token in it.
for _name in ("httpx", "telegram.Bot", "telegram.request.BaseRequest"):
    logging.getLogger(_name).addFilter(_mask_record)


class _Parameters(msgspec.Struct):
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


class _Failure(msgspec.Struct):
    description: str = ""
    parameters: _Parameters = msgspec.field(default_factory=_Parameters)


class _Rejected(TelegramError):
    """An answer with a status from 400 to 499, after which nothing was done."""

    def __init__(self, status: int, body: bytes) -> None:
        failure = decoded(body, _Failure) or _Failure()
        super().__init__(_masked(f"Telegram answered {status}: {failure.description}".rstrip(": ")))
        self.status, self.parameters = status, failure.parameters

    def refusal(self) -> Refused:
        if self.status == 401:
            return LoginRefused(f"{self.message}; check TELEGRAM_BOT_TOKEN")
        usual = {409: CONFLICT_SECONDS, 429: RETRY_SECONDS}.get(self.status)
        return Refused(self.message, self.parameters.retry_after or usual)


class _Request(HTTPXRequest):
    """Keeps the status of a refusal. The SDK reports some as it does a broken connection."""

    async def do_request(self, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        status, body = await super().do_request(*args, **kwargs)
        if 400 <= status < 500:
            raise _Rejected(status, body)
        return status, body


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Replace the libraries' errors, and drop their causes, which may hold the token."""
    try:
        yield
    except _Rejected as error:
        raise error.refusal() from None
    except (TelegramError, httpx.HTTPError) as error:
        detail = _masked(str(error) or type(error).__name__)[:200]
        if isinstance(error.__cause__, httpx.ConnectError | httpx.ProxyError):
            raise Refused(f"cannot reach Telegram: {detail}", RETRY_SECONDS) from None
        if isinstance(error.__cause__, httpx.ConnectTimeout):
            raise Refused("cannot reach Telegram: timed out", RETRY_SECONDS) from None
        raise ConnectionError(f"the request to Telegram failed: {detail}") from None


def _address(room: str) -> tuple[int, int | None]:
    if not (match := re.fullmatch(r"(-?\d+)(?::(\d+))?", room, re.ASCII)):
        raise Refused(f"{room!r} is not a Telegram chat's id, such as 12345 or -10012345:7")
    return int(match[1]), int(match[2]) if match[2] else None


@dataclass(frozen=True)
class Api:
    """One bot's calls. Each post opens a connection, since a stale one would leave it in doubt."""

    url: str
    token: str = field(repr=False)
    seconds: float

    @contextmanager
    def connected(self, stop: Stop | None = None) -> Iterator[Connection[Bot]]:
        with _plain_errors(), connect(self._bot(), stop) as connection:
            yield connection

    def id_of(self, message: Message) -> str:
        """Return a unique id. Telegram numbers messages anew for each chat, and for each bot."""
        return f"{self.token.partition(':')[0]}:{message.chat_id}:{message.message_id}"

    def log_in(self) -> str:
        with self.connected() as connection:
            account = connection.call(Bot.get_me, self.seconds)
            if connection.call(Bot.get_webhook_info, self.seconds).url:
                raise Refused(
                    f"{account.name} has a webhook, which gets its messages; "
                    "remove that with deleteWebhook, or use another bot"
                )
        return account.name

    def send(self, room: str, html: str) -> str:
        return self._post(
            room,
            lambda bot, chat, topic: bot.send_message(
                chat,
                html,
                message_thread_id=topic,
                parse_mode=ParseMode.HTML,
                link_preview_options=LinkPreviewOptions(is_disabled=True),
            ),
        )

    def send_file(self, room: str, file: Upload) -> str:
        """Post it as a document, since Telegram would compress a photo."""
        if len(file.content) > FileSizeLimit.FILESIZE_UPLOAD:
            raise Refused("Telegram takes no file of more than 50 MB from a bot")
        # The request lives on in a reference cycle, and so would bytes that it was given.
        with BytesIO(file.content) as stream:
            document = InputFile(stream, file.name, read_file_handle=False)
            document.mimetype = file.mime
            return self._post(
                room,
                lambda bot, chat, topic: bot.send_document(
                    chat, document, message_thread_id=topic, write_timeout=None
                ),
                len(file.content),
            )

    def show_typing(self, room: str) -> None:
        self._in_room(
            room, lambda bot, chat, topic: bot.send_chat_action(chat, ChatAction.TYPING, topic)
        )

    def download(self, file_id: str, most: int) -> bytes:
        """Return a file's content, as `Attachment.fetch` does. The SDK would read all of it."""
        with self.connected() as connection:
            address = connection.call(lambda bot: bot.get_file(file_id), self.seconds).file_path
        if not address or not address.startswith(self.url):
            raise Refused("Telegram gave no address for the file")
        stream = httpx.stream("GET", address, timeout=self.seconds, **self._client_settings)
        with _plain_errors(), stream as response:
            return read_file(response, most)

    @property
    def _client_settings(self) -> dict[str, Any]:
        """Share one TLS context, which takes 1 MiB, and give no proxy an address without TLS."""
        return {"verify": tls(), "trust_env": not is_loopback(self.url)}

    def _post(
        self, room: str, post: Callable[[Bot, int, int | None], Awaitable[Message]], size: int = 0
    ) -> str:
        return self.id_of(self._in_room(room, post, size))

    def _in_room(
        self, room: str, request: Callable[[Bot, int, int | None], Awaitable[T]], size: int = 0
    ) -> T:
        chat, topic = _address(room)

        async def following(bot: Bot) -> T:
            try:
                return await request(bot, chat, topic)
            except _Rejected as error:
                # A group gets a new id when it becomes a supergroup.
                if not (moved := error.parameters.migrate_to_chat_id):
                    raise
            return await request(bot, moved, topic)

        with self.connected() as connection:
            return connection.call(following, self.seconds + transfer_seconds(size))

    @asynccontextmanager
    async def _bot(self) -> AsyncIterator[Bot]:
        """Give a bot that is not initialized, since that step puts the token in its error."""
        request = _Request(
            connect_timeout=self.seconds / 2,  # Before the call's, which would leave it in doubt.
            read_timeout=None,
            write_timeout=None,
            httpx_kwargs=self._client_settings,
        )
        async with request:
            yield Bot(self.token, f"{self.url}/bot", f"{self.url}/file/bot", request, request)
