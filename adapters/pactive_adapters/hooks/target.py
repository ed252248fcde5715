"""A hooks host as a headless target."""

import json

from msgspec import Struct
from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.headless import HeadlessTarget, Transcript, events_in
from pactive_adapters.hooks.host import Claude, HooksHost, Opcteam
from pactive_adapters.plugin_files import pactive_command
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.slices.runs import Usage
from pactive_core.runtime.target import Handover


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class _Result(Struct):
    is_error: bool
    num_turns: int = 0
    result: str | None = None
    errors: list[str] = []
    session_id: str | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    total_cost_usd: float | None = None
    usage: _Usage | None = None


class HooksTarget(HeadlessTarget):
    host: HooksHost

    def __init__(self, host: HooksHost) -> None:
        self.host = host
        self.home_variables = (host.flavour.home_variable,)

    def invocation(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> StoredCommand:
        program, *args = stored.argv
        ours = ["-p", "--output-format=json"]
        if not continues:
            ours += self.host.flavour.unsaved
        elif handover.memo:
            ours.append(f"--resume={handover.memo.split()[0]}")
        if not extras.lack_of("mcp"):
            command, *words = pactive_command("mcp")
            servers = json.dumps({"mcpServers": {"pactive": {"command": command, "args": words}}})
            ours += [f"--mcp-config={servers}", "--allowedTools=mcp__pactive"]
        return replace(stored, argv=(program, *ours, *args))

    def transcript(self, stdout: str, memo: str) -> Transcript:
        """`subtype` says success also after an error, so it is not read."""
        seen = Transcript()
        # With --verbose, the result is the last of an array of messages.
        lines = (json.dumps(each[-1]) for each in events_in(stdout, list[object]) if each)
        for result in events_in("\n".join([stdout, *lines]), _Result):
            if result.is_error and not result.num_turns:
                continue  # It stopped before its turn, as for a conversation that is gone.
            seen.arrived = True
            seen.conversation = f"{result.session_id} {result.total_cost_usd or 0}"
            seen.add_reply(result.result or "", _usage(result, float(memo.partition(" ")[2] or 0)))
            if result.is_error:
                seen.stop, seen.detail = (
                    "error",
                    result.result or "; ".join(result.errors) or result.terminal_reason,
                )
            else:
                seen.stop = "cut-off" if result.stop_reason == "max_tokens" else "completed"
        return seen


def _usage(result: _Result, cost_before: float) -> Usage | None:
    """The tokens are this turn's, but the cost is that of the whole conversation."""
    if (usage := result.usage) is None:
        return None
    tokens_in = (
        usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    )
    cost = result.total_cost_usd
    if cost is not None and cost >= cost_before:
        cost = round(cost - cost_before, 12)
    return Usage(tokens_in, usage.output_tokens, cost=cost)


class ClaudeTarget(HooksTarget):
    def __init__(self) -> None:
        super().__init__(Claude())


class OpcteamTarget(HooksTarget):
    def __init__(self) -> None:
        super().__init__(Opcteam())
