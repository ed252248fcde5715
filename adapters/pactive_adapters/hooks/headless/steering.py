"""Sends the owner's later messages to a headless Claude Code, on its stdin."""

import json
import uuid
from typing import Any

import msgspec

from pactive_adapters.bindings import with_args
from pactive_adapters.headless import TurnReader
from pactive_adapters.json_lines import decoded
from pactive_adapters.steering import Route
from pactive_core import StoredCommand


class _Line(msgspec.Struct):
    type: str
    uuid: str = ""


class ClaudeStdin(Route):
    """Claude Code adds a message to its next request, or else gives it a turn after this one.

    It echoes each as it takes it, and exits once its stdin has closed and it has none left.
    """

    def __init__(self, seen: TurnReader[Any]) -> None:
        self._seen = seen
        self._unsent = b""
        self._run_ids: dict[str, str] = {}
        """Of the messages that are yet to be echoed, by the ids that Claude Code knows."""
        self._has_result = False
        self._answer, self._fault = "", ""
        """The last result's, until a message follows it."""

    @property
    def is_open(self) -> bool:
        return not self._has_result

    def start(self, command: StoredCommand, prompt: str) -> tuple[StoredCommand, str]:
        command = with_args(command, "--input-format=stream-json", "--replay-user-messages")
        return command, _line(prompt, str(uuid.uuid4()))

    def send(self, run_id: str, text: str) -> None:
        self._run_ids[message_id := str(uuid.uuid4())] = run_id
        self._unsent += _line(text, message_id).encode()

    def flush(self) -> bytes | None:
        unsent, self._unsent = self._unsent, b""
        return unsent if self.is_open or unsent else None

    def read_line(self, line: bytes) -> None:
        seen, event = self._seen, decoded(line, _Line) or _Line("")
        if event.type == "result":
            self._has_result = True
            self._answer = seen.text if seen.stop == "completed" else ""
            self._fault = seen.detail or ""
        elif event.type == "user" and (run_id := self._run_ids.pop(event.uuid, None)):
            seen.note_steer(run_id, self._answer)
            if self._fault:
                seen.notes.append(f"it went on with a later message after: {self._fault}")
            self._answer = self._fault = ""
        self.expects_more = bool(self._run_ids) and seen.stop == "completed"


def _line(text: str, message_id: str) -> str:
    message = {"role": "user", "content": text}
    return json.dumps({"type": "user", "uuid": message_id, "message": message}) + "\n"
