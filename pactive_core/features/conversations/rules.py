"""Finds the conversation that a run has left, and opens a run that goes on with it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import WrongState
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.provenance import Conversation, Sender, outside
from pactive_core.model.events.runs import Delivered, Run, RunEvent, Triggered
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.explain.steps import claim_in
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.worktrees.events import worktree_in
from pactive_core.model.worktrees.worktree import Worktree


class Continuation(Struct, frozen=True):
    """All that it takes to go on where a closed run left off."""

    trigger: Triggered
    conversation: Conversation
    target: Binding
    settings: RunSettings
    worktree: Worktree | None
    timeout_seconds: int | None

    def as_fields(self) -> dict[str, Any]:
        """Return the fields with which a run's `Triggered` goes on from here."""
        return {
            "assistant_id": self.trigger.assistant_id,
            "continues": self.conversation,
            "settings": self.settings,
            "worktree": self.worktree,
            "timeout_seconds": self.timeout_seconds,
        }


def continuation_of(
    state: State, trigger: Triggered, steps: Sequence[RunEvent], task: Scheduled | None
) -> Continuation:
    """Return how to go on with a run, or raise. `task` is the last definition of the run's task.

    The settings are those of the run's turn, whatever has been edited since. Only set-up, which
    must fit the repository as it is now, is the present one.
    """
    run_id, assistant = trigger.run_id, state.assistants.get(trigger.assistant_id)
    if run_id in state.runs:
        raise WrongState(f"{run_id} is still open", f"pactive watch {run_id}")
    if assistant is None:
        raise WrongState(f"the assistant of {run_id} was removed")
    conversation, settings = _last_conversation(trigger, steps, assistant.name)
    if not (target := assistant.target) or target.adapter != conversation.host or target.pane:
        bind = command_line("assistant", "bind", assistant.name, "--host", conversation.host)
        raise WrongState(
            f"the conversation of {run_id} is with {conversation.host}, to which"
            f" {assistant.name} is no longer bound",
            f"{bind} --confirm",
        )
    worktree, claim = worktree_in(steps) or trigger.worktree, claim_in(steps)
    if claim and (machine := state.machines.owner(claim)) != state.machines.owner(target):
        raise WrongState(
            f"the conversation of {run_id} is on the machine {machine}, from which the target of"
            f" {assistant.name} has moved"
        )
    settings = replace(settings, setup=(task.task if task else trigger).settings.setup)
    if not worktree and settings.asks_for_worktree:  # Its folder was in no repository.
        settings = replace(settings, worktree=False, setup=None)
    seconds = round(claim.timeout.total_seconds()) if claim else trigger.timeout_seconds
    return Continuation(trigger, conversation, target, settings, worktree, seconds)


def _last_conversation(
    trigger: Triggered, steps: Sequence[RunEvent], assistant: str
) -> tuple[Conversation, RunSettings]:
    for step in reversed(steps):
        if isinstance(step, Delivered) and step.conversation_id and step.host:
            found = Conversation(trigger.run_id, step.host, step.conversation_id)
            claim = claim_in([each for each in steps if each.seq < step.seq])
            return found, replace(claim.settings if claim else NO_SETTINGS, workdir=step.folder)
    if trigger.continues:  # A reply that never arrived leaves the conversation as it was.
        return replace(trigger.continues, run_id=trigger.run_id), trigger.settings
    raise WrongState(
        f"{trigger.run_id} has left no conversation: only a turn of a headless host does",
        f"To start a new one: {command_line('send', assistant)} TEXT",
    )


def reply(change: Change, earlier: Continuation, text: str, by_hand: bool) -> Run:
    """Open a run that says the text in the earlier run's conversation, with no check or test."""
    triggered = change.record(
        Triggered,
        run_id=change.new_id("r"),
        source="message",
        due_at=change.now,
        prompt=text,
        sender=Sender(),
        # A stranger's text is still in the conversation, so the turn stays confined.
        room=outside(change.state.current_room(earlier.trigger.room)),
        by_hand=by_hand,
        **earlier.as_fields(),
    )
    return change.state.runs[triggered.run_id]
