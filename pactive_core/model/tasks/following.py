"""Reads the two kinds of `--when` that name no time: `manual`, and `after TASK`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, NotFound
from pactive_core.model.access import permissions
from pactive_core.model.access.reach import Reach, reach_of
from pactive_core.model.change import Change
from pactive_core.model.events.following import After, Manual
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.lookup import find_assistant, find_task, task_named
from pactive_core.model.state import State
from pactive_core.model.text.limits import name_key
from pactive_core.model.time.when import When, parse_when, restated, written

_MANUAL = ("manual", "manually", "手动")
_AFTER = r"(?i)after (.+)|(.+?) ?(?:(?:完成|成功)之?后|之后)"


def untimed_rule(change: Change, assistant_id: str, when: When, zone: str) -> Manual | After | None:
    """Return the rule if `when` is `manual` or follows a task. `after 20 minutes` is a delay."""
    text = written(when)
    if text.lower() in _MANUAL:
        return Manual()
    if not (ref := followed_in(text)):
        return None
    try:
        parse_when(text, change.now, zone)
    except InvalidValue as as_a_time:
        may_be_a_delay = ref[:1].isdigit() or text == f"{ref}之后"
        return _after(change, assistant_id, ref, as_a_time if may_be_a_delay else None)
    return None


def may_be_untimed(text: str) -> bool:
    """Return whether a `--when` has the form of `manual` or `after TASK`."""
    return text.lower() in _MANUAL or followed_in(text) is not None


def followed_in(text: str) -> str | None:
    """Return what a `--when` would name as the task to follow, unless it is a delay."""
    match = re.fullmatch(_AFTER, text) if text[:1] in "aA" or text.endswith("后") else None
    return (match[1] or match[2]).strip("'\"“”「」") if match else None


def _after(change: Change, assistant_id: str, ref: str, as_a_time: InvalidValue | None) -> After:
    reach = reach_of(change.state, change.actor)
    try:
        first = _live_task(change.state, ref, assistant_id, reach)
    except NotFound as error:
        if as_a_time:
            raise as_a_time from None
        raise NotFound(f"there is no live task {ref!r} to run after", error.next_step) from None
    reach.require_reads(first.assistant_id)  # Its answers would go to the caller's assistant.
    permissions.require_visible(change.actor, first.spec.room)
    return _rule_after(first)


def _rule_after(first: Task) -> After:
    rule = first.spec.rule
    return After(first.id, first.assistant_id, first.spec.name, rule.per_hour, rule.frequent)


def _live_task(state: State, ref: str, own_assistant: str, reach: Reach) -> Task:
    owner_name, _, name = ref.partition("/")
    owner = find_assistant(state, owner_name, reach) if name else None
    if owner and not find_task(state, ref, own_assistant, reach):
        ref = owner.task_ids.get(name_key(name), ref)
    return task_named(state, ref, own_assistant, reach)


def require_no_circle(state: State, task_id: str, spec: TaskSpec) -> None:
    """Refuse a task that would run after itself, by way of any others."""
    if not isinstance(spec.rule, After):
        return
    names = [spec.name or task_id]
    for first in _chain_before(state, spec):
        names.append(first.spec.name or first.id)
        if first.id == task_id:
            raise circle_of(names)


def circle_of(names: list[str]) -> InvalidValue:
    """Return the refusal of tasks of which each follows the next, and the last is the first."""
    return InvalidValue(
        f"these tasks would run in a circle: {' after '.join(names)}",
        "Give one of them a time, or --when manual.",
    )


def _chain_before(state: State, spec: TaskSpec) -> Iterator[Task]:
    while isinstance(spec.rule, After) and (first := state.tasks.get(spec.rule.task_id)):
        yield first
        spec = first.spec


def is_stranded(state: State, task: Task) -> bool:
    """Return whether the task follows one that has gone, and has no run to come from that."""
    rule = task.spec.rule
    is_to_come = task.owed or task.run_id or task.retry_of
    return isinstance(rule, After) and rule.task_id not in state.tasks and not is_to_come


def update_followers(change: Change, first: Task) -> None:
    """Tell a task's followers its name and rate, and give it those of an ended task of that name.

    An agent may not give a person's tasks another one to follow, so it passes on only the rate.
    """
    state, rule = change.state, _rule_after(first)
    by_agent = permissions.agent_in(change)
    ended = () if by_agent else sorted(state.followers.keys() - state.tasks)
    for task in [each for key in (first.id, *ended) for each in state.followers_of(key)]:
        old = task.spec.rule
        assert isinstance(old, After)
        new = replace(rule, name=old.name) if by_agent else rule
        if task is not first and old != new and rule.follows_the_same(old):
            spec = replace(task.spec, rule=new)
            spec = replace(spec, when=when_of(state, task.assistant_id, spec))
            require_no_circle(state, task.id, spec)
            change.redefine(task, spec, None)
            update_followers(change, task)


def when_of(state: State, assistant_id: str, spec: TaskSpec) -> str:
    """Return a `--when` that gives an assistant's task its rule, by today's names and grammar."""
    rule = spec.rule
    if not isinstance(rule, After):
        return restated_rule(spec)
    is_own = rule.assistant_id == assistant_id
    owner = "" if is_own else f"{state.name_of(rule.assistant_id)}/"
    return f"after {owner}{rule.name}" if rule.name else f"after {rule.task_id}"


def restated_rule(spec: TaskSpec) -> str:
    """Return the task's `--when`, or if the parser now refuses that, an equivalent."""
    return spec.when if isinstance(spec.rule, Manual | After) else restated(spec.when, spec.rule)
