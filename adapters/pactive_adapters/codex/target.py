"""Codex as a headless target."""

import json
import sys
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pactive_adapters.codex.host import Codex
from pactive_adapters.codex.reader import CodexReader
from pactive_adapters.headless import HeadlessTarget
from pactive_adapters.plugin_files import RUN_VARIABLES
from pactive_adapters.steering import Pipe
from pactive_core import Binding, Handover, InvalidValue, RunSettings, StoredCommand, __version__

_ACCESS_KEYS = ("sandbox_mode", "approval_policy", "default_permissions", "permissions")
_SANDBOXES = {"read": "read-only", "write": "workspace-write"}
_TOOLS_START_SECONDS = 60


class CodexTarget(HeadlessTarget):
    host = Codex()
    home_variables = ("CODEX_HOME",)
    default_home = ".codex"
    access_levels = ("read", "write")
    reports_on_interrupt = True

    def command(self, args: Sequence[str]) -> Sequence[str]:
        dict(_overrides(args))
        return super().command(args)

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        assert binding.command
        for key, _ in _overrides(binding.command.argv[1:]):
            if settings.model and key == "model":
                return "the argument -c model conflicts with --model"
            if settings.access and key.partition(".")[0] in _ACCESS_KEYS:
                return f"the argument -c {key} conflicts with --access"
        return None

    def can_withhold_tools(self, binding: Binding) -> bool:
        return True

    def credentials(self, binding: Binding) -> list[str]:
        assert binding.command
        overrides = _overrides(binding.command.argv[1:])
        providers = (value for key, value in overrides if key.startswith("model_provider"))
        return [*super().credentials(binding), *providers]

    def terminal_command(
        self, binding: Binding, conversation: str, settings: RunSettings
    ) -> StoredCommand:
        assert binding.command
        program, *args = binding.command.argv
        args += [f"--model={settings.model}"] if settings.model else []
        args += [f"--sandbox={_SANDBOXES[settings.access]}"] if settings.access else []
        where = f"--cd={binding.command.cwd}"
        return replace(binding.command, argv=(program, "resume", conversation, where, *args))

    def route_into(self, seen: object) -> Pipe:
        return Pipe()

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, CodexReader]:
        program, *args = stored.argv
        # A goal starts turns that pactive's limits do not cover.
        config = {"features.goals": False, **_our_tools()}
        if handover.steering:  # A request that a message cuts short would report no usage.
            config["features.instant_interrupt"] = False
        request = {
            "client": {"name": "pactive", "version": __version__},
            "thread": handover.memo,
            "access": handover.settings.access,
            "withholdTools": handover.withhold_tools,
            "model": handover.settings.model,
            "config": config,
        }
        client = (sys.executable, "-P", "-m", "pactive_adapters.codex.client", json.dumps(request))
        command = replace(stored, argv=(*client, program, "app-server", *args))
        return command, CodexReader(handover.settings.access, handover.memo)


def _our_tools() -> dict[str, object]:
    server = {
        "command": sys.executable,
        "args": ["-P", "-m", "pactive_adapters.codex.tools"],
        "env_vars": RUN_VARIABLES,
        "enabled": True,
        "default_tools_approval_mode": "approve",
        # Otherwise the first request may go out without the tools.
        "required": True,
        "startup_timeout_sec": _TOOLS_START_SECONDS,
    }
    return {"mcp_servers.pactive": server}


def _overrides(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the settings that the arguments make, or refuse one that the app server lacks."""
    words = iter(args)
    for word in words:
        if word == "--strict-config":
            continue
        if word.startswith("--"):
            option, _, value = word.partition("=")
        else:
            option, value = word[:2], word[2:].removeprefix("=")
        value = value or next(words, "")
        if option in ("-c", "--config") and "=" in value:
            key, _, value = value.partition("=")
            yield key.strip(), value
        elif option not in ("--enable", "--disable") or not value:
            raise InvalidValue(
                f"codex cannot take {word} here: only -c KEY=VALUE, --enable FEATURE,"
                " --disable FEATURE and --strict-config",
                "For its sandbox and its model, give --access and --model before the --.",
            )
