"""`Pactive.send`."""

import os
from collections.abc import Iterator

from pactive_core.features.messages import rules
from pactive_core.model.access import projects
from pactive_core.model.change import Change
from pactive_core.model.clock import LastTicks
from pactive_core.model.events.runs import Run
from pactive_core.model.explain.machines import OtherMachines
from pactive_core.model.explain.warnings import advice, tick_silence
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.machines import runs_here
from pactive_core.model.runs.destination import WaitReason, destination_of
from pactive_core.model.runs.guards import GuardInput, first_wait_reason
from pactive_core.model.runs.settings import needing_a_target
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.time.durations import Duration
from pactive_core.runtime.adapters.settings import require_applicable_to
from pactive_core.runtime.api.arguments import QueuedRun
from pactive_core.runtime.context import Context


class Sent(QueuedRun, frozen=True):
    """A message that was queued. Its `id` is that of its run."""

    assistant_id: str
    assistant: str
    session_id: str | None
    answer_to: str | None
    """The assistant that gets the answer as a note."""
    follow_up_id: str | None
    warnings: tuple[str, ...] = ()
    wakes: bool = False
    """Whether, as things stand, the answer will start a turn in the session that sent this."""


def send(
    context: Context,
    to: str,
    text: str,
    from_: str | None,
    check_every: Duration | None,
    thread: str | None = None,
) -> Sent:
    """Queue a message as a run, and with `check_every` a follow-up task for its sender."""

    def decide(change: Change) -> Sent:
        own = change.actor and change.actor.assistant
        author = from_ or own or context.variable("PACTIVE_ASSISTANT")
        if check_every is not None:  # A task with no assistant goes to this one.
            author = author or DEFAULT_ASSISTANT
        chain = context.chain_of(change)
        run = rules.send(change, _with_whole_path(change, to), text, author, chain, thread)
        require_applicable_to(context, change.state, run)
        task = None if check_every is None else rules.follow_up(change, run, check_every, chain)
        state, origin, sender = change.state, run.trigger.origin, run.trigger.sender
        return Sent(
            run.id,
            run.assistant_id,
            state.name_of(run.assistant_id),
            origin.session_id if origin else None,
            state.name_of(sender.assistant_id) if sender and sender.assistant_id else None,
            task.id if task else None,
            tuple(_warnings(change, run, context.store.stamps())),
            rules.will_wake(state, run),
        )

    return context.change(decide)


def _with_whole_path(change: Change, to: str) -> str:
    """Resolve a folder such as `../api` or `~/api`, as seen from the caller's session."""
    if not (to in (".", "..") or to.startswith(("/", "./", "../", "~/"))) or "\0" in to:
        return to
    session = projects.session_of(change.state, change.actor)
    return os.path.realpath(os.path.join(session.folder if session else "", os.path.expanduser(to)))


def _warnings(change: Change, run: Run, stamps: LastTicks) -> Iterator[str]:
    state, given = change.state, GuardInput.for_run(change.state, run, change.now)
    if wait := first_wait_reason(given):
        yield f"it will be held ({wait.reason}): {advice(state, wait, given.assistant, None)}"
    destination = destination_of(state, run)
    has_worker = isinstance(destination, WaitReason) and is_taken(state, run.assistant_id)
    if isinstance(destination, WaitReason) and not has_worker:
        yield f"it has nowhere to go: {advice(state, destination, given.assistant, None)}"
    if wait := needing_a_target(run.trigger.settings, destination):
        yield f"it will be held ({wait.reason}): {wait.detail}"
    if not runs_here(state, run):
        yield from OtherMachines(state, change.now, stamps.rounds).warnings(run)
    elif not has_worker and (silence := tick_silence(destination, change.now, stamps)):
        yield f"{silence}; it goes only once `pactive tick` runs, from cron or by hand"
