"""Reads the messages that DingTalk pushes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct, field

from pactive_adapters.channels.websocket.content import Content, unknown_kind, with_content
from pactive_adapters.channels.websocket.documents import Malformed, parse
from pactive_core.adapter import Attachment, Message

PERSON = "user:"
"""Starts a direct chat's room. A bot can post there only by staff id, not by the chat's id."""
OUTSIDER = "outsider:"
"""Starts the id of a sender from outside the organisation, and the room of their direct chat."""

_FILE_NAMES = {"picture": "picture.png", "video": "video.mp4", "audio": "audio", "file": "file"}

Download = Callable[[str, int], bytes]


class _Part(Struct, rename="camel"):
    """The content of a message, or one piece of rich text."""

    text: str = ""
    content: str = ""
    """The text of a piece of rich text that is quoted."""
    recognition: str = ""
    summary: str = ""
    download_code: str = ""
    file_name: str = ""
    rich_text: list["_Part"] = []


class _Replied(Struct, rename="camel"):
    msg_id: str | None = None
    sender_id: str | None = None
    content: Any = {}


class _Text(Struct, rename="camel"):
    content: str = ""
    replied_msg: _Replied = field(default_factory=_Replied)


class _Pushed(Struct, rename="camel"):
    msg_id: str
    conversation_id: str
    conversation_type: str | int
    sender_id: str = ""
    sender_staff_id: str = ""
    sender_corp_id: str = ""
    chatbot_corp_id: str = ""
    chatbot_user_id: str = ""
    is_in_at_list: bool = False
    original_process_query_key: str | None = None
    msgtype: str = "text"
    text: _Text = field(default_factory=_Text)
    content: Any = {}


def read_message(data: str, download: Download) -> Message:
    pushed = parse(data, _Pushed)
    is_direct = str(pushed.conversation_type) == "1"
    # A staff id is unique only within one organisation.
    is_staff = pushed.sender_staff_id and pushed.sender_corp_id in ("", pushed.chatbot_corp_id)
    room = pushed.conversation_id
    if is_direct:
        room = PERSON + pushed.sender_staff_id if is_staff else OUTSIDER + room
    outsider = OUTSIDER + pushed.sender_id if pushed.sender_id else None
    sender = pushed.sender_staff_id if is_staff else outsider
    replied = pushed.text.replied_msg
    message = Message(
        id=pushed.msg_id,
        room=room,
        text="",
        sender=sender,
        is_direct=is_direct,
        mention=pushed.is_in_at_list or replied.sender_id == pushed.chatbot_user_id,
        is_from_person=sender is not None and pushed.msgtype != "chatRecord",
        reply_to=pushed.original_process_query_key or replied.msg_id,
        quote=_quote(replied),
    )
    return with_content(message, partial(_content, pushed, download))


def _content(pushed: _Pushed, download: Download) -> Content:
    kind = pushed.msgtype
    if kind == "text":
        return Content(pushed.text.content)
    whole = parse(pushed.content, _Part)
    if whole.recognition:
        return Content(whole.recognition)
    name = _FILE_NAMES.get(kind, _FILE_NAMES["picture"])
    files = tuple(
        Attachment(part.file_name or name, partial(download, part.download_code))
        for part in (whole, *whole.rich_text)
        if part.download_code
    )
    text = _text(whole)
    return Content(text, files) if text or files else unknown_kind(kind)


def _text(whole: _Part) -> str:
    return whole.text or whole.summary or "".join(p.text or p.content for p in whole.rich_text)


def _quote(replied: _Replied) -> str:
    try:
        return _text(parse(replied.content, _Part))
    except Malformed:
        return replied.content if isinstance(replied.content, str) else ""
