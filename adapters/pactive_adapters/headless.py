"""What the targets share that start a host for one turn and read its events."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pactive_adapters.command import CommandTarget, failure_of
from pactive_adapters.plugin_files import bridge_variable
from pactive_core.model.receipts import Arrived, Ended, Receipt
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.turn import Stop, Turn
from pactive_core.runtime.host import Host
from pactive_core.runtime.target import Handover

T = TypeVar("T")


class Transcript(Turn):
    """What a host's events showed of a turn."""

    stop: Stop | None = None
    detail: str | None = None
    conversation: str | None = None
    """The memo with which the next run goes on."""


class TranscribedTarget(CommandTarget):
    """A turn is judged by the host's events, since hosts exit 0 after errors and signals."""

    reports_usage = True
    continues = True

    @abstractmethod
    def invocation(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> StoredCommand:
        """The stored command, with what makes it a headless run with pactive's tools."""

    @abstractmethod
    def transcript(self, stdout: str, memo: str) -> Transcript: ...

    def deliver(self, handover: Handover) -> list[Receipt]:
        stored, continues = handover.binding.command, bool(handover.binding.options.get("continue"))
        assert stored
        stored = replace(stored, env=stored.env | bridge_variable())
        finished = handover.run_command(
            self.invocation(stored, handover, continues), handover.prompt
        )
        seen = self.transcript(finished.stdout, (continues and handover.memo) or "")
        if seen.stop and not finished.cut:
            last = seen.ending(seen.stop, seen.detail)
        else:
            said = finished.stderr.strip()
            last = failure_of(finished, said) or Ended("failed", "cut-off", said)
            if isinstance(last, Ended):
                last = replace(last, usage=seen.usage)
        if continues and (seen.conversation or not finished.cut):
            # A conversation that the host would not open is given up, or every run would fail.
            last = replace(last, memo=seen.conversation or "")
        return [Arrived(), last] if seen.arrived else [last]


class HeadlessTarget(TranscribedTarget):
    host: Host

    def command(self, args: Sequence[str]) -> Sequence[str]:
        return [self.host.binary(), *args]


def events_in(stdout: str, kind: type[T]) -> Iterator[T]:
    """The lines that read as `kind`. Hosts print many other events, and their plugins anything."""
    decoder = msgspec.json.Decoder(kind)
    for line in stdout.split("\n"):
        try:
            yield decoder.decode(line)
        except msgspec.DecodeError:
            continue
