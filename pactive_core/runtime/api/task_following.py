"""Resolves the task that `when="after TASK"` names, as the library's other calls would."""

from contextlib import suppress

from pactive_core.errors import InvalidValue
from pactive_core.model.change import Change
from pactive_core.model.config import REACH
from pactive_core.model.lookup import namesake
from pactive_core.model.tasks.following import followed_in
from pactive_core.model.time.when import When, parse_when, written
from pactive_core.runtime.context import Context


def with_followed_id(context: Context, change: Change, when: When, assistant_id: str) -> When:
    """Put the task's id into `after last` and `after t-6d2`, whose meaning would not last.

    An assistant whose reach is `own` follows only its own tasks, even if a person asks: a service
    passes on the `when` that its user typed, and a follower is sent the answers that it follows.
    """
    state = change.state
    if not (isinstance(when, str) and (ref := followed_in(written(when)))):
        return when
    if REACH.of(state, state.assistants[assistant_id]) != "own":
        short = ref if "/" in ref else context.task_ref(state, ref)
        return when if short == ref else f"after {short}"
    with suppress(InvalidValue):
        parse_when(when, change.now, "UTC")
        return when  # A delay, such as `after 20 minutes`.
    if namesake(state, assistant_id, ref):
        return when
    return f"after {context.task_ref(state, ref, assistant_id)}"
