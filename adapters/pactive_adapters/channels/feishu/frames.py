"""The protobuf frames of Feishu's websocket, and events that come in several of them.

The maker's SDK has a class for them, but importing it loads the whole SDK, which adds 21 MiB to a
daemon of about 50. The tests check this module against the SDK.
"""

import time
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from pactive_adapters.channels.websocket.documents import Malformed

_SEQ_ID, _LOG_ID, _SERVICE, _METHOD, _HEADER, _PAYLOAD = 1, 2, 3, 4, 5, 8
_KEY, _VALUE = 1, 2
_NUMBER, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_PARTS_SECONDS = 60

Field = tuple[int, int | bytes]


class Frame(NamedTuple):
    headers: dict[str, str]
    payload: bytes
    envelope: list[Field]
    """Every field but the payload. An acknowledgement repeats them."""

    def answer(self, payload: bytes) -> bytes:
        return encode([*self.envelope, (_PAYLOAD, payload)])


def ping(service_id: int) -> bytes:
    header = encode([(_KEY, b"type"), (_VALUE, b"ping")])
    return encode(
        [(_SEQ_ID, 0), (_LOG_ID, 0), (_SERVICE, service_id), (_METHOD, 0), (_HEADER, header)]
    )


def read_frame(data: bytes) -> Frame:
    headers, payload, envelope = {}, b"", []
    for number, value in decode(data):
        if number == _PAYLOAD and isinstance(value, bytes):
            payload = value
            continue
        envelope.append((number, value))
        if number == _HEADER and isinstance(value, bytes):
            pair = {n: v.decode(errors="replace") for n, v in decode(value) if isinstance(v, bytes)}
            headers[pair.get(_KEY, "")] = pair.get(_VALUE, "")
    return Frame(headers, payload, envelope)


class Parts:
    """Joins the frames of large events, which may come in any order."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, dict[int, bytes]]] = {}

    def join(self, frame: Frame) -> bytes | None:
        """Return the whole event, if this frame completes it."""
        now = time.monotonic()
        # An event that stays incomplete is not acknowledged, so it is pushed again.
        self._waiting = {k: v for k, v in self._waiting.items() if now - v[0] < _PARTS_SECONDS}
        count, event_id = int(frame.headers.get("sum", 1)), frame.headers.get("message_id", "")
        if count <= 1:
            return frame.payload
        _, parts = self._waiting.setdefault(event_id, (now, {}))
        parts[int(frame.headers.get("seq", 0))] = frame.payload
        if not all(place in parts for place in range(count)):
            return None
        del self._waiting[event_id]
        return b"".join(parts[place] for place in range(count))


def encode(fields: list[Field]) -> bytes:
    """Write a protobuf message, given the number and value of each field."""
    return b"".join(
        _varint(number << 3 | _NUMBER) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | _BYTES) + _varint(len(value)) + value
        for number, value in fields
    )


def decode(data: bytes) -> Iterator[Field]:
    stream = BytesIO(data)
    while stream.tell() < len(data):
        number, kind = divmod(_read_varint(stream), 8)
        if kind == _NUMBER:
            yield number, _read_varint(stream)
        elif kind == _BYTES:
            yield number, _read(stream, min(_read_varint(stream), len(data)))
        elif kind in _FIXED_SIZES:  # No field has such a type today.
            _read(stream, _FIXED_SIZES[kind])
        else:
            raise Malformed("the service sent a frame that is not protobuf")


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _read_varint(stream: BytesIO) -> int:
    number = shift = 0
    while (byte := _read(stream, 1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift


def _read(stream: BytesIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise Malformed("the service sent a frame that is cut short")
    return data
