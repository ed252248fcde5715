"""The text and files of a message: what is read from one, and what is changed to post one."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict, replace

from pactive_adapters.channels.websocket.documents import Malformed
from pactive_core.adapter import Attachment, Message, Refused, Upload

_CODE = re.compile(
    r"^[ \t]*(`{3,}|~{3,})[^`\n]*\n(?s:.*?)(?:^[ \t]*\1|\Z)|(?<!`)(`+)(?!`).+?(?<!`)\2(?!`)", re.M
)
_IMAGE = re.compile(r"(?<!!)!+(?=\[[^\]]{0,1000}\][(\[])")
_MENTION = re.compile(r"<(?=\s*(?:@|at\b))", re.I)


class Content(Struct, frozen=True):
    """The fields of a `Message` that depend on its kind."""

    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    unreadable: str | None = None


def unknown_kind(kind: str) -> Content:
    return Content(unreadable=f"it is of the kind {kind!r}, which this channel does not read")


def with_content(message: Message, read: Callable[[], Content]) -> Message:
    """Fill in a message. One whose content has an unknown form is kept, so the room is told."""
    try:
        content = read()
    except Malformed:
        content = Content(unreadable="it has a form that this channel does not know")
    return replace(message, **asdict(replace(content, text=content.text.strip())))


def outside_code(change: Callable[[str], str], markdown: str) -> str:
    """Apply a change to all but the code blocks and code spans."""
    parts, start = list[str](), 0
    for code in _CODE.finditer(markdown):
        parts += change(markdown[start : code.start()]), code[0]
        start = code.end()
    return "".join(parts) + change(markdown[start:])


def harmless(markdown: str) -> str:
    """Break the tags that mention people, and turn images into links.

    Readers' apps would fetch an image unasked, and Feishu refuses one that it does not store.
    Tags are broken in code too, by a zero-width space, as a service may read code differently.
    """
    return _MENTION.sub("<\u200b", outside_code(lambda prose: _IMAGE.sub("", prose), markdown))


def check_size(file: Upload, least: int, most_mib: int) -> None:
    if not least <= len(file.content) <= most_mib << 20:
        raise Refused(
            f"the service takes files of {least} B to {most_mib} MiB, "
            f"and this one has {len(file.content):,} B"
        )
