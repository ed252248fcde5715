"""Gives notices to their rooms' sources or to a notify command, with special care for Apprise."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.inbox.jobs.commands import reply_due
from pactive_core.features.notices.events import Noticed, notices_of, owner_of
from pactive_core.features.notices.rules import notices, posts
from pactive_core.ledger.liveness import Work
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.outgoing import is_at_work_elsewhere
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.runs.finished import Finished
from pactive_core.model.worktrees.view import workspace_of
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch import command_job
from pactive_core.runtime.dispatch.command_job import CommandJob, answer_of, fault_of, to_post
from pactive_core.runtime.dispatch.workers import JobScope
from pactive_core.runtime.process.stored_command import read_env_file

NOTIFY_SECONDS = 60
TEST_TEXT = "[pactive] This is a test."
_APPRISE_MAYBE_SENT = (4, 5)
"""Apprise 2's exit codes for when some services took the notice, or one did not answer in time."""

_HANDING_OVER: Work = ("notify", "rooms")

_Run = Callable[[StoredCommand, str, Mapping[str, str]], Finished]


def due(scope: JobScope, change: Change) -> Iterator[CommandJob]:
    """Hand over the notices that a room takes, and make the jobs that send notices."""
    state = change.state
    posts.hand_over(change, {})
    run_ids = posts.awaited_workspaces(state)
    if run_ids and not scope.store.liveness.is_held(_HANDING_OVER):
        yield _HandOverJob(scope, run_ids)
    for source in sources_of(state).values():
        # Even a caller that runs no other reply, as `pactive run` does, sends its notices.
        if not notices_of(state).posting.keys().isdisjoint(source.replies):
            yield from reply_due(scope, change, source)
    yield from _command_jobs(scope, change)


def _command_jobs(scope: JobScope, change: Change) -> Iterator[CommandJob]:
    """Make a job for each command that has notices due, unless a process is running it."""
    state, is_held = change.state, scope.store.liveness.is_held
    pending, commands = list(notices_of(state).pending.values()), notices_of(state).commands
    owners = dict.fromkeys(owner_of(state, each.raised.assistant_id) for each in pending)
    ours = (o for o in owners if o in commands and state.machines.is_ours(commands[o]))
    free = {o: list[Noticed]() for o in ours if not is_held(("notify", o))}
    for notice in pending:
        assistant_id = notice.raised.assistant_id
        if notice.sending and owner_of(state, assistant_id) in free:
            # The command that is sending it may since have moved, or have been replaced.
            is_running = any(is_held(("notify", each)) for each in ("", assistant_id))
            if is_running or is_at_work_elsewhere(state, notice, change.now):
                continue
            fault = "its process ended while the command ran"
            notices.end_attempt(change, notice.raised, fault, maybe_sent=True)
    detours: dict[str, str] = {}
    for notice in notices.next_in_line(state):
        owner = owner_of(state, notice.raised.assistant_id)
        room, detour = posts.route_of(state, notice)
        if (
            owner in free
            and not (room or notice.sending)
            and notice.due_at(change.now) <= change.now
        ):
            free[owner].append(notice.raised)
            detours[notice.raised.notice_id] = detour
    for owner, raised in free.items():
        if raised:
            yield _NotifyJob(scope, owner, commands[owner], raised, detours)


def try_out(store: Store, command: StoredCommand) -> str | None:
    """Send a test notice, and return what went wrong."""
    run = partial(command_job.run_stored, store, timeout=NOTIFY_SECONDS)
    return fault_of(_send(run, store, command, "test", TEST_TEXT))


class _HandOverJob(CommandJob):
    """Hands over the notices that name a branch. That is read from history, outside the lock."""

    def __init__(self, scope: JobScope, run_ids: list[str]) -> None:
        super().__init__(scope, _HANDING_OVER, {}, NOTIFY_SECONDS)
        self._run_ids = run_ids

    def _perform(self) -> None:
        workspaces = {each: _workspace_in_words(self._store, each) for each in self._run_ids}
        self._commit(lambda change: posts.hand_over(change, workspaces))


class _NotifyJob(CommandJob):
    """Sends one command's notices in order, until one times out."""

    def __init__(
        self,
        scope: JobScope,
        owner: str,
        command: StoredCommand,
        raised: list[Noticed],
        detours: Mapping[str, str],
    ) -> None:
        super().__init__(scope, ("notify", owner), variables(scope.store), NOTIFY_SECONDS)
        self.timeout = len(raised) * (NOTIFY_SECONDS + 5)
        self._command, self._raised, self._detours = command, raised, detours

    def _perform(self) -> None:
        for index, notice in enumerate(self._raised):
            text = self._text_of(notice)
            if not self._begin(notice):
                continue
            result = _send(self._run_command, self._store, self._command, notice.kind, text)
            self._commit(partial(_record, self._command, result, self._raised[index:]))
            if result.timed_out:
                return

    def _text_of(self, notice: Noticed) -> str:
        parts = [notice.text]
        if notice.answer_of is not None:
            parts.append(answer_of(self._store, notice.answer_of))
        if notice.run_id:
            parts.append(_workspace_in_words(self._store, notice.run_id))
        return "\n\n".join(filter(None, (*parts, self._detours[notice.notice_id])))

    def _begin(self, notice: Noticed) -> bool:
        begun: list[bool] = []
        self._commit(lambda change: begun.append(notices.begin_attempt(change, notice)))
        return begun[-1]


def _workspace_in_words(store: Store, run_id: str) -> str:
    with store.read() as (state, _):
        found = store.history.run(run_id)
        workspace = workspace_of(state, run_id, found[1] if found else ())
    return workspace.summary if workspace else ""


def _send(run: _Run, store: Store, command: StoredCommand, kind: str, text: str) -> Finished:
    env = variables(store, notice=kind)
    if _is_apprise(command):
        command = _verbose_apprise(command)
        env |= _apprise_urls(command)
    return run(command, to_post(store, f"{text}\n"), env)


def _record(command: StoredCommand, result: Finished, left: list[Noticed], change: Change) -> None:
    """Record the attempt at the first of the notices that are left."""
    tried, *untried = left
    partly_sent = _is_apprise(command) and _apprise_may_have_sent(result)
    maybe_sent = partly_sent or not result.has_surely_failed
    notices.end_attempt(change, tried, fault_of(result), maybe_sent=maybe_sent)
    if result.timed_out:  # The rest wait too, or each would hold this process as long.
        for notice in untried:
            notices.end_attempt(change, notice, "the command timed out on an earlier notice")


def _is_apprise(command: StoredCommand) -> bool:
    return os.path.basename(command.argv[0]) == "apprise"


def _verbose_apprise(command: StoredCommand) -> StoredCommand:
    """Have Apprise print each message that it sends, and why one fails. By default it is silent."""
    program, *words = command.argv
    if any(re.fullmatch("-v+|--verbose", word) for word in words):
        return command
    return replace(command, argv=(program, "-vv", *words))


def _apprise_urls(command: StoredCommand) -> dict[str, str]:
    """Return the env file's `APPRISE_URLS`, set to split a notice too long for its service.

    By default Apprise sends it whole, and the service refuses it on every try.
    """
    try:
        urls = read_env_file(command).get("APPRISE_URLS", "").strip(", \t\n")
    except InvalidValue:
        return {}  # The command will not start, and that is reported.
    each_url = re.split(r"[\s,]+(?=\w+://)", urls)
    return {"APPRISE_URLS": " ".join(map(_splitting, each_url))} if urls else {}


def _apprise_may_have_sent(result: Finished) -> bool:
    """Say whether a failed call reached one of several services, or sent part of a split notice."""
    return result.exit_code in _APPRISE_MAYBE_SENT or " - INFO - Sent " in result.stdout


def _splitting(url: str) -> str:
    if re.search("[?&]overflow=", url):
        return url
    return f"{url}{'&' if '?' in url else '?'}overflow=split"
