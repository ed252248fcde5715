"""DSH as a headless target."""

import os

from msgspec import Struct
from msgspec.structs import replace

from pactive_adapters.dsh.host import HOME_VARIABLE, OVERLAY, Dsh
from pactive_adapters.headless import HeadlessTarget, Transcript
from pactive_adapters.plugin_files import packaged
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.turn import Stop
from pactive_core.runtime.target import Handover

_STOPS: dict[str, Stop] = {"completed": "completed", "aborted": "aborted", "max-tokens": "cut-off"}


class _Usage(Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    total_tokens: int = 0


class _Error(Struct):
    message: str | None = None


class _Reason(Struct):
    kind: str
    error: _Error | None = None


class _Event(Struct, rename="camel"):
    type: str
    phase: str | None = None
    session_id: str | None = None
    text: str = ""
    usage: _Usage | None = None
    reason: _Reason | None = None


class DshTarget(HeadlessTarget):
    host = Dsh()
    reports_cost = False
    home_variables = (HOME_VARIABLE,)

    def invocation(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> StoredCommand:
        program, *args = stored.argv
        conversation = ("--session-id", handover.memo) if continues and handover.memo else ()
        ours = ("--profile", "headless", "--patch", packaged(OVERLAY))
        home = {HOME_VARIABLE: os.path.join(stored.env.get("HOME", stored.cwd), ".dsh")}
        argv = (program, *ours, *args, "--json", *conversation, "-")
        return replace(stored, argv=argv, env=home | stored.env)

    def transcript(self, memo: str) -> "_Transcript":
        return _Transcript(_Event)


class _Transcript(Transcript[_Event]):
    def read(self, event: _Event) -> None:
        if event.type == "session":
            self.conversation = event.session_id
        elif event.type == "final":
            self.text = event.text  # The `text` events before it are cut at 8 KiB.
        elif event.phase == "turn_start":
            self.arrived, self.stop = True, None
        elif usage := event.usage:
            self.meter.add(
                None,
                input=usage.input_tokens,
                cache_read=usage.cache_read_tokens,
                cache_write=usage.cache_write_tokens,
                output=usage.output_tokens,
            )
        elif reason := event.reason:
            self.stop = _STOPS.get(reason.kind, "error")
            self.detail = reason.error.message if reason.error else None
