"""Feishu's HTTP API, and what its errors mean."""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import Struct

from pactive_adapters.channels.network import RETRY_SECONDS, read_file
from pactive_adapters.channels.websocket.documents import Malformed, parse
from pactive_adapters.channels.websocket.web import Lapsed, TokenApi, request
from pactive_core.adapter import LoginRefused, Refused, Upload

if TYPE_CHECKING:
    from httpx import Response

_TOO_FAST = {11232, 11233, 230020, 99991400}
_LAPSED = {99991661, 99991663, 99991664, 99991665, 99991668}
_IN_DOUBT = {1, 230049, 1000040343}  # Busy; the message is still being sent; an internal error.
_ASIDE_SECONDS = 2
"""The wait for what a message or a post can do without. An acknowledgement is due in 3 s."""


class Bot(Struct):
    open_id: str
    app_name: str = ""


class _Answer(Struct):
    code: int
    msg: str = ""
    data: dict[str, Any] = {}
    bot: Bot | None = None
    tenant_access_token: str = ""
    expire: int = 0

    def field(self, name: str) -> str:
        if not isinstance(value := self.data.get(name), str):
            raise Malformed(f"the service's answer has no {name}")
        return value


class FeishuApi(TokenApi):
    def new_token(self) -> tuple[str, float]:
        body = {"app_id": self.app_id, "app_secret": self.secret}
        answer = self._log_in("/open-apis/auth/v3/tenant_access_token/internal", body)
        return answer.tenant_access_token, answer.expire

    def socket_url(self) -> str:
        body = {"AppID": self.app_id, "AppSecret": self.secret}
        return self._log_in("/callback/ws/endpoint", body).field("URL")

    def bot(self) -> Bot:
        if not (bot := self._call("GET", "bot/v3/info").bot):
            raise LoginRefused("the app has no bot")
        return bot

    def send(self, chat_id: str, kind: str, content: str, key: str) -> str:
        body = {"receive_id": chat_id, "msg_type": kind, "content": content, "uuid": key}
        answer = self._call("POST", "im/v1/messages?receive_id_type=chat_id", json=body)
        return answer.field("message_id")

    def message(self, message_id: str) -> object:
        """Return a message that was sent earlier, as JSON."""
        items = self._call("GET", _path(message_id), _ASIDE_SECONDS).data.get("items")
        return items[0] if items else None

    def react(self, message_id: str, emoji: str) -> str:
        body = {"reaction_type": {"emoji_type": emoji}}
        answer = self._call("POST", _path(message_id, "reactions"), _ASIDE_SECONDS, json=body)
        return answer.field("reaction_id")

    def remove_reaction(self, message_id: str, reaction_id: str) -> None:
        self._call("DELETE", _path(message_id, "reactions", reaction_id), _ASIDE_SECONDS)

    def upload(self, file: Upload) -> str:
        form = {"file_type": "stream", "file_name": file.name}
        files = {"file": (file.name, file.content, file.mime)}
        return self._call("POST", "im/v1/files", data=form, files=files).field("file_key")

    def download(self, message_id: str, kind: str, key: str, limit: int) -> bytes:
        url = f"{self.url}/open-apis/{_path(message_id, 'resources', key)}?type={kind}"

        def get(token: str) -> bytes:
            with request("GET", url, self.timeout, headers=_bearer(token)) as response:
                if response.is_error:
                    self._checked(response)
                return read_file(response, limit)

        return self.with_token(get)

    def _log_in(self, path: str, body: dict[str, str]) -> _Answer:
        with request("POST", self.url + path, self.timeout, json=body) as response:
            return self._checked(response, LoginRefused)

    def _call(self, method: str, path: str, timeout: float | None = None, **parts: Any) -> _Answer:
        def call(token: str) -> _Answer:
            url, seconds = f"{self.url}/open-apis/{path}", timeout or self.timeout
            with request(method, url, seconds, headers=_bearer(token), **parts) as response:
                return self._checked(response)

        return self.with_token(call)

    def _checked(self, response: "Response", refusal: type[Refused] = Refused) -> _Answer:
        try:
            answer = parse(response.read(), _Answer)
        except Malformed:
            if response.is_success:
                raise
            answer, refusal = _Answer(0), Refused  # A proxy, or a wrong address.
        if response.is_success and not answer.code:
            return answer
        detail = self.detail(response, answer.code, answer.msg)
        if response.status_code == 429 or answer.code in _TOO_FAST:
            reset = response.headers.get("x-ogw-ratelimit-reset", "")
            raise Refused(detail, int(reset) if reset.isdecimal() else 1)
        if answer.code in _LAPSED:
            raise Lapsed(detail, RETRY_SECONDS)
        if answer.code in _IN_DOUBT or response.is_server_error:
            raise ConnectionError(detail)
        raise refusal(detail)


def _path(message_id: str, *more: str) -> str:
    return "im/v1/messages/" + "/".join(quote(part, safe="") for part in (message_id, *more))


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
