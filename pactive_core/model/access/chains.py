"""A chain is a run, and all that agents schedule or send from it. Its length is capped."""

from collections.abc import Iterable
from typing import NamedTuple

from pactive_core.errors import LimitExceeded
from pactive_core.model import config
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.state import State


class Chain(NamedTuple):
    """A run and all the runs that agents schedule or send from it, whose number is capped."""

    id: str
    runs: int

    def with_one_more(self, state: State, assistant: Assistant) -> int:
        """Return the chain's length with one more run, or raise if that passes the limit."""
        limit = config.MAX_CHAIN_RUNS.of(state, assistant)
        if limit is not None and self.runs >= limit:
            raise LimitExceeded(
                f"this chain of follow-ups has reached policy.maxChainRuns ({limit} runs)",
                "Say in your answer what remains to be done, so that a person can schedule it.",
            )
        return self.runs + 1


def chain_in(newest_first: Iterable[Event], chain_id: str) -> Chain:
    """Return a chain with its present length, from the events that mention it."""
    for event in newest_first:
        if isinstance(event, Scheduled) and event.chain_runs and event.task.chain == chain_id:
            return Chain(chain_id, event.chain_runs)
        if isinstance(event, Triggered) and event.chain_runs and event.chain_id == chain_id:
            return Chain(chain_id, event.chain_runs)
        if isinstance(event, Triggered) and event.run_id == chain_id:
            break
    return Chain(chain_id, 1)
