"""Pi as a headless target."""

import glob
import os
from collections.abc import Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from pactive_adapters.bindings import first_option, with_args, without
from pactive_adapters.bridge.tools import OUR_TOOLS, compact_tools
from pactive_adapters.headless import HeadlessTarget
from pactive_adapters.pi.host import EXTENSION, HOME_VARIABLE, Pi, agent_folder
from pactive_adapters.pi.reader import READ_TOOLS, PiReader
from pactive_adapters.plugin_files import packaged
from pactive_adapters.steering import Pipe
from pactive_core import Binding, Ended, Handover, Receipt, RunSettings, StoredCommand, WrongState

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
# Extensions, context files and the system prompt's files would all reach the model with no tool.
_NOTHING_OF_THE_PERSONS = (
    *("--no-extensions", "--no-mcp", "--no-skills", "--no-prompt-templates", "--no-context-files"),
    *("--system-prompt", "", "--append-system-prompt", ""),
)
_UNSAVED = "--no-session"
_LOST = "Pi no longer has the conversation"


class _Header(msgspec.Struct):
    """The first line of a conversation's file."""

    cwd: str


class PiTarget(HeadlessTarget):
    host = Pi()
    home_variables = (HOME_VARIABLE,)
    default_home = ".pi/agent"
    access_levels = ("read", "write")

    def access_options(self, level: str) -> tuple[str, ...]:
        return _TOOL_OPTIONS

    def can_withhold_tools(self, binding: Binding) -> bool:
        return True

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

    def route_into(self, seen: object) -> Pipe:
        return Pipe()

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, PiReader]:
        settings = handover.settings
        earlier = _args_to_continue(stored, handover.memo) if handover.memo else ()
        opening = earlier
        is_apart = handover.withhold_tools or not (earlier or continues)
        if is_apart and first_option(stored, _SESSION_OPTIONS):
            opening = (_UNSAVED,)  # Or they would open another run's.
        reader = PiReader(
            settings.access,
            is_saved=_UNSAVED not in (*stored.argv, *opening),
            names_model=bool(settings.model or first_option(stored, self.model_options)),
        )
        if handover.memo and not earlier:
            reader.notes.append(f"it began anew, since {_LOST} {handover.memo}")
        ours = ("--mode", "json", "-e", packaged(EXTENSION), *opening)
        if handover.withhold_tools:
            # Pi goes by the last list of tools.
            stored, settings = without(stored, ("--tools", "-t")), replace(settings, access=None)
            ours += ("--tools", ",".join(OUR_TOOLS), *_NOTHING_OF_THE_PERSONS)
        if handover.steering:
            ours += ("-e", packaged("pi/steering.mjs"))
        # With these, the extension starts its bridge only once it needs it.
        tools = msgspec.json.encode(compact_tools()).decode()
        stored = replace(stored, env=stored.env | {"PACTIVE_TOOLS": tools})
        return _with_args(stored, settings, ours), reader


def _with_args(stored: StoredCommand, settings: RunSettings, more: Sequence[str]) -> StoredCommand:
    model = ("--model", settings.model) if settings.model else ()
    ours = ("--session-dir", _sessions_folder(stored), *_ACCESS_ARGS[settings.access], *model)
    return with_args(stored, *ours, *more)


def _sessions_folder(stored: StoredCommand) -> str:
    """Return the folder of runs' conversations, in which the person's `pi -c` does not look."""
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
