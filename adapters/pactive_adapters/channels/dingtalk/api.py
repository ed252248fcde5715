"""DingTalk's HTTP API, and what its errors mean."""

import re
from typing import Any, TypeVar
from urllib.parse import urlencode

from msgspec import Struct

from pactive_adapters.channels.network import RETRY_SECONDS
from pactive_adapters.channels.websocket.documents import Malformed, parse
from pactive_adapters.channels.websocket.web import Lapsed, TokenApi, download, request
from pactive_core.adapter import LoginRefused, Refused, Upload

T = TypeVar("T")

MESSAGE_TOPIC = "/v1.0/im/bot/messages/get"

# The numbers are those of the older API, which still takes the uploads.
_TOO_FAST = re.compile(r"too\.?fast|too\.many\.|QpsLimit|^Throttling|^(90002|90018)$", re.I)
_LAPSED = re.compile(r"InvalidAuthentication|token\.(invalid|notExisted)|^(40014|42001)$")


class _Error(Struct):
    code: str | int = ""
    message: str = ""
    errcode: int = 0
    errmsg: str = ""


class _Token(Struct, rename="camel"):
    access_token: str
    expire_in: int


class _Gateway(Struct):
    endpoint: str
    ticket: str


class _Sent(Struct, rename="camel"):
    process_query_key: str | None = None
    invalid_staff_id_list: list[str] = []
    filtered_staff_id_list: list[str] = []
    flow_controlled_staff_id_list: list[str] = []


class _Download(Struct, rename="camel"):
    download_url: str


class _Media(Struct):
    media_id: str


class DingTalkApi(TokenApi):
    def new_token(self) -> tuple[str, float]:
        body = {"appKey": self.app_id, "appSecret": self.secret}
        token = self._post(f"{self.url}/v1.0/oauth2/accessToken", _Token, is_login=True, json=body)
        return token.access_token, token.expire_in

    def socket_url(self) -> str:
        """Return the address of a new websocket. Its ticket serves once."""
        body = {
            "clientId": self.app_id,
            "clientSecret": self.secret,
            "subscriptions": [{"type": "CALLBACK", "topic": MESSAGE_TOPIC}],
        }
        url = f"{self.url}/v1.0/gateway/connections/open"
        gateway = self._post(url, _Gateway, is_login=True, json=body)
        return f"{gateway.endpoint}?{urlencode({'ticket': gateway.ticket})}"

    def send_to_group(self, conversation_id: str, template: str, values: str) -> str | None:
        return self._send(
            "groupMessages/send", template, values, openConversationId=conversation_id
        )

    def send_to_person(self, staff_id: str, template: str, values: str) -> str | None:
        return self._send("oToMessages/batchSend", template, values, userIds=[staff_id])

    def upload(self, file: Upload) -> str:
        url = self.url.replace("://api.", "://oapi.") + "/media/upload"
        form, files = {"type": "file"}, {"media": (file.name, file.content, file.mime)}
        return self.with_token(
            lambda token: self._post(
                url, _Media, params={"access_token": token}, data=form, files=files
            )
        ).media_id

    def download(self, code: str, limit: int) -> bytes:
        found = self._as_bot("messageFiles/download", _Download, downloadCode=code)
        return download(found.download_url, self.timeout, limit)

    def _send(self, path: str, template: str, values: str, **to: object) -> str | None:
        sent = self._as_bot(path, _Sent, msgKey=template, msgParam=values, **to)
        # These come with a status of 200, since the call is meant for many people at once.
        if sent.flow_controlled_staff_id_list:
            raise Refused("the service said: too many messages to this person", RETRY_SECONDS)
        if sent.invalid_staff_id_list or sent.filtered_staff_id_list:
            raise Refused("the service said: the bot cannot write to this person")
        if not sent.process_query_key:
            raise Malformed("the service did not confirm the message")
        return sent.process_query_key

    def _as_bot(self, path: str, kind: type[T], **fields: object) -> T:
        url, body = f"{self.url}/v1.0/robot/{path}", {"robotCode": self.app_id, **fields}
        return self.with_token(
            lambda token: self._post(
                url, kind, json=body, headers={"x-acs-dingtalk-access-token": token}
            )
        )

    def _post(self, url: str, kind: type[T], *, is_login: bool = False, **parts: Any) -> T:
        with request("POST", url, self.timeout, **parts) as response:
            body = response.read()
        try:
            error = parse(body, _Error)
        except Malformed:
            error = _Error()
        if response.is_success and not error.errcode:
            return parse(body, kind)
        code = str(error.code or error.errcode or "")
        detail = self.detail(response, code, error.message or error.errmsg)
        if response.status_code == 429 or _TOO_FAST.search(code):
            raise Refused(detail, RETRY_SECONDS)
        if error.errcode == -1 or not (response.is_client_error or error.errcode):
            raise ConnectionError(detail)
        if is_login and (code or response.status_code == 401):
            raise LoginRefused(detail)
        if response.status_code == 401 or _LAPSED.search(code):
            raise Lapsed(detail, RETRY_SECONDS)
        raise Refused(detail)
