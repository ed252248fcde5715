"""The `stream-json` events of a headless Claude Code, as far as pactive reads them."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from pactive_adapters.hooks.limits import RateLimit


class Tokens(Struct):
    """The tokens of one request. Each report of them holds the counts so far, or some of them."""

    input: int | None = field(default=None, name="input_tokens")
    output: int | None = field(default=None, name="output_tokens")
    cache_read: int | None = field(default=None, name="cache_read_input_tokens")
    cache_write: int | None = field(default=None, name="cache_creation_input_tokens")


class _Part(Struct):
    text: str = ""


class Block(Struct):
    """Text, a call of a tool, or a call's result."""

    type: str = "text"
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: str | list[_Part] = ""
    is_error: bool = False


class Message(Struct):
    id: str
    model: str | None = None
    usage: Tokens | None = None
    content: list[Block] = []


class Delta(Struct):
    stop_reason: str | None = None


class ApiEvent(Struct):
    message: Message | None = None
    delta: Delta | None = None
    usage: Tokens | None = None


class _ModelUsage(Struct):
    input: int = field(default=0, name="inputTokens")
    output: int = field(default=0, name="outputTokens")
    cache_read: int = field(default=0, name="cacheReadInputTokens")
    cache_write: int = field(default=0, name="cacheCreationInputTokens")
    cost: float | None = field(default=None, name="costUSD")


class _Denial(Struct):
    tool_name: str
    tool_use_id: str = ""


class _Task(Struct):
    ambient: bool = False
    """The host's own housekeeping, which starts no turn when it ends."""


class Event(Struct, kw_only=True, tag_field="type"):
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    """The call that started the sub-agent whose event this is."""


class System(Event, tag="system"):
    subtype: str
    tasks: list[_Task] = []
    tools: list[str] | None = None
    sandbox_enabled: bool | None = None
    attempt: int = 0
    """This and the next three are of a request that failed, and that the host will try again."""
    retry_delay_ms: Annotated[float, Meta(ge=0, lt=2**40)] = 0
    error_status: int | None = None
    error: Any = None


class Assistant(Event, tag="assistant"):
    """One block of a reply. Its usage is that of the reply's start, with next to no output."""

    message: Message
    error: str | None = None
    """Set if the host made this message up to show an error."""
    api_error_status: int | None = None


class _Results(Struct):
    content: str | list[Block] = ""


class User(Event, tag="user"):
    """The results of calls."""

    message: _Results


class RateLimitChange(Event, tag="rate_limit_event"):
    rate_limit_info: RateLimit


class Partial(Event, tag="stream_event"):
    """An event of the model's API. Only the main agent's are passed on."""

    event: ApiEvent


class Result(Event, tag="result"):
    """The end of a turn. `subtype` says success also after an error, so it is not read."""

    is_error: bool
    num_turns: int = 0
    result: str | None = None
    errors: list[str] = []
    stop_reason: str | None = None
    terminal_reason: str = ""
    api_error_status: int | None = None
    permission_denials: list[_Denial] = []
    conversation_usage: dict[str, _ModelUsage] | None = field(default=None, name="modelUsage")
    """The usage by model, with sub-agents and compaction, and with all turns that came before."""
    model_usage_since_last_result: dict[str, _ModelUsage] | None = None


AnyEvent = System | Assistant | User | RateLimitChange | Partial | Result
