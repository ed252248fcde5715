"""`Pactive.artifacts`: files that runs made, kept by their content."""

import builtins
import hashlib
import mimetypes
import os
import stat
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec.structs import asdict

from pactive_core.errors import InvalidValue, LimitExceeded, NotAllowed, NotFound, WrongState
from pactive_core.features.artifacts.events import SHORTEST_HASH, ArtifactRegistered
from pactive_core.ledger import posix
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.storage import unreadable
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Artifact, Run
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import (
    checked_label,
    checked_name,
    checked_number,
    checked_text,
    name_key,
)
from pactive_core.model.worktrees.folders import at_its_folder
from pactive_core.runtime.api.arguments import AssistantRef, RunRef, id_of
from pactive_core.runtime.context import Api

LARGEST_BYTES = 10 * 1024 * 1024
MOST_IN_A_RUN = 100
_KINDS = {"image": "image", "audio": "audio", "video": "video", "text": "document"}


class ArtifactView(View, frozen=True, kw_only=True):
    """A file that a run registered. `path` is where this machine has its copy.

    With a database, `artifacts.path` fetches that copy.
    """

    sha256: str
    name: str
    size: int
    kind: str
    mime: str
    path: str
    run_id: str
    assistant_id: str
    assistant: str
    at: datetime


class Artifacts(Api):
    """Keeps and finds the files that runs have made."""

    def add(
        self,
        file: str | os.PathLike[str],
        *,
        run: RunRef | None = None,
        kind: str | None = None,
        mime: str | None = None,
    ) -> ArtifactView:
        """Keep a copy of a file for a run in flight, which is the caller's own unless given."""
        with self._store.read() as (state, _):
            found = self._in_flight(state, id_of(run))
            # Its copy is posted with the answer, so this would let a stranger read any file.
            permissions.require_allowed(state, self._context.actor_in(state), "tools")
            folder, run_id = self._folder_of(state, found), found.id
            command = found.target.command if found.target else None
        env_file = command.env_file if command else None
        name, content = self._read_inside(folder, os.fspath(file), env_file)
        mime = checked_label(mime, "MIME type") if mime else mimetypes.guess_type(name)[0]
        mime = mime or "application/octet-stream"
        kind = checked_name(kind) if kind else _KINDS.get(mime.partition("/")[0], "file")
        mask = self._store.secrets.mask()
        mask.refuse_secret(f"{name} {kind} {mime}", "file's name, kind or MIME type")
        if secret := mask.secret_in_file(content):
            raise InvalidValue(
                f"{name} holds a secret ({secret}), which would be stored",
                "Register a copy without it.",
            )
        artifact = Artifact(name, hashlib.sha256(content).hexdigest(), len(content), kind, mime)

        def decide(change: Change) -> ArtifactView:
            found = self._in_flight(change.state, run_id)
            if artifact in found.artifacts:
                known = self._registered(change.state, run_id)
                return next(e for e in known if (e.sha256, e.name) == (artifact.sha256, name))
            if len(found.artifacts) >= MOST_IN_A_RUN:
                raise LimitExceeded(f"a run has at most {MOST_IN_A_RUN} artifacts")
            with self._store.writing():
                self._store.storage.save_file(_name_of(artifact.sha256), content)
            event = change.step(found, ArtifactRegistered, artifact=artifact)
            return self._view(change.state, event)

        view = self._context.change(decide)
        _keep_local_copy(self._store, artifact.sha256, content)
        return view

    def folder(self, run: RunRef | None = None) -> str:
        """Return the run's working folder, inside which its artifacts must be."""
        with self._store.read() as (state, _):
            return self._folder_of(state, self._in_flight(state, id_of(run)))

    def list(
        self,
        *,
        run: RunRef | None = None,
        assistant: AssistantRef | None = None,
        limit: int | None = 20,
    ) -> builtins.list[ArtifactView]:
        """List artifacts, newest first."""
        limit = None if limit is None else checked_number(limit, "--limit", 0, 10**9)
        with self._store.read() as (state, _):
            permissions.require_unconfined(self._context.actor_in(state), "list artifacts")
            reach = self._context.reach(state)
            history = self._store.history
            wanted = history.assistant_id(state, id_of(assistant), reach)
            owners = [wanted] if wanted else history.readable_assistants(state, reach)
            keys = map(ArtifactRegistered.key, owners) if owners else [ArtifactRegistered.ALL]
            registered = self._registered(state, id_of(run), *keys)
            found = (each for each in registered if wanted in (None, each.assistant_id))
            return list(islice(found, limit))

    def path(
        self, artifact: str, *, run: RunRef | None = None, assistant: AssistantRef | None = None
    ) -> str:
        """Return a local path of the newest artifact with that name, or that start of a hash."""
        key = name_key(artifact)
        with self._store.read() as (state, _):
            permissions.require_unconfined(self._context.actor_in(state), "read artifacts")
            keys = ArtifactRegistered.keys_for(key, key.lower())
            reach = self._context.reach_within(state, assistant)
            run_id = self._context.run_id(state, run, assistant) if run else None
            for each in self._registered(state, run_id, *keys):
                if assistant is not None and not reach.reads(each.assistant_id):
                    continue
                is_its_hash = len(key) >= SHORTEST_HASH and each.sha256.startswith(key.lower())
                if is_its_hash or key in (each.name, os.path.basename(each.name)):
                    break
            else:
                listing = "`pactive artifact ls` lists them."
                raise NotFound(f"there is no artifact {artifact!r}", listing)
        if not os.path.isfile(each.path):
            _keep_local_copy(self._store, each.sha256, stored_content(self._store, each.sha256))
        return each.path

    def _in_flight(self, state: State, ref: str | None) -> Run:
        actor = self._context.actor_in(state)
        run = state.runs.get(self._context.run_id(state, ref) if ref else actor.run_id or "")
        if run is None or run.claim is None:
            raise WrongState(
                f"{ref} is not a run in flight" if ref else "this is not the turn of a run",
                "A file is registered during a turn that pactive started, or with --run RUN.",
            )
        permissions.require_own(state, actor, run.assistant_id)
        permissions.require_visible(actor, run.trigger.room)
        return run

    def _folder_of(self, state: State, run: Run) -> str:
        """Return the folder that the program named, else the session's, command's or process's.

        A program's own folder holds the files of all its users, so its model never falls into it.
        """
        assert run.claim
        if self._context.folder:
            return self._context.folder
        target = run.target if run.claim.destination in ("target", "script") else None
        if target and (command := at_its_folder(state, run, target).command):
            return os.path.realpath(command.cwd)
        if self._context.is_a_programs_model:
            raise NotAllowed(
                "this turn has no folder, so it cannot register a file",
                "The program can name one, with `folder` for `as_agent` or `cwd` for a session.",
            )
        session = state.sessions.get(run.claim.session_id or "")
        return session.folder if session else os.path.realpath(".")

    def _read_inside(self, folder: str, file: str, env_file: str | None) -> tuple[str, bytes]:
        """Return the file's name under the folder, and its content. A file outside is refused."""
        given, root = checked_text(file.replace("\0", "?"), "path"), self._store.root.path
        start = folder if self._context.caller else "."  # A model knows only its run's folder.
        path = os.path.realpath(os.path.join(start, os.path.expanduser(given)))
        shown, where = (given, "") if self._context.is_a_programs_model else (path, f", {folder}")
        if os.path.commonpath([folder, path]) != folder:
            raise InvalidValue(f"{shown} is outside the run's working folder{where}")
        is_env_file = env_file and path == os.path.realpath(env_file)
        if is_env_file or os.path.commonpath([root, path]) == root:
            raise InvalidValue(f"{shown} is pactive's own state or the target's env file")
        return checked_text(os.path.relpath(path, folder), "file's name"), _read(path, shown)

    def _registered(self, state: State, run: str | None, *keys: str) -> Iterator[ArtifactView]:
        """Yield a run's artifacts, or the readable ones with these keys, newest first."""
        log, reach = self._store.history, self._context.reach(state)
        steps = log.readable_run(self._context.run_id(state, run), reach)[1][::-1] if run else None
        return (
            self._view(state, event)
            for event in (log.find(ArtifactRegistered, *keys) if steps is None else steps)
            if isinstance(event, ArtifactRegistered) and (run or reach.reads(event.assistant_id))
        )

    def _view(self, state: State, event: ArtifactRegistered) -> ArtifactView:
        return ArtifactView(
            path=_local_path(self._store, event.artifact.sha256),
            run_id=event.run_id,
            assistant_id=event.assistant_id,
            assistant=state.name_of(event.assistant_id),
            at=event.at,
            **asdict(event.artifact),
        )


def _read(path: str, shown: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
            if not stat.S_ISREG(os.fstat(opened.fileno()).st_mode):
                raise InvalidValue(f"{shown} is not a plain file")
            content = opened.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise InvalidValue(f"cannot read {shown}: {error.strerror}") from None
    if len(content) > LARGEST_BYTES:
        raise LimitExceeded(f"{shown} is over the limit of 10 MB ({LARGEST_BYTES:,} bytes)")
    return content


def _name_of(sha256: str) -> str:
    return f"artifacts/{os.path.basename(sha256)}"


def stored_content(store: Store, sha256: str) -> bytes:
    """Return an artifact's content, which every machine can read, or raise `NotFound`."""
    try:
        content = store.storage.read_file(_name_of(sha256))
    except OSError as error:
        raise unreadable(store.storage, error) from error
    if content is None:
        raise NotFound(f"{_local_path(store, sha256)} was erased, or left out of a copy")
    return content


def _local_path(store: Store, sha256: str) -> str:
    """Return the stored file itself, or for a database its copy, which goes with the caches."""
    return store.root.file("cache" if store.storage.database else "", _name_of(sha256))


def _keep_local_copy(store: Store, sha256: str, content: bytes) -> None:
    """Write a database's local copy. It gets its name only once it is whole."""
    if store.storage.database:
        draft = f"cache/{_name_of(random_text(10))}.new"
        with store.writing():
            store.root.folder("cache")
            posix.write_durably(store.root, draft, content)
            os.replace(store.root.file(draft), _local_path(store, sha256))
