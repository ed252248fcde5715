"""Parses outside events, one JSON object to a line, and masks the secrets in them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from pactive_core.errors import InvalidValue, LimitExceeded
from pactive_core.features.inbox.events import SourceSpec
from pactive_core.model.text.limits import checked_label, checked_text
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.surrogates import mended_json, mended_text

DEFAULT_ROOM = "default"
DIGEST_PREFIX = "masked-"
LINE_BYTES = 2 * 1024 * 1024
"""Enough for the longest text, even if JSON escapes all of it."""
_FORM = 'An event is one line, such as {"id": "1", "text": "hi", "sender": "ann", "room": "ops"}.'


class Arrival(msgspec.Struct, frozen=True, gc=False):
    """An outside event as it was given, before its source has accepted it."""

    text: str
    id: str | None
    sender: str | None
    room: str
    mention: bool
    is_direct: bool = True
    is_from_person: bool = True
    """Only a channel can tell these two. Whoever else gives an event vouches for its room."""
    reply_to: str | None = None
    quote: str = ""
    attachments: str | None = None


def arrival(given: object) -> Arrival:
    """Validate one event. Unknown keys are ignored, since services add their own."""
    if not isinstance(given, Mapping) or "text" not in given:
        raise InvalidValue('an event is an object with a "text"', _FORM)
    mention = given.get("mention")
    if mention not in (None, True, False):
        raise InvalidValue('"mention" is true or false', _FORM)
    return Arrival(
        checked_text(_mended(given["text"]), "event's text"),
        _label(given.get("id"), "event's id"),
        _label(given.get("sender"), "sender"),
        _label(given.get("room"), "room") or DEFAULT_ROOM,
        bool(mention),
    )


def _label(value: Any, what: str) -> str | None:
    """Validate an id, a sender or a room, which many services give as a number."""
    if value is None or value == "":
        return None
    return checked_label(str(value) if type(value) is int else _mended(value), what)


def _mended(value: Any) -> Any:
    """Repair the half characters that Python's JSON parser passes on to a library's caller."""
    return mended_text(value) if isinstance(value, str) and not value.isascii() else value


class Lines:
    """Parses a byte stream, however it is cut, into events and the errors of the other lines."""

    def __init__(self) -> None:
        self._number = 0
        self._rest = b""

    def feed(self, chunk: bytes) -> Iterator[Arrival | InvalidValue]:
        """Yield what each line that the chunk completes holds. An empty chunk ends the stream."""
        *lines, rest = (self._rest + (chunk or b"\n")).split(b"\n")
        self._rest = rest[: LINE_BYTES + 1]
        for line in lines:
            self._number += 1
            try:
                if found := _read(line):
                    yield found
            except InvalidValue as fault:
                yield InvalidValue(f"line {self._number}: {fault.cause}", fault.next_step)


def _read(line: bytes) -> Arrival | None:
    if len(line) > LINE_BYTES:
        raise LimitExceeded(f"it is over the limit of {LINE_BYTES >> 20} MiB")
    try:
        text = mended_json(line).decode("utf-8-sig").strip()
        return arrival(msgspec.json.decode(text)) if text else None
    except UnicodeDecodeError:
        raise InvalidValue("it is not UTF-8") from None
    except (msgspec.DecodeError, RecursionError):
        raise InvalidValue("it is not JSON", _FORM) from None


def digest_of(label: str) -> str:
    """Return what is stored for a label that holds a secret, so that two labels stay distinct."""
    from hashlib import sha256  # It loads OpenSSL, which would add 4 MiB to every daemon.

    return DIGEST_PREFIX + sha256(label.encode()).hexdigest()[:20]


def masked(
    arrivals: Sequence[Arrival], mask: Mask, spec: SourceSpec, known_ids: Container[str]
) -> Sequence[Arrival]:
    """Return the events without secrets. A label that the ledger has already is kept, to match."""
    # One search of the whole batch is many times as fast as four for each event.
    texts = [f"{e.text}\n{e.id}\n{e.sender}\n{e.room}\n{e.quote}" for e in arrivals]
    if not mask.find("\n".join(texts)):
        return arrivals
    named = spec.labels

    def stored(label: str, kept: Container[str]) -> str:
        return digest_of(label) if label not in kept and mask.sure_secret_in(label) else label

    return [
        msgspec.structs.replace(
            each,
            text=mask(each.text),
            id=each.id and stored(each.id, known_ids),
            sender=each.sender and stored(each.sender, named),
            room=stored(each.room, named),
            quote=mask(each.quote),
        )
        for each in arrivals
    ]
