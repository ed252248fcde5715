"""Reads the events that Feishu pushes."""

import re
from functools import partial
from typing import Any

from msgspec import Struct, field

from pactive_adapters.channels.feishu.api import FeishuApi
from pactive_adapters.channels.websocket.content import Content, unknown_kind, with_content
from pactive_adapters.channels.websocket.documents import parse
from pactive_core.adapter import Attachment, Message, Refused

_FILE_NAMES = {"audio": "audio.opus", "media": "video.mp4"}
_KINDS = {"text", "post", "image", "file", *_FILE_NAMES}


class _Ids(Struct):
    open_id: str | None = None


class _Mention(Struct):
    key: str
    id: _Ids | str = ""
    """An event has all of a person's ids here, and a fetched message only the open id."""
    name: str = ""

    def is_of(self, open_id: str) -> bool:
        return open_id == (self.id if isinstance(self.id, str) else self.id.open_id)


class _Sender(Struct):
    sender_type: str = ""
    sender_id: _Ids = field(default_factory=_Ids)
    id: str = ""


class _Pushed(Struct):
    message_id: str
    chat_id: str
    chat_type: str = ""
    message_type: str = ""
    content: str = "{}"
    parent_id: str = ""
    mentions: list[_Mention] = []


class _Received(Struct):
    sender: _Sender
    message: _Pushed


class _Event(Struct):
    header: dict[str, Any] = {}
    event: Any = None


class _Fetched(Struct):
    sender: _Sender
    msg_type: str
    body: dict[str, str]
    mentions: list[_Mention] = []


class _Node(Struct):
    """The content of a message, or one piece of rich text."""

    tag: str = ""
    text: str = ""
    href: str = ""
    user_id: str = ""
    user_name: str = ""
    language: str = ""
    emoji_type: str = ""
    image_key: str = ""
    file_key: str = ""
    file_name: str = ""
    title: str = ""
    content: list[list["_Node"]] = []
    files: list["_Node"] = []


class Reader:
    """Turns events into messages, for the bot that has the given open id."""

    def __init__(self, api: FeishuApi, bot_id: str) -> None:
        self._api, self._bot_id = api, bot_id

    def read(self, payload: bytes) -> Message | None:
        event = parse(payload, _Event)
        if event.header.get("event_type") != "im.message.receive_v1":
            return None
        received = parse(event.event, _Received)
        pushed, sender = received.message, received.sender.sender_id.open_id or None
        if sender == self._bot_id:
            return None
        quote, is_to_bot = self._parent(pushed.parent_id) if pushed.parent_id else ("", False)
        is_person = received.sender.sender_type == "user" and sender is not None
        message = Message(
            id=pushed.message_id,
            room=pushed.chat_id,
            text="",
            sender=sender,
            is_direct=pushed.chat_type == "p2p",
            mention=is_to_bot or any(each.is_of(self._bot_id) for each in pushed.mentions),
            is_from_person=is_person and pushed.message_type != "merge_forward",
            reply_to=pushed.parent_id or None,
            quote=quote,
        )
        parts = pushed.message_id, pushed.message_type, pushed.content, pushed.mentions
        return with_content(message, partial(self._content, *parts))

    def _parent(self, message_id: str) -> tuple[str, bool]:
        """Return the text of a message that was replied to, and whether the bot wrote it."""
        try:
            parent = parse(self._api.message(message_id), _Fetched)
            body = parent.body.get("content", "")
            text = self._content(message_id, parent.msg_type, body, parent.mentions).text
        except (Refused, ConnectionError):  # It was recalled, or the app may not read messages.
            return "", False
        return text.strip(), parent.sender.id in (self._api.app_id, self._bot_id)

    def _content(self, message_id: str, kind: str, body: str, mentions: list[_Mention]) -> Content:
        if kind not in _KINDS:
            return unknown_kind(kind)
        whole = parse(body, _Node)
        names = {m.key: "" if m.is_of(self._bot_id) else f"@{m.name}" for m in mentions}
        names |= {self._bot_id: "", "@_all": "@all"}
        lines = ["".join(_markdown(node, names) for node in line) for line in whole.content]
        text = "\n".join([whole.title, *lines]) if kind == "post" else whole.text
        text = re.sub(r"@_(?:user_\d+|all\b)", lambda key: names.get(key[0], key[0]), text)
        nodes = whole, *whole.files, *(node for line in whole.content for node in line)
        files = (self._file(message_id, n, kind) for n in nodes if n.file_key or n.image_key)
        return Content(text, tuple(files))

    def _file(self, message_id: str, node: _Node, kind: str) -> Attachment:
        fetch = partial(self._api.download, message_id)
        if node.file_key:  # A video has both keys, and its image is only a cover.
            name = node.file_name or _FILE_NAMES.get(node.tag or kind, "file")
            return Attachment(name, partial(fetch, "file", node.file_key))
        return Attachment("image.png", partial(fetch, "image", node.image_key))


def _markdown(node: _Node, names: dict[str, str]) -> str:
    match node.tag:
        case "a" if node.href != node.text:
            return f"[{node.text}]({node.href})"
        case "at":
            return names.get(node.user_id, f"@{node.user_name}")
        case "code_block":
            return f"```{node.language.lower()}\n{node.text.rstrip()}\n```"
        case "emotion":
            return f":{node.emoji_type}:"
        case "hr":
            return "---"
    return node.text
