"""Handles each of a host's hook events, as calls on its session."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from pactive_adapters.hooks import files, missed, wake_up
from pactive_adapters.hooks.background import Background, left_running
from pactive_adapters.hooks.variants import TOOL_PREFIX, Variant, command_in
from pactive_core import InvalidValue, LedgerUnreachable, Pactive, PactiveError
from pactive_core.adapter import HookSession, checked_text, mended_json, own_root, shell_word

Reply = dict[str, Any] | None

_TOO_SLOW = "[pactive] The command took too long. Run `pactive doctor` in a terminal."
_NOT_NOW = "pactive: ignore that notification. Its prompt will come when this turn is over."
_SAVING_SECONDS = 0.2


class _Rebuilding(PactiveError):
    """The ledger cannot be used without a long wait."""


class _Timer(msgspec.Struct):
    prompt: str = ""


class _BackgroundTask(msgspec.Struct):
    id: str = ""


class HookEvent(msgspec.Struct):
    """What the host writes to a hook's stdin."""

    hook_event_name: str
    session_id: str
    cwd: str = "."
    transcript_path: str | None = None
    prompt: str = ""
    last_assistant_message: str | None = None
    stop_hook_active: bool = False
    error: str | None = None
    reason: str | None = None
    tool_name: str = ""
    tool_input: Any = None
    tool_response: Any = None
    agent_id: str | None = None
    """Set in a sub-agent."""
    background_tasks: tuple[_BackgroundTask, ...] = ()
    session_crons: tuple[_Timer, ...] = ()
    source: str | None = None


def reply_to(
    variant: Variant, pid: int, stdin: bytes, on_timeout: Callable[[bytes], None]
) -> bytes:
    """Handle an event and return the reply. `on_timeout` is told what to reply if time runs out."""
    try:
        event = msgspec.json.decode(mended_json(stdin), type=HookEvent)
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError) as error:
        raise InvalidValue(f"the host's event cannot be read: {error}") from None
    hook = _Hook(variant, pid, event, lambda reply: on_timeout(_encoded(reply)))
    handle = getattr(hook, f"on_{event.hook_event_name}", None)
    try:
        reply = handle() if handle else None
    except LedgerUnreachable as error:
        reply = hook.outlast(error)
    except _Rebuilding as error:
        reply = hook.put_off(error)
    except PactiveError as error:
        reply = hook.reply_to_error(error)
    return _encoded(reply) if reply else b""


def _encoded(reply: Reply) -> bytes:
    import json  # A person's prompt gets no reply, and must not wait for this import.

    return json.dumps(reply).encode()


class _Hook:
    """One call of a hook. The method `on_<the event's name>` handles it, if there is one."""

    def __init__(
        self, variant: Variant, pid: int, event: HookEvent, on_timeout: Callable[[Reply], None]
    ) -> None:
        self._variant, self._pid, self._event = variant, pid, event
        self._on_timeout = on_timeout
        self._pactive = Pactive()
        self._state_dir = self._pactive.state_dir
        self._attended = variant.is_attended
        self._command = command_in(event.prompt)

    def on_SessionStart(self) -> Reply:
        session_id = checked_text(self._event.session_id, "session's id")
        if path := self._variant.variable("ENV_FILE"):
            with open(path, "a", encoding="utf-8") as file:  # The host gives it to its Bash tool.
                marks = {"PACTIVE_SESSION_ID": session_id, **own_root(self._state_dir)}
                file.writelines(f"export {name}={shell_word(marks[name])}\n" for name in marks)
        if not self._attended:
            return None
        session = self._open()
        if self._event.source == "compact":
            session.compacted()
            return None
        from pactive_adapters.hooks import display  # An ordinary prompt must not wait for this.

        return display.at_start(self._pactive, session.id)

    def on_UserPromptSubmit(self) -> Reply:
        prompt = self._event.prompt
        if self._command is not None:
            return self._run_command(self._command)
        if not self._attended:
            return None
        session = self._open()
        background = self._background(session)
        if prompt.startswith("<task-notification>"):
            if background:
                background.note_notification(prompt)
            run_id = wake_up.run_in(prompt)
            return self._woken(session, run_id) if run_id else None
        if session.claim and not session.has_our_turn and not session.has_monitor:
            session.give_up("lost", "a Stop hook handed it over, and that turn did not end")
        elif background and background.detail:
            session.interrupt("typed-into", background.detail)
            wake_up.tidy(self._pactive)
        session.prompted(by_person=not files.is_from_timer(self._state_dir, self._pid, prompt))
        return None

    def on_PreToolUse(self) -> Reply:
        """Allow pactive's tools: they check permissions, and no one may be at a dialog."""
        if not self._event.tool_name.startswith(TOOL_PREFIX):
            return None
        reply = _output("PreToolUse", permissionDecision="allow")
        self._on_timeout(reply)
        if self._event.tool_name == f"{TOOL_PREFIX}pactive_schedule":
            with suppress(PactiveError):  # The tool itself reports an error.
                if (session := self._session()) and not session.has_monitor:
                    lack = self._variant.lack_of_monitor
                    # Or the model would promise a reminder at a time when none can come.
                    reply["hookSpecificOutput"]["additionalContext"] = f"pactive: {lack}"
                    reply["systemMessage"] = f"[pactive] {lack}"
        return reply

    def on_PostToolUse(self) -> None:
        """Note background work, but not a sub-agent's, which is reported to that sub-agent."""
        session = None if self._event.agent_id else self._session()
        if session and (background := self._background(session)):
            background.note_tool_result(self._event.tool_response)

    def on_PermissionRequest(self) -> Reply:
        """Let the model read the long prompt that it was told to read, and nothing else."""
        path = isinstance(given := self._event.tool_input, dict) and given.get("file_path")
        session = self._session() if self._event.tool_name == "Read" else None
        claim = session.claim if session else None
        if claim and path == wake_up.path_of(self._state_dir, claim.run_id):
            return _output("PermissionRequest", decision={"behavior": "allow"})
        return None

    def on_Stop(self) -> Reply:
        if (session := self._session()) is None:
            return None
        has_monitor, was_persons = session.has_monitor, session.in_turn
        if session.claim and self._event.stop_hook_active and not has_monitor:
            session.arrived(session.claim.run_id)
        reply = self._settle_unless_waiting(session, has_monitor)
        timers = [timer.prompt for timer in self._event.session_crons]
        files.remember_timers(self._state_dir, self._pid, timers)
        if not has_monitor:
            self._record_usage(session, reply)
        # With no monitor, one prompt follows each of the person's turns.
        if was_persons and not has_monitor and (run := wake_up.take(self._state_dir, session)):
            from pactive_adapters.hooks.display import BELL

            files.note_turn(self._state_dir, session, self._event.transcript_path)
            bell = {} if run.may_be_silent else BELL
            return _block(wake_up.text_for(self._state_dir, run.id)) | bell
        return reply

    def on_StopFailure(self) -> None:
        from pactive_adapters.hooks.limits import live_limit

        if session := self._session():
            if session.claim and not session.has_monitor:
                session.arrived(session.claim.run_id)
            kind, message = self._event.error, self._event.last_assistant_message or ""
            file = self._event.transcript_path or ""
            if session.has_our_turn and (limit := live_limit(kind, message, file)):
                session.limited(limit)
            session.settled("error", ": ".join(filter(None, (kind, message))))
            wake_up.tidy(self._pactive)
            if not session.has_monitor:
                self._record_usage(session)

    def on_SessionEnd(self) -> None:
        if session := self._session():
            if session.has_our_turn and self._event.reason in ("clear", "prompt_input_exit"):
                background = self._background(session)
                session.settled("aborted", background.detail if background else None)
            session.close()
            files.remember_timers(self._state_dir, self._pid, [])
            wake_up.tidy(self._pactive)
            if self._has_uncounted_turn() and self._event.reason not in ("clear", "resume"):
                # As it exits, the host ends its monitor, and gives this hook too little time.
                from subprocess import DEVNULL, Popen

                argv = [sys.executable, "-P", "-m", f"{__package__}.usage", str(self._pid)]
                Popen(argv, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)

    def reply_to_error(self, error: PactiveError) -> Reply:
        if self._event.hook_event_name == "SessionStart":
            return {"systemMessage": f"[pactive] nothing is sent for now: {error}"}
        is_ours = self._event.prompt.startswith("<task-") and wake_up.run_in(self._event.prompt)
        return _block(f"[pactive] {error}") if is_ours or self._command is not None else None

    def outlast(self, error: LedgerUnreachable) -> Reply:
        """Keep what our turn needs of the event, so that a lost database costs no turn."""
        event, name = self._event, self._event.hook_event_name
        if name == "PostToolUse" and (event.agent_id or not left_running(event.tool_response)):
            return None
        if name == "Stop":
            answer = self._pactive.sessions.masked(event.last_assistant_message or "")
            wake_up.keep_answer(self._state_dir, self._pid, answer)
        return self.put_off(error)

    def put_off(self, error: PactiveError) -> Reply:
        """Keep the event for when the ledger is ready."""
        event, kind = self._event, missed.KINDS.get(self._event.hook_event_name)
        if event.prompt.startswith("<task-notification>"):
            kind = "woken" if wake_up.run_in(event.prompt) else "worked"
        if kind and self._command is None:
            folder = os.path.abspath(event.cwd or ".")
            missed.note(self._state_dir, self._pid, kind, event.session_id, folder)
        if kind == "woken":  # It may have joined a person's turn, which a block would end.
            return _output("UserPromptSubmit", additionalContext=_NOT_NOW)
        return self.reply_to_error(error)

    def _require_ledger(self) -> None:
        if not self._pactive.prepare(wait=False):
            raise _Rebuilding("the ledger is being rebuilt in the background")
        missed.record(self._pactive, self._pid, self._variant.name)

    def _woken(self, session: HookSession, run_id: str) -> Reply:
        from pactive_adapters.hooks import display

        expected = session.claim and session.claim.run_id == run_id and not session.has_our_turn
        if session.in_turn or session.has_our_turn:
            # The line joined a running turn, which a block would end.
            if expected:
                session.refused(run_id)
                wake_up.tidy(self._pactive)
            return _output("UserPromptSubmit", additionalContext=_NOT_NOW)
        if not expected:
            return _block(f"[pactive] {run_id} is no longer wanted.")
        try:
            text = wake_up.text_for(self._state_dir, run_id)
            files.note_turn(self._state_dir, session, self._event.transcript_path)
        except OSError as error:
            session.refused(run_id, "unreachable")
            return _block(f"[pactive] {run_id} waits again: {error}")
        shown = display.at_wake_up(wake_up.heading_for(self._state_dir, run_id), session.id)
        reply = shown | _output("UserPromptSubmit", additionalContext=text)
        # A slow disk must not leave a receipt for a prompt that the model did not get.
        self._on_timeout(reply)
        session.arrived(run_id)
        return reply

    def _run_command(self, text: str) -> Reply:
        """Answer a command that no mod has taken. Nothing tells this hook who typed it."""
        self._on_timeout(_block(_TOO_SLOW))
        from pactive_adapters.hooks import commands

        shown = commands.run(self._pactive, self._variant, self._session(), text, typed=False)
        return _block(shown) | _output("UserPromptSubmit", suppressOriginalPrompt=True)

    def _settle_unless_waiting(self, session: HookSession, has_monitor: bool) -> Reply:
        answer = self._event.last_assistant_message or ""
        claim = session.claim if session.has_our_turn else None
        heading = wake_up.heading_for(self._state_dir, claim.run_id) if claim else None
        if session.has_our_turn and (background := self._background(session)):
            if background.answer is not None:
                answer = background.answer  # What has stopped is a turn about someone else's work.
            running = [task.id for task in self._event.background_tasks]
            masked = self._pactive.sessions.masked(answer)
            if background.waits_after(masked, running, can_time_out=has_monitor):
                return None
        session.replied(answer)
        session.settled()
        wake_up.tidy(self._pactive)
        if heading is None:
            return None
        from pactive_adapters.hooks import display

        return display.at_answer(heading, answer, session.id)

    def _has_uncounted_turn(self) -> bool:
        return os.path.exists(files.turns_path(self._state_dir, self._pid))

    def _record_usage(self, session: HookSession, reply: Reply = None) -> None:
        """Count a turn of ours that is over. If time runs out, a later hook or monitor does."""
        if session.claim or not self._has_uncounted_turn():
            return
        if reply:
            self._on_timeout(reply)
        time.sleep(_SAVING_SECONDS)  # A hook may run before the host has saved the last reply.
        from pactive_adapters.hooks import usage

        usage.record(self._pactive, self._pid)

    def _background(self, session: HookSession) -> Background | None:
        """Return our turn's background work. With no monitor, the turn shows only at its end."""
        if session.claim and (session.has_our_turn or not session.has_monitor):
            return Background(self._state_dir, session.claim.run_id)
        return None

    def _open(self) -> HookSession:
        folder = checked_text(self._event.cwd or ".", "session's folder")
        self._require_ledger()
        return self._pactive.sessions.open_for_process(
            self._pid, self._event.session_id, host=self._variant.name, cwd=folder
        )

    def _session(self) -> HookSession | None:
        if not self._attended:
            return None
        self._require_ledger()
        session = self._pactive.sessions.of_process(self._pid)
        return session if session and session.id == self._event.session_id else None


def _block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason}


def _output(event: str, **fields: object) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}
