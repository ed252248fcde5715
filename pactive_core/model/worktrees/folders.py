"""Says whether a run needs a worktree, in which folder it works, and who else is there."""

from msgspec.structs import replace

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.settings import RunSettings
from pactive_core.model.literals import Reason
from pactive_core.model.machines import place_of
from pactive_core.model.runs.destination import Destination, WaitReason, destination_of
from pactive_core.model.state import State
from pactive_core.model.worktrees.worktree import is_within

FOLDER_BUSY: Reason = "folder-busy"


def source_folder(state: State, run: Run, destination: Destination) -> str | None:
    """Return the folder in which the run would work without a worktree, if that is known."""
    if isinstance(destination, Binding) and destination.command:
        return state.settings_of(run).workdir or destination.command.cwd
    return destination.folder if isinstance(destination, SessionState) else None


def at_its_folder(state: State, run: Run, target: Binding) -> Binding:
    """Return the target with its command in the run's worktree, else in its task's workdir."""
    live = state.worktrees.get(run.id)
    return in_folder(target, live.worktree.workdir if live else state.settings_of(run).workdir)


def in_folder(target: Binding, folder: str | None) -> Binding:
    """Return the target with its command in that folder, if it has one and one is given."""
    if not (folder and (command := target.command)):
        return target
    program, *words = command.argv
    if "/" in program and not program.startswith("/"):  # It was bound by its place in its folder.
        program = f"{command.cwd}/{program}"
    return replace(target, command=replace(command, argv=(program, *words), cwd=folder))


def saved_as(run: Run, conversation: str) -> dict[str, str | None]:
    """Return the fields of `Delivered` that say where a reply finds the turn's conversation."""
    target = run.target if run.claim and run.claim.destination == "target" else None
    own = target.command.cwd if target and target.command else None
    folder = (run.claim and run.claim.settings.workdir) or own
    host = target.adapter if target else None
    return {"conversation_id": conversation, "host": host, "folder": folder}


def worktree_in_words(state: State, run: Run) -> str | None:
    """Return what the prompt says of the run's worktree, if it has one."""
    if (live := state.worktrees.get(run.id)) is None:
        return None
    return (
        f"You are in a git worktree of your own, on the branch {live.worktree.branch}. Stay on it,"
        " and leave other checkouts alone. What you leave uncommitted is committed for you."
    )


def settings_at_destination(state: State, run: Run) -> RunSettings:
    """Return the run's settings. Those of a binding hold only for a run that goes to it."""
    own = state.own_settings(run)
    if (settings := state.settings_of(run)) == own or run.assistant_id not in state.assistants:
        return settings
    return settings if isinstance(destination_of(state, run), Binding) else own


def needs_worktree(state: State, run: Run) -> bool:
    """Return whether the run has a worktree, or must not be sent without one."""
    if run.begun:  # Its work goes on where it began.
        return run.id in state.worktrees
    settings = settings_at_destination(state, run)
    if run.id in state.worktrees or run.trigger.worktree or settings.worktree:
        return True
    if not settings.asks_for_worktree:
        return False
    folder = source_folder(state, run, destination_of(state, run))
    return folder is None or folder != run.plain_folder


def awaits_worktree(state: State, run: Run) -> bool:
    """Return whether a worktree has yet to be made and set up for the run."""
    live = state.worktrees.get(run.id)
    return not live.is_ready if live else needs_worktree(state, run)


def _obstacle(state: State, run: Run) -> str | None:
    """Say why the run cannot work at its destination in the worktree that it needs."""
    destination = destination_of(state, run)
    if not (isinstance(destination, Binding) and destination.command and not destination.pane):
        where = "a live session" if isinstance(destination, SessionState) else "the outbox"
        if isinstance(destination, Binding):
            where = "a pane" if destination.pane else f"the {destination.adapter} adapter"
        return f"it goes to {where}, and only a target with a folder can have one"
    live, folder = state.worktrees.get(run.id), source_folder(state, run, destination)
    if live and (machine := state.machines.owner(live.planned)) != _machine_of(state, run):
        return f"its worktree is on the machine {machine}, from which its target has moved"
    if live and not run.trigger.worktree and live.worktree.source != folder:
        return f"its worktree is of {live.worktree.source}, and its folder is now {folder}"
    return None


def folder_taken_by(state: State, run: Run) -> str | None:
    """Return the folder that the run's turn must have to itself, since it writes in place."""
    if run.claim:
        return run.claim.folder
    settings = settings_at_destination(state, run)
    writes = settings.access == "write" or (
        settings.worktree is False and settings.access != "read"
    )
    if not writes or run.assistant_id not in state.assistants or needs_worktree(state, run):
        return None
    return source_folder(state, run, destination_of(state, run))


def folder_wait(state: State, run: Run) -> WaitReason | None:
    """Return the reason to wait of a run that cannot have its folder or its branch now."""
    if needs_worktree(state, run) and (detail := _obstacle(state, run)):
        return WaitReason("no-worktree", None, detail)
    if (wanted := run.trigger.worktree) and run.id not in state.worktrees:
        holder = user_of(state, wanted.folder, run.id)
        who = holder if holder in state.runs else f"`pactive open`, or the closing of {holder},"
        detail = f"{who} has the branch {wanted.branch}"
        return WaitReason(FOLDER_BUSY, None, detail) if holder else None
    if not (state.in_flight or state.reserved) or not (folder := folder_taken_by(state, run)):
        return None
    for other in (*state.in_flight, *state.reserved):
        taken = other != run.id and folder_taken_by(state, state.runs[other])
        overlaps = taken and (is_within(folder, taken) or is_within(taken, folder))
        if overlaps and _machine_of(state, state.runs[other]) == _machine_of(state, run):
            return WaitReason(FOLDER_BUSY, None, f"{other} writes in {taken}")
    return None


def _machine_of(state: State, run: Run) -> str | None:
    place = place_of(state, run)
    return state.machines.owner(place) if place else None


def user_of(state: State, folder: str, but: str | None = None) -> str | None:
    """Return the id of a run that has the worktree at `folder`, or is about to make it again."""
    had = ((key, live.worktree) for key, live in state.worktrees.items())
    coming = ((key, state.runs[key].trigger.worktree) for key in state.reserved)
    users = (key for key, each in (*had, *coming) if each and each.folder == folder)
    return next((key for key in users if key != but), None)
