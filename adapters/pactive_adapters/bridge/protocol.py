"""The messages that a host may send to the bridge. Unknown keys are ignored."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from pactive_adapters.service_errors import Reason, ServiceError
from pactive_core.adapter import Stop

PROTOCOL = "pactive-bridge/1"

_Instant = Annotated[datetime, msgspec.Meta(tz=True)]


class _Message(msgspec.Struct, tag_field="type", tag=str.lower, rename="camel", kw_only=True):
    id: int | str | None = None
    """The reply, if there is one, has the same id."""


class Hello(_Message):
    protocol: str
    host: str
    compact: bool = False
    """Whether the host can answer calls to tools that it hides from the model."""


class Environment(_Message):
    """The host's variables, whose secrets are to be masked."""

    variables: dict[str, str]


class CallTool(_Message, tag="tool"):
    name: str
    arguments: Any = None
    session: str | None = None


class Command(_Message):
    """What follows `/pactive`. It has an agent's rights, unless the host vouches for it."""

    text: str = ""
    session: str | None = None
    by_person: bool = False


class Complete(_Message):
    """Asks how the text after `/pactive` may go on."""

    text: str = ""
    session: str | None = None


class Retry(_Message):
    """Asks whether to go on retrying a request to the model."""

    error: ServiceError
    attempts: int = 1


class InSession(_Message):
    """An event of one session, which gets no reply."""

    session: str


class Open(InSession):
    cwd: str
    shows: frozenset[str] = frozenset()
    """Which of `notice`, `footer`, `bell` and `fold` the host wants for this session."""


class Close(InSession):
    pass


class Compacted(InSession):
    """The model no longer sees some earlier messages."""


class State(InSession):
    busy: bool = False
    input_pending: bool = False


class Prompted(InSession):
    by_person: bool = True


class Sent(InSession):
    run: str


class Refused(InSession):
    run: str
    reason: Literal["busy", "input-pending"] = "busy"


class Delivered(InSession):
    run: str


class Replied(InSession):
    text: str = ""
    usage: dict[str, Any] | None = None


class Used(InSession):
    usage: dict[str, Any]


class Limited(InSession):
    reason: Reason
    has_worked: bool = True
    resets_at: _Instant | None = None
    detail: str | None = None


class Failed(InSession):
    """For a host that leaves it to the bridge to tell a limit from other errors."""

    error: ServiceError
    has_worked: bool = True


class Headers(InSession):
    headers: dict[str, str]


class Window(InSession):
    name: str
    percent: float
    resets_at: _Instant


class Settled(InSession):
    stop: Stop = "completed"
    detail: str | None = None


_Request = Hello | CallTool | Command | Complete | Retry
_SessionEvent = Open | Close | Compacted | State | Prompted | Window | Headers
_TurnEvent = Sent | Refused | Delivered | Replied | Used | Limited | Failed | Settled
Message = _Request | Environment | _SessionEvent | _TurnEvent
decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
