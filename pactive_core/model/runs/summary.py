"""Writes the few words that a host shows the person in place of a prompt."""

import re

from pactive_core.model.events.runs import Run
from pactive_core.model.runs.prompt import REMINDER, may_be_silent
from pactive_core.model.state import State
from pactive_core.model.text.limits import harmless, shortened

_SUMMARY_CHARACTERS = 500


def summary_of(state: State, run: Run) -> str:
    """Return what a host shows the person in place of the whole prompt."""
    trigger = run.trigger
    if trigger.source == "idle":
        return "Check-in"
    if trigger.source == "answer":
        text = "\n".join(f"{_upper_first(n.about)}: {n.text}" for n in run.notes if n.wake_id)
    elif trigger.room and trigger.heard:
        first = "\n".join(each.text for each in run.heard[:3])
        text = f"From {state.source_name(trigger.room)}: {first}"
    elif trigger.sender and trigger.sender.assistant_id:
        sender, project = state.name_of(trigger.sender.assistant_id), trigger.sender.project
        where = f" in {project.rpartition('/')[2]}" if project else ""
        text = f"Message from {sender}{where}: {trigger.prompt}"
    else:
        defined = state.definition_of(run)
        name = defined.name if may_be_silent(state, run) else None
        text = name or re.sub(f"^{REMINDER}", "Reminder: ", defined.prompt or run.file_prompt)
    return harmless(shortened(text.strip(), _SUMMARY_CHARACTERS))


def _upper_first(text: str | None) -> str:
    return text[0].upper() + text[1:] if text else ""
