"""Counts the tokens and the cost of a headless turn of Claude Code."""

from copy import deepcopy

from msgspec import Struct
from msgspec.structs import asdict

from pactive_adapters.hooks.headless.stream import Message, Result, Tokens
from pactive_core.adapter import Meter


class _Request(Struct):
    """A request to the model, with the highest counts that were reported for it."""

    id: str
    model: str | None
    tokens: dict[str, int] = {}


class UsageCount:
    """Counts requests as they come, until a result gives the host's own, complete total."""

    def __init__(self, resumed: bool) -> None:
        self._resumed = resumed
        self._reported = Meter()
        self._counted = Meter()
        """What was reported, and each request since that is no agent's latest."""
        self._latest: dict[str | None, _Request] = {}

    def add_message(self, agent: str | None, message: Message) -> None:
        latest = self._latest.get(agent)
        if latest is None or latest.id != message.id:
            if latest:
                self._counted.add(latest.model, **latest.tokens)
            self._latest[agent] = _Request(message.id, message.model)
        self.update_latest(agent, message.usage)

    def update_latest(self, agent: str | None, tokens: Tokens | None) -> None:
        if latest := self._latest.get(agent):
            for kind, count in asdict(tokens or Tokens()).items():
                latest.tokens[kind] = max(latest.tokens.get(kind, 0), count or 0)

    def add_result(self, result: Result) -> None:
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
