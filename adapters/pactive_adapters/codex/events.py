"""The parts of the app server's messages that are read. All else is skipped undecoded."""

from typing import Any

from msgspec import Raw, Struct, field


class Tokens(Struct, rename="camel"):
    """Cached tokens are part of the input, and reasoning is part of the output."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0


class SavedTokens(Struct):
    """The same, as a thread's file spells it."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0


class ThreadUsage(Struct):
    total: Tokens
    last: Tokens


class Window(Struct, rename="camel"):
    used_percent: float
    window_duration_mins: int | None = None
    resets_at: float | None = None


class RateLimits(Struct, rename="camel"):
    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None


class Error(Struct, rename="camel"):
    message: str = ""
    additional_details: str | None = None
    codex_error_info: str | dict[str, Any] | None = None


class Turn(Struct):
    id: str
    status: str = ""
    error: Error | None = None


class Change(Struct):
    path: str
    kind: dict[str, str | None] = {}


class Item(Struct, rename="camel"):
    """A step of a turn as Codex shows it, or a raw one as the model sent or got it."""

    type: str = ""
    id: str | None = None
    status: str | None = None
    text: str = ""
    phase: str | None = None
    command: str = ""
    aggregated_output: str | None = None
    changes: list[Change] = []
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Any = None
    error: Error | None = None
    query: str = ""
    prompt: str | None = None
    model: str | None = None
    agent_thread_id: str | None = None
    receiver_thread_ids: list[str] = []
    call_id: str | None = field(default=None, name="call_id")
    name: str | None = None
    input: str = ""
    output: Any = None
    client_id: str | None = None


class SavedRequest(Struct):
    usage: SavedTokens


class Sandbox(Struct, rename="camel"):
    type: str = "dangerFullAccess"
    network_access: bool | str = True


class Params(Struct, rename="camel"):
    thread_id: str = ""
    turn_id: str | None = None
    turn: Turn | None = None
    item: Item | None = None
    usage: Tokens | None = None
    token_usage: ThreadUsage | None = None
    rate_limits: RateLimits | None = None
    error: Error | None = None
    will_retry: bool = False
    to_model: str | None = None
    model: str | None = None
    sandbox: Sandbox | None = None
    message: str | None = None
    minute: float | None = None


class Event(Struct):
    """A message, which has a `method`, or a line of a thread's file, which has a `type`."""

    method: str = ""
    id: int | str | None = None
    params: Params = field(default_factory=Params)
    type: str = ""
    payload: Raw = Raw(b"{}")
