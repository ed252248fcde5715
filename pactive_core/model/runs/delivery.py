"""A delivery: the prompt of a claimed run, with all that its sender needs to route it."""

from datetime import datetime
from typing import Any

from pactive_core.model.events.runs import Run, Source
from pactive_core.model.records import View, loaded
from pactive_core.model.runs.prompt import may_be_silent
from pactive_core.model.runs.summary import summary_of
from pactive_core.model.state import State


class Delivery(View, frozen=True):
    """A prompt that has been claimed, and must now be sent."""

    id: str
    assistant_id: str
    task_id: str | None
    prompt: str
    deadline: datetime
    summary: str
    """What to show the person in place of the prompt. It is short, and safe for a terminal."""
    may_be_silent: bool
    """Whether the prompt offers `NO_REPLY`. That of a reminder does not."""
    text: str
    """What a person may be shown: no header, role or memory. Notes and inputs stay quoted."""
    assistant: str
    task_name: str | None
    source: Source
    due_at: datetime
    metadata: dict[str, Any]
    """The task's metadata. Like the assistant's, it is a copy, and is not in the prompt."""
    assistant_metadata: dict[str, Any]
    claim: int
    """Which of its run's claims this is, from 1. Unlike a `seq`, that outlasts a repair."""

    def __hash__(self) -> int:
        return hash(self.id)


def delivery_of(state: State, run: Run, prompt: str, text: str) -> Delivery:
    """Return the delivery of a run that has just been claimed."""
    assert run.deadline
    assistant, defined = state.assistants[run.assistant_id], state.definition_of(run)
    return Delivery(
        id=run.id,
        assistant_id=assistant.id,
        task_id=run.task_id,
        prompt=prompt,
        deadline=run.deadline,
        summary=summary_of(state, run),
        may_be_silent=may_be_silent(state, run),
        text=text,
        assistant=assistant.name,
        task_name=defined.name,
        source=run.trigger.source,
        due_at=run.due_at,
        metadata=loaded(defined.metadata),
        assistant_metadata=loaded(assistant.metadata),
        claim=run.times_claimed,
    )
