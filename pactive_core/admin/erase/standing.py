"""Finds the prompts that may have quoted a role, a memory or an idle prompt with erased text.

The ledger does not say what of these a prompt had, and another machine cannot search for a text.
So each counts for every run that could have been given it, until it was replaced.
"""

from pactive_core.admin.erase.erasers import Eraser
from pactive_core.admin.erase.selection import Read
from pactive_core.features.memory.events import (
    FOLDER,
    OWNER,
    WHOLE,
    MemoryForgotten,
    MemoryNoted,
    SummarySet,
)
from pactive_core.features.memory.rules.threads import thread_of
from pactive_core.model.config import IDLE_PROMPT
from pactive_core.model.events.assistants import AssistantAdded, AssistantDescribed
from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.root import ConfigSet, ConfigUnset
from pactive_core.model.events.runs import Claimed, Triggered

_TYPES = "triggered", "claimed", "assistant", "memory", "summarySet", "config"
_NEEDLES = [f'{{"type":"{each}'.encode() for each in _TYPES]
_EVERY_RUN, _IDLE_RUNS = "every run", "idle runs"

_Key = tuple[str | None, str, str | None]
"""An assistant, or None for all; which of its runs get the text, as by thread; a note's slug."""


def runs_given_it(eraser: Eraser, read: Read, runs: set[str]) -> set[str]:
    """Return those of the runs whose prompt may have had the text. Call this before it goes."""
    found, holding, triggers = set[str](), set[_Key](), dict[str, Triggered]()
    for event in read(_NEEDLES) if runs else ():
        if isinstance(event, Triggered) and event.run_id in runs:
            triggers[event.run_id] = event
        elif isinstance(event, Claimed) and (trigger := triggers.get(event.run_id)):
            if any(_is_given(key, trigger) for key in holding):
                found.add(event.run_id)
        else:
            for key, has_it in _set_by(event, eraser).items():
                (holding.add if has_it else holding.discard)(key)
    return found


def _set_by(event: Event, eraser: Eraser) -> dict[_Key, bool]:
    """Return what the event replaces, and for each whether that now has the text."""
    if isinstance(event, AssistantAdded | AssistantDescribed):
        return {(event.assistant_id, _EVERY_RUN, None): eraser.erased(event).role != event.role}
    if isinstance(event, SummarySet):
        return {(event.assistant_id, event.thread, None): eraser.erased(event) is not event}
    if isinstance(event, MemoryNoted):
        slugs = dict.fromkeys(event.supersedes, False)
        slugs[event.slug] = eraser.erased(event) is not event
        return {(event.assistant_id, event.scope, slug): has for slug, has in slugs.items()}
    if isinstance(event, MemoryForgotten):
        return {(event.assistant_id, event.scope, event.slug): False}
    if isinstance(event, ConfigSet | ConfigUnset) and event.key == IDLE_PROMPT.name:
        return {(event.assistant_id, _IDLE_RUNS, None): eraser.erased(event) is not event}
    return {}


def _is_given(key: _Key, trigger: Triggered) -> bool:
    assistant_id, which, _ = key
    if assistant_id not in (None, trigger.assistant_id):
        return False
    if which in (OWNER, WHOLE) or which.startswith(FOLDER):
        return not outside(trigger.room)
    if which == _IDLE_RUNS:
        return trigger.source == "idle"
    return which in (_EVERY_RUN, thread_of(trigger))
