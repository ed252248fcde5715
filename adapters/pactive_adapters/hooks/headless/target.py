"""A hooks host as a headless target."""

import json
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pactive_adapters.bindings import keys_in, only, with_args, without
from pactive_adapters.headless import HeadlessTarget, TurnReader
from pactive_adapters.hooks.headless import access, no_tools, placeholders
from pactive_adapters.hooks.headless.reader import ClaudeReader
from pactive_adapters.hooks.headless.steering import ClaudeStdin
from pactive_adapters.hooks.host import Claude, HooksHost, Opcteam
from pactive_adapters.plugin_files import pactive_command
from pactive_core import Binding, Ended, Handover, NotSent, Receipt, RunSettings, StoredCommand
from pactive_core.adapter import environment

# These start turns that pactive's limits do not cover, and their timers die with the process.
_TIMER_TOOLS = "ScheduleWakeup,CronCreate,CronDelete,CronList,Monitor"
# A turn that leaves work in the background has not given its final answer, and may never do so.
_FOREGROUND_VARIABLE = "CODE_DISABLE_BACKGROUND_TASKS"
_LOGIN_VARIABLE = (
    r"ANTHROPIC_(\w*(API_KEY|AUTH_TOKEN|BASE_URL)|VERTEX_PROJECT_ID|FOUNDRY_RESOURCE|PROFILE)"
    r"|[A-Z]+_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY))"
)
_BEDROCK_VARIABLE = r"AWS_(PROFILE|REGION|ACCESS_KEY_ID|BEARER_TOKEN_BEDROCK)"
_UNSAVED = "--no-session-persistence"
_CHOOSE_A_CONVERSATION = ("-c", "--continue", "-r", "--resume", "--session-id", "--from-pr")
_ONLY_HEADLESS = (
    *("-p", "--print", "--output-format", "--input-format", "--json-schema", "--max-turns"),
    *("--max-budget-usd", "--permission-prompts", "--permission-prompt-tool"),
    *("--include-partial-messages", "--include-hook-events", "--allow-account-switch"),
)


class HooksTarget(HeadlessTarget):
    host: HooksHost
    access_levels = ("read", "ask", "write")
    reports_on_interrupt = True

    def access_options(self, level: str) -> tuple[str, ...]:
        return access.CONFLICTS[level]

    def credentials(self, binding: Binding) -> list[str]:
        assert binding.command
        env, names = environment(binding.command), _LOGIN_VARIABLE
        if env.get("CLAUDE_CODE_USE_BEDROCK"):
            names += f"|{_BEDROCK_VARIABLE}"
        return [self.home(binding.command), *keys_in(env, names)]

    def terminal_command(
        self, binding: Binding, conversation: str, settings: RunSettings
    ) -> StoredCommand:
        assert binding.command
        ours = [f"--resume={conversation}", *_model_args(settings)]
        ours += [f"--permission-mode={access.MODES[settings.access]}"] if settings.access else []
        stored = without(binding.command, (*_CHOOSE_A_CONVERSATION, *_ONLY_HEADLESS))
        return with_args(stored, *ours)

    def deliver(self, handover: Handover) -> list[Receipt]:
        assert handover.binding.command
        if handover.withhold_tools and _own_settings(handover.binding.command) is None:
            return [NotSent("its --settings cannot be read, so its tools cannot be withheld")]
        if handover.settings.access != "write" or handover.withhold_tools:
            return super().deliver(handover)
        before = access.mount_points_in(folder := handover.binding.command.cwd)
        with placeholders.removed_afterwards(folder):
            receipts = super().deliver(handover)
        if isinstance(receipts[-1], Ended):
            # A host that was killed leaves them, and they would be committed as the turn's work.
            for path in access.mount_points_in(folder) - before:
                with suppress(OSError):
                    path.unlink()
        return receipts

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, ClaudeReader]:
        env, level = environment(stored), handover.settings.access
        ours = ["-p", "--output-format=stream-json", "--verbose", "--include-partial-messages"]
        if handover.withhold_tools:
            grant, level = no_tools.grant(self.host.variant, _own_settings(stored) or {}), None
            stored = only(stored, no_tools.KEPT_OPTIONS)
        else:
            grant = access.grant(level, env, stored.cwd, self.home(stored))
            ours += [f"--allowedTools={access.rule('Read', each)}" for each in handover.attachments]
        ours += [f"--disallowedTools={_TIMER_TOOLS}", *grant.args, *_model_args(handover.settings)]
        if handover.memo:
            # Version 0.1.0 kept a cost after the id.
            ours.append(f"--resume={handover.memo.split()[0]}")
            stored = without(stored, _CHOOSE_A_CONVERSATION)
        command, *words = pactive_command("mcp")
        server = {"command": command, "args": words, **grant.server}
        servers = json.dumps({"mcpServers": {"pactive": server}})
        ours += [f"--mcp-config={servers}", "--allowedTools=mcp__pactive"]
        foreground = dict.fromkeys(self.host.variant.names_of(_FOREGROUND_VARIABLE), "1")
        variables = {**foreground, **stored.env, **grant.env}
        is_saved = _UNSAVED not in stored.argv
        reader = ClaudeReader(bool(handover.memo), level, grant.sandbox_fault, is_saved)
        return replace(with_args(stored, *ours), env=variables), reader


class ClaudeTarget(HooksTarget):
    host = Claude()
    default_home = ".claude"
    home_variables = (host.variant.home_variable,)

    def can_withhold_tools(self, binding: Binding) -> bool:
        """Say yes for Claude Code alone. OPCteam gets the same arguments, but is untried."""
        return True

    def route_into(self, seen: TurnReader[Any]) -> ClaudeStdin:
        return ClaudeStdin(seen)


class OpcteamTarget(HooksTarget):
    host = Opcteam()
    default_home = ".opcteam"
    home_variables = (host.variant.home_variable,)


def _model_args(settings: RunSettings) -> list[str]:
    return [f"--model={settings.model}"] if settings.model else []


def _own_settings(stored: StoredCommand) -> dict[str, Any] | None:
    return no_tools.own_settings(only(stored, ["--settings"]).argv[1:], stored.cwd)
