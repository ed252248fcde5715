"""Reads the messages that WeCom pushes."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct, field

from pactive_adapters.channels.websocket.content import Content, unknown_kind, with_content
from pactive_adapters.channels.websocket.documents import Malformed, parse
from pactive_adapters.channels.wecom.files import attachment
from pactive_core.adapter import Message

PERSON = "user:"
"""Starts the room of a direct chat, which has no id but the person's."""

_FILE_NAMES = {"image": "image.png", "video": "video.mp4", "file": "file"}
# A mention is plain text, and the bot is not told its own name. Of several, none is surely ours.
_MENTION = re.compile(r"\A\s*@\S++\s*+(?!@)")


class _Sender(Struct):
    userid: str | None = None


class _Pushed(Struct):
    msgid: str
    chattype: str
    sender: _Sender = field(name="from", default_factory=_Sender)
    chatid: str = ""
    msgtype: str = ""
    quote: dict[str, Any] = {}


class _Part(Struct):
    content: str = ""
    url: str = ""
    aeskey: str = ""
    msg_item: list[dict[str, Any]] = []


def read_message(body: dict[str, Any], timeout: float) -> Message:
    pushed = parse(body, _Pushed)
    is_direct, sender = pushed.chattype == "single", pushed.sender.userid
    if not (sender if is_direct else pushed.chatid):
        raise Malformed("the service sent a message that names no chat")
    message = Message(
        id=pushed.msgid,
        room=f"{PERSON}{sender}" if is_direct else pushed.chatid,
        text="",
        sender=sender,
        is_direct=is_direct,
        mention=not is_direct,  # A group passes on nothing else.
        is_from_person=bool(sender),
        quote=_quote(pushed.quote),
    )
    return with_content(message, partial(_content, body, is_direct, timeout))


def _content(body: dict[str, Any], is_direct: bool, timeout: float) -> Content:
    parts = list(_parts(body))
    text = "\n".join(part.content for _, part in parts if part.content)
    files = tuple(
        attachment(part.url, part.aeskey, _FILE_NAMES.get(kind, "file"), timeout)
        for kind, part in parts
        if part.url and kind in _FILE_NAMES
    )
    if not text and not files:
        return unknown_kind(str(body.get("msgtype")))
    return Content(text if is_direct else _MENTION.sub("", text), files)


def _parts(body: dict[str, Any]) -> Iterator[tuple[str, _Part]]:
    """Yield the kind and content of a message, and of each item if it is a mixed one."""
    kind = str(body.get("msgtype"))
    part = parse(body.get(kind, {}), _Part)
    yield kind, part
    for item in part.msg_item:
        yield from _parts(item)


def _quote(quoted: dict[str, Any]) -> str:
    try:
        return "\n".join(part.content for _, part in _parts(quoted) if part.content)
    except Malformed:
        return ""
