"""The ACP agents that `--host` knows by name."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pactive_adapters import extras
from pactive_adapters.acp import saved_chats
from pactive_adapters.acp.protocol import Update
from pactive_adapters.acp.target import AcpTarget
from pactive_adapters.bindings import keys_in, only, with_args
from pactive_adapters.headless import HeadlessTarget, TurnReader
from pactive_core import Binding, Handover, InvalidValue, RunSettings, StoredCommand
from pactive_core.adapter import HeadlessHost, environment

_MODEL_OPTIONS = ("--model", "-m")


class _AcpHost(HeadlessHost):
    def lacks(self) -> str | None:
        return extras.lack_of("acp")


class _Preset(AcpTarget, HeadlessTarget):
    """A target that starts its host's own program as an ACP agent."""

    reports_usage = True
    reports_cost = False
    acp_args: tuple[str, ...] = ("--acp",)
    access_args: ClassVar[Mapping[str | None, tuple[str, ...]]] = {}
    kept_options: tuple[str, ...] = ()
    """The binding's options that a turn without tools keeps, since they give it no tool."""
    has_model_argument = True
    model_options = _MODEL_OPTIONS
    own_options: tuple[str, ...] = ("--resume", "-r", "--session-id", "--worktree")
    """The options that would take the conversation or the folder out of pactive's hands."""

    def command(self, args: Sequence[str]) -> Sequence[str]:
        for option in (word.partition("=")[0] for word in args):
            if option in (*self.acp_args, *self.own_options):
                cause = f"{self.host.name} cannot take {option} here, since pactive sets it"
                raise InvalidValue(cause)
        return super().command(args)

    def access_options(self, level: str) -> tuple[str, ...]:
        return "--approval-mode", "--yolo", "-y"

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        by_argument = HeadlessTarget.conflict(self, binding, settings)
        return by_argument or super().conflict(binding, settings)

    def credentials(self, binding: Binding) -> list[str]:
        assert binding.command
        env = environment(binding.command)
        homes = (env.get(name, "") for name in ("HOME", "XDG_DATA_HOME", *self.home_variables))
        return [*(home and os.path.normpath(home) for home in homes), *keys_in(env)]

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[Update]]:
        settings = handover.settings
        args = [*self.acp_args, *self.access_args.get(settings.access, ())]
        if handover.withhold_tools and self.can_withhold_tools(handover.binding):
            args, stored = [*self.acp_args], only(stored, self.kept_options)
        model = settings.model if self.has_model_argument else None
        return super().prepare(_with_args(stored, args, model), handover, continues)

    def terminal_command(
        self, binding: Binding, conversation: str, settings: RunSettings
    ) -> StoredCommand:
        assert binding.command
        args = self._args_to_open(conversation, binding.command)
        return _with_args(binding.command, args, settings.model)

    @abstractmethod
    def _args_to_open(self, conversation: str, stored: StoredCommand) -> list[str]:
        """Return the arguments that open a conversation in the command's folder."""


class Gemini(_AcpHost):
    name = "gemini"


class GeminiTarget(_Preset):
    host = Gemini()
    home_variables = ("GEMINI_CLI_HOME",)
    access_args = {"ask": ("--approval-mode=default",)}

    def _args_to_open(self, conversation: str, stored: StoredCommand) -> list[str]:
        elsewhere = saved_chats.bring_geminis(conversation, stored.cwd, environment(stored))
        return [f"--session-file={elsewhere}" if elsewhere else f"--resume={conversation}"]


class Opencode(_AcpHost):
    name = "opencode"


class OpencodeTarget(_Preset):
    host = Opencode()
    home_variables = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")
    reports_cost = True
    acp_args = ("acp",)
    has_model_argument = False
    own_options = ("--port", "--hostname", "--mdns", "--cwd")

    def can_withhold_tools(self, binding: Binding) -> bool:
        """Say no if the binding sets a variable that withholding would replace."""
        assert binding.command
        env = environment(binding.command)
        return not (env.get("OPENCODE_CONFIG_DIR") or env.get("OPENCODE_CONFIG_CONTENT"))

    def _args_to_open(self, conversation: str, stored: StoredCommand) -> list[str]:
        return [f"--session={conversation}"]


class Qwen(_AcpHost):
    name = "qwen"


class QwenTarget(_Preset):
    host = Qwen()
    home_variables = ("QWEN_HOME", "QWEN_RUNTIME_DIR")
    # With neither, it asks a model about each command.
    access_args = {"ask": ("--approval-mode=default",), "write": ("--approval-mode=yolo",)}
    kept_options = (
        *(*_MODEL_OPTIONS, "--fallback-model", "--system-prompt", "--append-system-prompt"),
        *("--auth-type", "--openai-api-key", "--openai-base-url", "--proxy", "--insecure"),
        *("--max-session-turns", "--max-wall-time", "--max-tool-calls", "--chat-recording"),
    )

    def can_withhold_tools(self, binding: Binding) -> bool:
        return True

    def _args_to_open(self, conversation: str, stored: StoredCommand) -> list[str]:
        saved_chats.bring_qwens(conversation, stored.cwd, environment(stored))
        return [f"--resume={conversation}"]


def _with_args(stored: StoredCommand, ours: Sequence[str], model: str | None) -> StoredCommand:
    return with_args(stored, *ours, *([f"--model={model}"] if model else []))
