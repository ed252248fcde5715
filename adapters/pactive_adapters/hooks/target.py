"""A hooks host as a headless target."""

import json

from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.headless import HeadlessTarget
from pactive_adapters.hooks.host import Claude, HooksHost, Opcteam
from pactive_adapters.hooks.reader import ClaudeReader
from pactive_adapters.plugin_files import pactive_command
from pactive_core import Handover, StoredCommand

# These start turns that pactive's limits do not cover, and their timers die with the process.
_TIMER_TOOLS = "ScheduleWakeup,CronCreate,CronDelete,CronList,Monitor"
# A turn that leaves work in the background has not given its final answer, and may never do so.
_FOREGROUND_VARIABLE = "CODE_DISABLE_BACKGROUND_TASKS"


class HooksTarget(HeadlessTarget):
    host: HooksHost
    reports_on_interrupt = True

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, ClaudeReader]:
        program, *args = stored.argv
        ours = ["-p", "--output-format=stream-json", "--verbose", "--include-partial-messages"]
        ours.append(f"--disallowedTools={_TIMER_TOOLS}")
        if not continues:
            ours += self.host.variant.unsaved
        elif handover.memo:
            # Version 0.1.0 kept a cost after the id.
            ours.append(f"--resume={handover.memo.split()[0]}")
        if not extras.lack_of("mcp"):
            command, *words = pactive_command("mcp")
            servers = json.dumps({"mcpServers": {"pactive": {"command": command, "args": words}}})
            ours += [f"--mcp-config={servers}", "--allowedTools=mcp__pactive"]
        foreground = dict.fromkeys(self.host.variant.names_of(_FOREGROUND_VARIABLE), "1")
        stored = replace(stored, argv=(program, *ours, *args), env=foreground | stored.env)
        return stored, ClaudeReader(resumed=bool(handover.memo))


class ClaudeTarget(HooksTarget):
    host = Claude()
    home_variables = (host.variant.home_variable,)


class OpcteamTarget(HooksTarget):
    host = Opcteam()
    home_variables = (host.variant.home_variable,)
