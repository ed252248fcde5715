"""Carries the owner's later messages to a host whose turn is running."""

import json
import os
from abc import ABC, abstractmethod
from contextlib import suppress

from msgspec.structs import replace

from pactive_core import Answer, Arrived, Ended, Handover, Limited, NotSent, Receipt, StoredCommand
from pactive_core.adapter import Entry, says_nothing, without_reasoning

PIPE_VARIABLE = "PACTIVE_STEERING"

_CHUNK_BYTES = 64 * 1024
_TOO_LATE = NotSent("the turn ended before its host took the message", "busy")


class Steers:
    """What a host's events have shown of the messages that were sent into its turn."""

    def __init__(self) -> None:
        self.news: list[tuple[str, bool]] = []
        """Each run's id, and whether its text arrived or was refused. Emptied after each event."""
        self.answers: list[str] = []
        """What the model had finished saying before a message made it go on."""
        self.unanswered: list[str] = []
        """The runs whose text arrived after the last of those."""

    def arrive(self, run_id: str, answer: str) -> None:
        if answer.strip():
            self.answers.append(answer)
            self.unanswered.clear()
        self.unanswered.append(run_id)
        self.news.append((run_id, True))

    def refuse(self, run_id: str) -> None:
        self.news.append((run_id, False))


class Route(ABC):
    """A way into a running host."""

    expects_more = False
    """Whether the host will go on with a message, though it has said that its turn is over."""

    @abstractmethod
    def start(self, command: StoredCommand, prompt: str) -> tuple[StoredCommand, str]:
        """Return the command of a turn that can be steered, and the start of its stdin."""

    @abstractmethod
    def send(self, run_id: str, text: str) -> None:
        """Queue a message."""

    @abstractmethod
    def flush(self) -> bytes | None:
        """Pass on what is queued. Return more for the host's stdin, or None to close that."""

    @property
    def is_open(self) -> bool:
        return True

    def read_line(self, line: bytes) -> None:  # noqa: B027
        """Take in a line of the host's, after the turn's reader has."""

    def close(self) -> list[str]:
        """Return the ids of the messages that the host, which has ended, surely never read."""
        return []


class Pipe(Route):
    """A named pipe with a line of JSON for each message. It keeps no text on disk."""

    def __init__(self) -> None:
        import tempfile  # Every headless turn loads this module.

        self._folder = tempfile.TemporaryDirectory(prefix="pactive-", ignore_cleanup_errors=True)
        self._path = os.path.join(self._folder.name, "steering")
        os.mkfifo(self._path, 0o600)
        # Open for both, so that it needs no reader yet, and what is left can be read back.
        self._fd = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        self._unsent = bytearray()
        self._ids: list[str] = []

    def start(self, command: StoredCommand, prompt: str) -> tuple[StoredCommand, str]:
        return replace(command, env=command.env | {PIPE_VARIABLE: self._path}), prompt

    def send(self, run_id: str, text: str) -> None:
        self._ids.append(run_id)
        self._unsent += json.dumps({"id": run_id, "text": text}).encode() + b"\n"

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while self._unsent:
                del self._unsent[: os.write(self._fd, self._unsent)]

    def close(self) -> list[str]:
        unread = self._unsent.count(b"\n")
        with suppress(BlockingIOError):
            while chunk := os.read(self._fd, _CHUNK_BYTES):
                unread += chunk.count(b"\n")
        os.close(self._fd)
        self._folder.cleanup()
        return self._ids[len(self._ids) - unread :]


class Steerer:
    """Takes a turn's messages from pactive, sends them by a route, and reports on each."""

    def __init__(self, handover: Handover, route: Route, steers: Steers) -> None:
        assert handover.steering
        self._handover, self._steering = handover, handover.steering
        self._route, self._steers = route, steers
        self._pending: set[str] = set()
        """The runs whose text is sent, and has not been seen."""
        self._was_refused = False

    def more_input(self, is_over: bool) -> bytes | None:
        may_send = self._route.is_open and not (is_over or self._was_refused)
        if may_send and (taken := self._steering.take()):
            self._pending.add(taken[0])
            self._route.send(*taken)
        return self._route.flush()

    def report_news(self, conversation: str | None) -> None:
        while self._steers.news:
            run_id, has_arrived = self._steers.news.pop(0)
            if run_id not in self._pending:
                continue
            self._pending.remove(run_id)
            if has_arrived:  # Without its text, which an erasure of that run would miss here.
                self._handover.transcribe(Entry("note", f"the message of {run_id} joined the turn"))
            self._was_refused |= not has_arrived
            receipt = Arrived(conversation=conversation) if has_arrived else _TOO_LATE
            self._steering.report(run_id, receipt)

    def close(self) -> None:
        for run_id in self._route.close():
            self._steering.report(run_id, _TOO_LATE)

    def whole(self, last: Receipt, denied_tools: tuple[str, ...]) -> Receipt:
        """Return the turn's last receipt, with all that the model has answered.

        If the turn went wrong after an answer, that stands, and the later messages bear the fault.
        """
        earlier, unanswered = self._steers.answers, self._steers.unanswered
        if earlier and isinstance(last, Ended | Limited):
            # After a limit one run goes on with the conversation, and answers for all.
            for run_id in unanswered[-1:] if isinstance(last, Limited) else unanswered:
                self._steering.report(run_id, replace(last, usage=None))
            detail = "a later message got no answer in this turn"
            last = Answer(earlier[-1], last.usage, detail, denied_tools=denied_tools)
            earlier = earlier[:-1]
        if not (earlier and isinstance(last, Answer)):
            return last
        said = [without_reasoning(each) for each in (*earlier, last.text) if not says_nothing(each)]
        return replace(last, text="\n\n".join(said) or last.text)
