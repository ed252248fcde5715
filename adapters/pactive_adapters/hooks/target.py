"""A hooks host as a headless target."""

import json

from msgspec import Struct
from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.headless import HeadlessTarget, Transcript
from pactive_adapters.hooks.host import Claude, HooksHost, Opcteam
from pactive_adapters.plugin_files import pactive_command
from pactive_core.model.slices.assistants import StoredCommand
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
        ours = ["-p", "--output-format=stream-json", "--verbose"]
        if not continues:
            ours += self.host.flavour.unsaved
        elif handover.memo:
            ours.append(f"--resume={handover.memo.split()[0]}")
        if not extras.lack_of("mcp"):
            command, *words = pactive_command("mcp")
            servers = json.dumps({"mcpServers": {"pactive": {"command": command, "args": words}}})
            ours += [f"--mcp-config={servers}", "--allowedTools=mcp__pactive"]
        return replace(stored, argv=(program, *ours, *args))

    def transcript(self, memo: str) -> "_Transcript":
        return _Transcript(float(memo.partition(" ")[2] or 0))


class _Transcript(Transcript[_Result]):
    def __init__(self, cost_before: float) -> None:
        super().__init__(_Result)
        self._cost_before = cost_before

    def read(self, event: _Result) -> None:
        """`subtype` says success also after an error, so it is not read."""
        if event.is_error and not event.num_turns:
            return  # It stopped before its turn, as for a conversation that is gone.
        self.arrived, self.text = True, event.result or ""
        self.conversation = f"{event.session_id} {event.total_cost_usd or 0}"
        if usage := event.usage:
            # The tokens are this turn's, but the cost is that of the whole conversation.
            cost = event.total_cost_usd
            self.meter.add(
                None,
                input=usage.input_tokens,
                cache_read=usage.cache_read_input_tokens,
                cache_write=usage.cache_creation_input_tokens,
                output=usage.output_tokens,
                cost=cost - self._cost_before if cost and cost >= self._cost_before else cost,
            )
        if event.is_error:
            self.stop = "error"
            self.detail = event.result or "; ".join(event.errors) or event.terminal_reason
        else:
            self.stop = "cut-off" if event.stop_reason == "max_tokens" else "completed"


class ClaudeTarget(HooksTarget):
    def __init__(self) -> None:
        super().__init__(Claude())


class OpcteamTarget(HooksTarget):
    def __init__(self) -> None:
        super().__init__(Opcteam())
