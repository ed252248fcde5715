"""Outside events as programs write them: a JSON object on each line."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pactive_core.errors import InvalidValue, LimitExceeded
from pactive_core.model.text.limits import checked_label, checked_text
from pactive_core.model.text.surrogates import mended_json, mended_text

USUAL_ROOM = "default"
LINE_BYTES = 2 * 1024 * 1024
"""Room for the longest text, if JSON escapes all of it."""
_FORM = 'An event is one line, such as {"id": "1", "text": "hi", "sender": "ann", "room": "ops"}.'


class Arrival(msgspec.Struct, frozen=True, gc=False):
    text: str
    id: str | None
    sender: str | None
    room: str
    mention: bool


def arrival(given: object) -> Arrival:
    """Other keys are left alone, since services add their own."""
    if not isinstance(given, Mapping) or "text" not in given:
        raise InvalidValue('an event is an object with a "text"', _FORM)
    mention = given.get("mention")
    if mention not in (None, True, False):
        raise InvalidValue('"mention" is true or false', _FORM)
    return Arrival(
        checked_text(_mended(given["text"]), "event's text"),
        _label(given.get("id"), "event's id"),
        _label(given.get("sender"), "sender"),
        _label(given.get("room"), "room") or USUAL_ROOM,
        bool(mention),
    )


def _label(value: Any, what: str) -> str | None:
    """Many services number their messages, users and rooms."""
    if value is None or value == "":
        return None
    return checked_label(str(value) if type(value) is int else _mended(value), what)


def _mended(value: Any) -> Any:
    """Python's own JSON parser passes half a character on to a caller of the library."""
    return mended_text(value) if isinstance(value, str) and not value.isascii() else value


class Lines:
    """Turns bytes, however they are cut, into events and the faults of the other lines."""

    def __init__(self) -> None:
        self._number = 0
        self._rest = b""

    def feed(self, chunk: bytes) -> Iterator[Arrival | InvalidValue]:
        """An empty chunk is the end."""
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
