"""What keeps `ledger copy` from moving a ledger now, and what a person has to do after a move."""

from collections.abc import Iterator

from pactive_core.errors import WrongState
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.notices.events import notices_of
from pactive_core.features.service.api.service import installed_at
from pactive_core.ledger.store import Store
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted, first_few
from pactive_core.runtime import passfile
from pactive_core.runtime.machines import has_any_daemon

_MOST_NAMED = 5


def require_at_rest(store: Store, state: State) -> None:
    """Refuse while a process has something to report, since it could tell only the old ledger."""
    if busy := [*_under_way(state)]:
        raise WrongState(
            f"nothing was copied, since this is under way: {first_few(busy, _MOST_NAMED)}",
            "Copy again when that has ended. On a busy ledger, pause everything first.",
        )
    listening = [each.name for each in sources_of(state).values() if each.spec.should_listen]
    if listening and has_any_daemon(store.storage):
        raise WrongState(
            f"nothing was copied, since a daemon listens to {', '.join(listening)},"
            " and could not record what it hears during the move",
            "Stop the daemon, or uninstall its service, and copy again.",
        )


def _under_way(state: State) -> Iterator[str]:
    yield from (f"the turn of {run_id}" for run_id in state.in_flight)
    yield from (f"a check of {run_id}" for run_id in state.reserved)
    yield from (f"the worktree of {each}" for each in state.worktrees if each not in state.runs)
    yield from (f"the notice {key}" for key, n in notices_of(state).pending.items() if n.sending)
    for source in sources_of(state).values():
        if any(reply.sending for reply in source.replies.values()):
            yield f"a reply to {source.name}"


def warnings(old: Store, new: Store, state: State) -> tuple[str, ...]:
    """Return what does not follow the ledger to its new place."""
    found = []
    if installed_at(old.root) is not None:
        found.append("the service is the old ledger's: uninstall it there, and install it anew")
    elif has_any_daemon(old.storage):
        found.append("a daemon runs for the old ledger: stop it, and start one for the new")
    if any(is_taken(state, each) for each in state.assistants):
        found.append("a program takes deliveries from the old ledger: start it on the new one")
    if state.sessions:
        found.append(
            f"the move closes {counted(len(state.sessions), 'session')}: restart each host"
        )
    if any(heard.attachments for run in state.runs.values() for heard in run.heard):
        found.append(f"keep {old.root.path} for now, since waiting messages name files in it")
    if others := [each.id for each in old.storage.machines() if each.id != old.storage.machine]:
        found.append(
            f"what was set up on {', '.join(others)} waits until it is set up again,"
            " and their transcripts stay there"
        )
    return *found, *passfile.warnings(new.storage)
