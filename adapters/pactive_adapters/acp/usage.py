"""Works out a turn's usage from an ACP agent's messages.

The protocol has had several forms for it, and agents have their own under `_meta`. The SDK keeps
only the newest, so the messages are read here as they come.
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from pactive_adapters.acp.protocol import Totals
from pactive_adapters.json_lines import decoded
from pactive_core.adapter import Meter

_Number = TypeVar("_Number", int, float)
_Count = Annotated[int, Meta(ge=0, lt=2**48)]


class _Tokens(Struct, rename="camel"):
    total_tokens: _Count | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    thought_tokens: _Count | None = None
    cached_read_tokens: _Count | None = None
    cached_write_tokens: _Count | None = None


class _QuotaTokens(Struct):
    input_tokens: _Count = 0
    output_tokens: _Count = 0


class _Quota(Struct):
    token_count: _QuotaTokens | None = None


class _Meta(Struct):
    usage: _Tokens | None = None
    """Qwen Code's, for one request."""
    quota: _Quota | None = None
    """Gemini CLI's, for the turn."""


class _Cost(Struct):
    amount: Annotated[float, Meta(ge=0, lt=2**48)]
    currency: str


class _Models(Struct, rename="camel"):
    current_model_id: str


class _Report(Struct, rename="camel"):
    """A session update, or the result of a request."""

    usage: _Tokens | None = None
    model: str | None = None
    models: _Models | None = None
    """An older form of a session's choice of model, which Gemini CLI has."""
    cost: _Cost | None = None
    cumulative_usage: _Tokens | None = None
    meta: _Meta = field(default_factory=_Meta, name="_meta")


class _Params(Struct, rename="camel"):
    session_id: str
    update: _Report


class _Message(Struct):
    params: _Params | None = None
    result: _Report | None = None


class UsageReader:
    """Counts one turn. An agent may report the same tokens in several forms; the largest counts."""

    def __init__(self, totals: Totals | None) -> None:
        self.totals = totals
        """The conversation's running totals, or None while they are not known."""
        self.model: str | None = None
        """The model for tokens that name none."""
        self.by_dialect = Meter()
        """What the agent tells outside the protocol."""
        self._session_id: str | None = None
        self._by_request, self._by_turn, self._by_totals = Meter(), Meter(), Meter()
        self._cost: float | None = None
        self._lacks_start = False
        """The totals were not known as the turn began, so their growth holds earlier turns too."""

    def start_turn(self, session_id: str, model: str | None, *, is_new: bool) -> None:
        """Count from here on. Earlier messages are history, which may be a person's own."""
        self._session_id, self.model = session_id, model
        if is_new:
            self.totals = Totals()
        self._lacks_start = self.totals is None

    def read(self, line: bytes) -> bool:
        """Read one of the agent's messages. Returns whether it said anything about usage."""
        message = decoded(line, _Message) or _Message()
        params = message.params
        report = params.update if params else message.result
        if report is None or report == _Report():
            return False
        if report.models:
            self.model = report.models.current_model_id
        # A conversation's totals include those of its sub-agents.
        if params and self._session_id in (None, params.session_id):
            self._follow_totals(report)
        if self._session_id and (tokens := _tokens_in(report)):
            _add(self._by_request if params else self._by_turn, report.model or self.model, tokens)
        return True

    def meter(self) -> Meter:
        """What the turn has used so far. Totals with no start count only if nothing else does."""
        meters = [self._by_request, self._by_turn, self.by_dialect]
        if not (self._lacks_start and any(each.usage() for each in meters)):
            meters.insert(2, self._by_totals)
        most = max(
            meters, key=lambda each: (each.input_tokens + each.output_tokens, each.cost or 0)
        )
        if self._cost is None or (self._lacks_start and most.cost is not None):
            return most
        return Meter(most.input_tokens, most.output_tokens, round(self._cost, 12))

    def _follow_totals(self, report: _Report) -> None:
        # Budgets are in dollars, and other units include "credits".
        cost = report.cost.amount if report.cost and report.cost.currency == "USD" else None
        if cost is None and report.cumulative_usage is None:
            return
        before = self.totals or Totals()
        now = msgspec.structs.replace(before)
        if cost is not None:
            now.cost = cost
        if report.cumulative_usage:
            now.input_tokens, now.output_tokens = _split(report.cumulative_usage)
        self.totals = now
        if self._session_id is None:
            return
        if cost:
            self._cost = (self._cost or 0) + _growth(before.cost, cost)
        self._by_totals.add(
            self.model,
            input=_growth(before.input_tokens, now.input_tokens),
            output=_growth(before.output_tokens, now.output_tokens),
        )


def _growth(before: _Number, now: _Number) -> _Number:
    """Return a total's growth. One that fell was reset, as some agents do in each process."""
    return now - before if now >= before else now


def _tokens_in(report: _Report) -> _Tokens | None:
    if tokens := report.usage or report.meta.usage:
        return tokens
    count = report.meta.quota.token_count if report.meta.quota else None
    return _Tokens(None, count.input_tokens, count.output_tokens) if count else None


def _split(tokens: _Tokens) -> tuple[int, int]:
    """Return all input and all output. Some agents list cached and thought tokens apart."""
    input, output = tokens.input_tokens or 0, tokens.output_tokens or 0
    rest = max(0, (tokens.total_tokens or 0) - input - output)
    thought = min(rest, tokens.thought_tokens or 0)
    return input + rest - thought, output + thought


def _add(meter: Meter, model: str | None, tokens: _Tokens) -> None:
    input, output = _split(tokens)
    read = min(input, tokens.cached_read_tokens or 0)
    written = min(input - read, tokens.cached_write_tokens or 0)
    meter.add(
        model, input=input - read - written, cache_read=read, cache_write=written, output=output
    )
