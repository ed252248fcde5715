"""Pi as a headless target."""

import glob
import os
from collections.abc import Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from pactive_adapters.headless import HeadlessTarget
from pactive_adapters.pi.host import EXTENSION, HOME_VARIABLE, Pi, agent_folder
from pactive_adapters.pi.reader import READ_TOOLS, PiReader
from pactive_adapters.plugin_files import packaged
from pactive_core import (
    Binding,
    Ended,
    Handover,
    Receipt,
    RunSettings,
    StoredCommand,
    Tool,
    WrongState,
)
from pactive_core.adapter import TOOLS, environment

_ACCESS_ARGS = {
    None: (),
    "read": ("--tools", ",".join(READ_TOOLS), "-e", packaged("pi/read_only.mjs")),
    "write": ("--tools", "+read,+bash,+edit,+write"),
}
_TOOL_OPTIONS = (
    *("--tools", "--exclude-tools", "--no-tools", "--no-builtin-tools"),
    *("-t", "-xt", "-nt", "-nbt"),
)
_SESSION_OPTIONS = ("--continue", "-c", "--resume", "-r", "--session", "--session-id", "--fork")
_LOGIN_VARIABLES = ("_API_KEY", "_OAUTH_TOKEN", "_AUTH_TOKEN", "AWS_PROFILE", "AWS_ACCESS_KEY_ID")
_LOST = "Pi no longer has the conversation"


class _Header(msgspec.Struct):
    """The first line of a conversation's file."""

    cwd: str


class PiTarget(HeadlessTarget):
    host = Pi()
    home_variables = (HOME_VARIABLE,)
    access_levels = ("read", "write")
    takes_model = True
    resumes = True

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        assert binding.command
        for option in (word.partition("=")[0] for word in binding.command.argv[1:]):
            if settings.model and option == "--model":
                return "the argument --model conflicts with pactive's --model"
            if settings.access and option in _TOOL_OPTIONS:
                return f"the argument {option} conflicts with --access"
        return None

    def credentials(self, binding: Binding) -> list[str]:
        assert binding.command
        env = environment(binding.command)
        keys = sorted(value for name, value in env.items() if name.endswith(_LOGIN_VARIABLES))
        return [os.path.realpath(agent_folder(env)), *keys]

    def terminal_command(
        self, binding: Binding, conversation: str, settings: RunSettings
    ) -> StoredCommand:
        assert binding.command
        if not (opening := _args_to_continue(binding.command, conversation)):
            raise WrongState(f"{_LOST} {conversation}")
        return _with_args(binding.command, settings, opening)

    def deliver(self, handover: Handover) -> list[Receipt]:
        stored, conversation = handover.binding.command, handover.conversation
        if stored and conversation and not _args_to_continue(stored, conversation):
            return [Ended("failed", "host-error", f"{_LOST} {conversation}")]
        return super().deliver(handover)

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, PiReader]:
        reader = PiReader(handover.settings.access)
        opening = _args_to_continue(stored, handover.memo) if handover.memo else ()
        if handover.memo and not opening:
            reader.notes.append(f"it began anew, since {_LOST} {handover.memo}")
        if not continues and any(word in _SESSION_OPTIONS for word in stored.argv):
            opening = opening or ("--no-session",)  # Or they would open another run's.
        ours = ("--mode", "json", "-e", packaged(EXTENSION), *opening)
        # With these, the extension starts its bridge only once it needs it.
        tools = msgspec.json.encode([Tool(*each) for each in TOOLS]).decode()
        stored = replace(stored, env=stored.env | {"PACTIVE_TOOLS": tools})
        return _with_args(stored, handover.settings, ours), reader


def _with_args(stored: StoredCommand, settings: RunSettings, more: Sequence[str]) -> StoredCommand:
    program, *args = stored.argv
    model = ("--model", settings.model) if settings.model else ()
    ours = ("--session-dir", _sessions_folder(stored), *_ACCESS_ARGS[settings.access], *model)
    return replace(stored, argv=(program, *ours, *more, *args))


def _sessions_folder(stored: StoredCommand) -> str:
    """Apart from the person's own, so that their `pi -c` never opens a run's conversation."""
    given = dict(pairwise(stored.argv)).get("--session-dir")
    folder = given or os.path.join(agent_folder(stored.env), "pactive-sessions")
    return os.path.join(stored.cwd, os.path.expanduser(folder))


def _args_to_continue(stored: StoredCommand, conversation: str) -> tuple[str, ...]:
    """Return the arguments that go on with a conversation, or none if Pi no longer has it.

    Pi itself would start an empty one. It also works in the folder where a conversation began,
    so one from elsewhere is copied.
    """
    folder = _sessions_folder(stored)
    names = glob.glob(f"*_{glob.escape(conversation)}.jsonl", root_dir=folder)
    try:
        with open(path := os.path.join(folder, max(names)), "rb") as file:
            began_in = msgspec.json.decode(file.readline(), type=_Header).cwd
    except (OSError, ValueError):
        return ()
    is_here = os.path.realpath(began_in) == os.path.realpath(stored.cwd)
    return ("--session" if is_here else "--fork", path)
