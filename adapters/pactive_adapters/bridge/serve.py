"""Turns a host's messages into calls on its sessions, and their prompts into messages."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from pactive_adapters.bridge import protocol
from pactive_adapters.bridge.completions import completions
from pactive_adapters.bridge.display import Display
from pactive_adapters.bridge.forwarding import forward
from pactive_adapters.bridge.tools import compact_tools
from pactive_core import (
    LedgerBusy,
    LedgerError,
    Pactive,
    PactiveError,
    Session,
    ToolReply,
    WrongState,
)
from pactive_core.adapter import SLASH_COMMANDS, is_suspended, mended_json, restore_rights

_RETRY_SECONDS = 5.0
_SUSPENDED_SECONDS = 1.0
_LONGEST_BACKLOG = 10_000
_LONGEST_LINE = 64 * 1024 * 1024


def serve() -> None:
    """Serve until stdin ends, as it does when the host has gone, also if it was killed.

    The loop wakes for a line on stdin, a change of the ledger, or a time.
    """
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is meant for the host.
    pactive = Pactive()
    bridge, watch = Bridge(pactive, _send), pactive.sessions.watch()
    unfinished = bytearray()
    try:
        while True:
            watch.mark()
            # A prompt for a suspended host would time out unread.
            pause = _SUSPENDED_SECONDS if is_suspended(os.getppid()) else bridge.step()
            if not watch.wait(pause, readable=[0]):
                continue
            chunk = os.read(0, 1024 * 1024)
            if not chunk:
                return
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if line := (bytes(unfinished) + end).strip():
                    bridge.receive(line)
                unfinished.clear()
            if len(unfinished) < _LONGEST_LINE:  # A longer line is cut, and so refused.
                unfinished += rest
    finally:
        bridge.close()


def _send(message: dict[str, object]) -> None:
    rest = memoryview(msgspec.json.encode(message) + b"\n")
    try:
        while rest:
            rest = rest[os.write(1, rest) :]
    except BrokenPipeError:
        pass  # The host has gone, and what it said last is still to be read.


class Bridge:
    """Serves one host. While the ledger cannot be used, messages queue and nothing is sent."""

    def __init__(self, pactive: Pactive, send: Callable[[dict[str, object]], None]) -> None:
        self._pactive = pactive
        self._send = send
        self._host = "unknown"
        self._variables = dict(os.environ)
        self._run_id = os.environ.get("PACTIVE_RUN_ID") or None
        self._sessions: dict[str, Session] = {}
        self._displays: dict[str, Display] = {}
        self._backlog: deque[protocol.InSession] = deque(maxlen=_LONGEST_BACKLOG)
        self._error_code: str | None = None

    def receive(self, line: bytes) -> None:
        try:
            message = protocol.decoder.decode(mended_json(line))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self._send({"type": "error", "message": f"bad line: {error}"})
            return
        if isinstance(message, protocol.Hello):
            self._greet(message)
        elif isinstance(message, protocol.Environment):
            self._pactive.add_secrets(message.variables)
            self._variables.update(message.variables)
        elif isinstance(message, protocol.Retry):
            give_up = message.error.outlasts_retries(message.attempts)
            self._send({"type": "retry", "id": message.id, "giveUp": give_up})
        elif isinstance(message, protocol.Complete):
            items = completions(self._agent_in(message.session), message.text)
            self._send({"type": "completions", "id": message.id, "items": items})
        elif isinstance(message, protocol.InSession):
            if not self._run_id:  # A host that was started for a run has tools, and no sessions.
                self._backlog.append(message)
        else:
            self._guarded(self._drain_backlog)
            reply = self._answer(message)
            fields = {"text": reply.text, "isError": reply.is_error}
            self._send({"type": "result", "id": message.id, **fields})

    def step(self) -> float:
        """Do all that can be done now. Returns how long to sleep, unless something happens."""
        if not self._guarded(self._serve):
            return _RETRY_SECONDS
        self._error_code = None
        return min((each.seconds_to_wake() for each in self._sessions.values()), default=3600)

    def close(self) -> None:
        if self._sessions:  # Or nothing is owed, and the host's exit must not wait for a rebuild.
            self._guarded(self._drain_backlog)
        for session in self._sessions.values():
            with suppress(PactiveError):  # The next round finds it closed.
                session.close()

    def _greet(self, hello: protocol.Hello) -> None:
        self._host = hello.host
        restore_rights(hello.host)
        tools: Sequence[object] = ()
        if hello.protocol == protocol.PROTOCOL:
            tools = compact_tools() if hello.compact else self._pactive.tools.list()
        else:
            self._notice(f"this plugin is from another version. Run: pactive install {hello.host}")
        commands = [{"name": n, "arguments": a, "help": h} for n, a, h in SLASH_COMMANDS]
        fields = {"protocol": protocol.PROTOCOL, "tools": tools, "commands": commands}
        self._send({"type": "hello", "id": hello.id, **fields})

    def _serve(self) -> None:
        # A long wait here would leave the host's messages unread, and its presence out of date.
        if (self._backlog or self._sessions) and not self._pactive.prepare(wait=False):
            raise LedgerBusy("the ledger is being rebuilt in the background")
        self._drain_backlog()
        for session in list(self._sessions.values()):
            try:
                self._serve_session(session)
            except LedgerError:
                raise
            except PactiveError as error:  # Such as that its assistant was removed.
                self._notice(f"this session gets no more prompts: {error}")
                self._close(session)
        # Last, so that no prompt waits for a footer.
        for display in self._displays.values():
            display.update_footer()

    def _serve_session(self, session: Session) -> None:
        if run_id := session.run_to_stop():
            self._send({"type": "stop", "session": session.id, "run": run_id})
        if delivery := session.take():
            fields = {"session": session.id, "run": delivery.id, "text": delivery.prompt}
            shown = {"summary": delivery.summary, "mayBeSilent": delivery.may_be_silent}
            self._send({"type": "deliver", **fields, **shown})
            self._displays[session.id].offered(delivery)

    def _drain_backlog(self) -> None:
        while self._backlog:
            try:
                self._apply(self._backlog[0])
            except LedgerError:
                raise
            except WrongState:
                pass  # A message about a run that was stopped meanwhile.
            except PactiveError as error:
                self._notice(str(error))
            self._backlog.popleft()

    def _apply(self, message: protocol.InSession) -> None:
        session = self._sessions.get(message.session)
        if session is None:
            if isinstance(message, protocol.Open):
                self._open(message)
        elif isinstance(message, protocol.Close):
            self._close(session)
        else:
            forward(session, message)
            self._displays[session.id].follow(message)

    def _open(self, message: protocol.Open) -> None:
        session = self._pactive.sessions.open(message.session, host=self._host, cwd=message.cwd)
        session.variables = self._variables
        self._sessions[session.id] = session
        self._displays[session.id] = Display(self._pactive, message, self._send)
        self._displays[session.id].start()

    def _close(self, session: Session) -> None:
        del self._sessions[session.id]
        self._displays.pop(session.id).end()
        session.close()

    def _answer(self, request: protocol.CallTool | protocol.Command) -> ToolReply:
        session = self._sessions.get(request.session or "")
        agent = self._agent_in(request.session)
        if isinstance(request, protocol.CallTool):
            return (session or agent).tools.call(request.name, request.arguments)
        # This process is an agent too, if its host inherited an agent's variables.
        caller = self._pactive if request.by_person else agent
        return caller.slash_commands.run(request.text, request.session)

    def _agent_in(self, session_id: str | None) -> Pactive:
        return self._pactive.as_agent(run_id=self._run_id, session_id=session_id or self._host)

    def _guarded(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except LedgerError as error:
            if error.code != self._error_code:
                self._error_code = error.code
                self._notice(f"nothing is sent for now: {error}")
            return False
        return True

    def _notice(self, text: str) -> None:
        self._send({"type": "notice", "text": f"[pactive] {text}"})
