"""Reads a room's events as `Message`s."""

import re
from collections.abc import Iterator
from functools import cache, partial
from html import unescape
from typing import Any
from urllib.parse import unquote

import msgspec
import nio  # type: ignore[import-untyped]
from msgspec import Struct, field

from pactive_adapters.channels.matrix.api import Session
from pactive_core.adapter import Attachment, Message

MESSAGE_TYPES = ("m.room.message", "m.room.encrypted", "m.sticker")
_FILES = ("m.file", "m.image", "m.audio", "m.video")
_MEDIA = re.compile(r"mxc://([\w\[][\w.:\]-]*/[\w-]+)", re.ASCII)
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?]+)[^<>]*>([^<]+)</a>""")
_QUOTED_REPLY = re.compile(r"\A> (\* )?<@.*\n(>.*\n)*\n")


class _Reference(Struct):
    event_id: str | None = None


class _Relation(_Reference):
    rel_type: str | None = None
    is_falling_back: bool = False
    in_reply_to: _Reference = field(name="m.in_reply_to", default_factory=_Reference)

    @property
    def answered(self) -> str | None:
        """The event to which it replies, which in a thread is by default the thread's first."""
        is_reply = self.in_reply_to.event_id and not self.is_falling_back
        if self.rel_type == "m.thread" and not is_reply:
            return self.event_id
        return self.in_reply_to.event_id


class _Mentions(Struct):
    user_ids: list[str] = []


class _Info(Struct):
    size: int | None = None


class _Content(Struct):
    """An event's content. The sender's client writes it, and the server checks little of it."""

    msgtype: str = ""
    body: str = ""
    formatted_body: str | None = None
    filename: str | None = None
    url: str | None = None
    info: _Info | None = None
    mentions: _Mentions | None = field(name="m.mentions", default=None)
    relation: _Relation | None = field(name="m.relates_to", default=None)


def _content_of(source: dict[str, Any]) -> _Content | None:
    try:
        return msgspec.convert(source.get("content"), _Content)
    except msgspec.ValidationError:
        return None


def _without_quote(content: _Content) -> str:
    """Older clients start a reply with the text to which it replies."""
    is_reply = content.relation and content.relation.answered
    return _QUOTED_REPLY.sub("", content.body) if is_reply else content.body


class Reader:
    """Reads events for one account, and asks the server what an event does not say."""

    def __init__(self, session: Session, account: str) -> None:
        self._session, self._account = session, account
        self._groups: set[str] = set()
        """Rooms that have more than two members until one leaves. A large one is slow to list."""

    def messages(self, room: str, events: list[Any]) -> Iterator[Message]:
        if any(getattr(event, "membership", None) in ("leave", "ban") for event in events):
            self._groups.discard(room)
        members = cache(partial(self._members_if_few, room))
        for source in (event.source for event in events):
            # An event that was deleted has no content.
            is_message = source.get("type") in MESSAGE_TYPES and source.get("content")
            if is_message and source["sender"] != self._account:
                yield self._message(room, source, members() == {self._account, source["sender"]})

    def _message(self, room: str, source: dict[str, Any], is_direct: bool) -> Message:
        message = partial(
            Message, id=source["event_id"], room=room, sender=source["sender"], is_direct=is_direct
        )
        if source["type"] == "m.room.encrypted":
            return message(text="", unreadable="it is encrypted; use a room without encryption")
        if not (content := _content_of(source)):
            return message(text="", unreadable="it is not well formed")
        relation = content.relation or _Relation()
        text, unreadable = _without_quote(content), None
        attachments: tuple[Attachment, ...] = ()
        if relation.rel_type == "m.replace":
            unreadable = "it is an edit, and only new messages are read"
        elif content.msgtype in _FILES and not _MEDIA.fullmatch(content.url or ""):
            unreadable = "its file is encrypted or has no address"
        elif content.msgtype in _FILES:
            # The body is a caption only if the file has another name.
            text = text if content.filename not in (None, text) else ""
            attachments = (self._attachment(content),)
        text, is_named = self._without_mention(text, content)
        author, quote = self._answered(room, relation.answered)
        return message(
            text="" if unreadable else text,
            mention=is_named or author == self._account,
            is_from_person=content.msgtype != "m.notice",
            reply_to=relation.answered,
            quote=quote,
            attachments=attachments,
            unreadable=unreadable,
        )

    def _attachment(self, content: _Content) -> Attachment:
        fetch = partial(self._session.api.download, str(content.url).removeprefix("mxc://"))
        return Attachment(content.filename or content.body, fetch, (content.info or _Info()).size)

    def _without_mention(self, text: str, content: _Content) -> tuple[str, bool]:
        """Return the text without the account's name, and whether it mentions the account."""
        html = (content.formatted_body or "").rpartition("</mx-reply>")[2]
        pills = [name for user, name in _PILL.findall(html) if unquote(user) == self._account]
        name = "|".join(map(re.escape, (self._account, *map(unescape, pills))))
        link = r"\(https://matrix\.to/[^)]*\)"
        written = rf"\[({name})\]{link}|(?<!\w)({name})(?![\w-]|\.\w)"
        text, count = re.subn(f"({written})[:,]? ?", "", text, count=1)
        is_listed = content.mentions and self._account in content.mentions.user_ids
        return text.strip(), bool(is_listed or count)

    def _answered(self, room: str, event_id: str | None) -> tuple[str | None, str]:
        """Return that event's sender and text, as the server has them and not as it was quoted."""
        request = partial(nio.AsyncClient.room_get_event, room_id=room, event_id=event_id)
        is_valid = event_id and re.fullmatch(r"\$[!-~]{1,254}", event_id)
        if not (found := is_valid and self._session.look_up(request)):
            return None, ""
        content = _content_of(found.event.source)
        return found.event.source.get("sender"), _without_quote(content) if content else ""

    def _members_if_few(self, room: str) -> set[str]:
        """Return who is in the room or invited now, or nobody if more than two can read it."""
        if room in self._groups:
            return set()
        members = self._session.readers(room) or set()
        if len(members) > 2:
            self._groups.add(room)
        return members
