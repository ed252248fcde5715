"""Reads a headless turn of Claude Code from its `stream-json` events."""

from copy import deepcopy

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from pactive_adapters.headless import TurnReader, with_detail
from pactive_adapters.hooks.background import unfinished
from pactive_core import Answer, NotSent, Receipt
from pactive_core.adapter import Finished, Meter, Stop, shell_word

_STOPS: dict[str | None, Stop] = {"max_tokens": "cut-off", "refusal": "refusal"}


class _Tokens(Struct):
    """The tokens of one request. Each report of them holds the counts so far, or some of them."""

    input: int | None = field(default=None, name="input_tokens")
    output: int | None = field(default=None, name="output_tokens")
    cache_read: int | None = field(default=None, name="cache_read_input_tokens")
    cache_write: int | None = field(default=None, name="cache_creation_input_tokens")


class _Block(Struct):
    text: str = ""


class _Message(Struct):
    id: str
    model: str | None = None
    usage: _Tokens | None = None
    content: list[_Block] = []


class _Delta(Struct):
    stop_reason: str | None = None


class _ApiEvent(Struct):
    message: _Message | None = None
    delta: _Delta | None = None
    usage: _Tokens | None = None


class _ModelUsage(Struct):
    input: int = field(default=0, name="inputTokens")
    output: int = field(default=0, name="outputTokens")
    cache_read: int = field(default=0, name="cacheReadInputTokens")
    cache_write: int = field(default=0, name="cacheCreationInputTokens")
    cost: float | None = field(default=None, name="costUSD")


class _Denial(Struct):
    tool_name: str


class _Task(Struct):
    ambient: bool = False
    """The host's own housekeeping, which starts no turn when it ends."""


class _Event(Struct, kw_only=True, tag_field="type"):
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    """The call that started the sub-agent whose event this is."""


class _System(_Event, tag="system"):
    subtype: str
    tasks: list[_Task] = []


class _Assistant(_Event, tag="assistant"):
    """One block of a reply. Its usage is that of the reply's start, with next to no output."""

    message: _Message
    error: str | None = None
    """Set if the host made this message up to show an error."""


class _Partial(_Event, tag="stream_event"):
    """An event of the model's API. Only the main agent's are passed on."""

    event: _ApiEvent


class _Result(_Event, tag="result"):
    """The end of a turn. `subtype` says success also after an error, so it is not read."""

    is_error: bool
    num_turns: int = 0
    result: str | None = None
    errors: list[str] = []
    stop_reason: str | None = None
    terminal_reason: str = ""
    permission_denials: list[_Denial] = []
    conversation_usage: dict[str, _ModelUsage] | None = field(default=None, name="modelUsage")
    """The usage by model, with sub-agents and compaction, and with all turns that came before."""
    model_usage_since_last_result: dict[str, _ModelUsage] | None = None


_AnyEvent = _System | _Assistant | _Partial | _Result


class _Request(Struct):
    """A request to the model, with the highest counts that were reported for it."""

    id: str
    model: str | None
    tokens: dict[str, int] = {}


class _UsageCount:
    """Counts requests as they come, until a result gives the host's own, complete total."""

    def __init__(self, resumed: bool) -> None:
        self._resumed = resumed
        self._reported = Meter()
        self._counted = Meter()
        """What was reported, and each request since that is no agent's latest."""
        self._latest: dict[str | None, _Request] = {}

    def add_message(self, agent: str | None, message: _Message) -> None:
        latest = self._latest.get(agent)
        if latest is None or latest.id != message.id:
            if latest:
                self._counted.add(latest.model, **latest.tokens)
            self._latest[agent] = _Request(message.id, message.model)
        self.update_latest(agent, message.usage)

    def update_latest(self, agent: str | None, tokens: _Tokens | None) -> None:
        if latest := self._latest.get(agent):
            for kind, count in asdict(tokens or _Tokens()).items():
                latest.tokens[kind] = max(latest.tokens.get(kind, 0), count or 0)

    def add_result(self, result: _Result) -> None:
        by_model = result.model_usage_since_last_result
        if by_model is None:
            # An older host has only the conversation's total, which may hold a person's turns.
            if self._resumed or not result.conversation_usage:
                return
            by_model, self._reported = result.conversation_usage, Meter()
        for model, usage in by_model.items():
            self._reported.add(model, **asdict(usage))
        # An older host also leaves out the request that was under way when it was interrupted.
        is_whole = self._reported.input_tokens >= self.meter().input_tokens
        last = None if is_whole else self._latest.get(None)
        self._counted, self._latest = deepcopy(self._reported), {None: last} if last else {}

    def meter(self) -> Meter:
        total = deepcopy(self._counted)
        for request in self._latest.values():
            total.add(request.model, **request.tokens)
        return total


class ClaudeReader(TurnReader[_AnyEvent]):
    """A headless turn. Background work that ends starts another, so results may be several."""

    def __init__(self, resumed: bool) -> None:
        super().__init__(_AnyEvent)  # type: ignore[arg-type]
        self._count = _UsageCount(resumed)
        self._has_background_work = False
        self._interim: Stop | None = None
        """How a turn ended whose background work is still running."""
        self._reply = ""
        self._cut_off_replies = ""
        """The host has the model go on after its output limit, and gives only the last part."""

    def read(self, event: _AnyEvent) -> None:
        match event:
            case _System(subtype="init"):
                self.stop = self._interim = None
            case _System(subtype="background_tasks_changed"):
                self._has_background_work = not all(task.ambient for task in event.tasks)
            case _Assistant(error=None):
                self._read_message(event, event.message)
            case _Partial(event=_ApiEvent(message=_Message() as message)):
                self._read_message(event, message)
            case _Partial(event=_ApiEvent(delta=_Delta() as delta, usage=_Tokens() as tokens)):
                self._read_end_of_reply(event.parent_tool_use_id, delta, tokens)
            case _Result() if event.num_turns or not event.is_error:
                # An error with no turn is a failure to start, as for a conversation that is gone.
                self._read_result(event)

    def last_receipt(self, finished: Finished) -> Receipt:
        if finished.exit_code == 0:
            self.stop = self.stop or self._interim
        last = super().last_receipt(finished)
        if isinstance(last, NotSent):
            return last
        if self._interim and not self.stop:
            last = with_detail(last, unfinished(self.text))
        if isinstance(last, Answer) and last.denied_tools:
            flag = shell_word(f"--allowedTools={','.join(last.denied_tools)}")
            last = with_detail(last, f"To allow that, bind it again and add {flag} after --")
        return replace(last, usage=self.meter.usage(estimate=True))

    def _read_message(self, event: _Event, message: _Message) -> None:
        self.arrived, self.conversation = True, event.session_id
        self._count.add_message(event.parent_tool_use_id, message)
        self.meter = self._count.meter()
        if event.parent_tool_use_id is None:
            self._reply += "".join(block.text for block in message.content)

    def _read_end_of_reply(self, agent: str | None, delta: _Delta, tokens: _Tokens) -> None:
        self._count.update_latest(agent, tokens)
        self.meter = self._count.meter()
        if agent is None:
            if delta.stop_reason == "max_tokens":
                self._cut_off_replies += self._reply
            elif delta.stop_reason == "tool_use":
                self._cut_off_replies = ""
            self._reply = ""

    def _read_result(self, result: _Result) -> None:
        self.arrived, self.conversation = True, result.session_id
        self._count.add_result(result)
        self.meter = self._count.meter()
        self.denied_tools += [denial.tool_name for denial in result.permission_denials]
        if result.terminal_reason.startswith("aborted"):
            return  # Only a signal does this, and whoever sent it knows why.
        self.text, self._cut_off_replies = self._cut_off_replies + (result.result or ""), ""
        self.too_long = result.terminal_reason in ("prompt_too_long", "blocking_limit")
        stop, self.detail = _STOPS.get(result.stop_reason, "completed"), None
        if result.is_error:
            stop = _STOPS.get(result.stop_reason, "error")
            self.detail = result.result or "; ".join(result.errors) or result.terminal_reason
        if stop == "completed" and self._has_background_work:
            self._interim = stop
        else:
            self.stop = stop
