"""A scripted agent, which runs as a target in the daemon and writes down all that it gets."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from pactive_core.ledger.posix import wait_until
from pactive_core.model.events.assistants import Binding
from pactive_core.model.runs.receipts import Answer, Receipt
from pactive_core.pactive import Pactive
from pactive_core.runtime.adapters.target import Handover, Target

MARKER = re.compile(r"marker\d{4}")
"""Each message has one of its own. The last in a prompt chooses the script."""
ARTIFACT = ("report.pdf", b"%PDF" + bytes(range(256)))
_HOLD_SECONDS = 300


class Script(msgspec.Struct, frozen=True):
    """What the agent does in one turn, in this order."""

    shell: str = ""
    """Commands to run as the agent's own shell would."""
    asks: bool = False
    """Whether it asks for an approval meanwhile, and waits for the verdict."""
    holds: bool = False
    """Whether it waits until its script is deleted."""
    has_artifact: bool = False
    answer: str | None = None


class Turn(msgspec.Struct, frozen=True):
    """What the agent was given."""

    run_id: str
    prompt: str
    has_tools: bool
    files: list[bytes]

    @property
    def markers(self) -> list[str]:
        return MARKER.findall(self.prompt)


class Agent(Target):
    """Its binding's command is a shell, in the folder that has its scripts and its notes."""

    access_levels = ("ask",)

    def can_withhold_tools(self, binding: Binding) -> bool:
        return True

    def deliver(self, handover: Handover) -> Iterator[Receipt]:
        shell = handover.binding.command
        assert shell
        folder = Path(shell.cwd)
        files = [path for each in handover.attachments for path in sorted(Path(each).rglob("*"))]
        contents = [path.read_bytes() for path in files if path.is_file()]
        turn = Turn(handover.id, handover.prompt, not handover.withhold_tools, contents)
        _note(folder / "turns", turn)

        path = folder / f"{turn.markers[-1] if turn.markers else None}.json"
        script = msgspec.json.decode(path.read_bytes(), type=Script) if path.exists() else Script()
        pactive = Pactive(handover.binding.options["root"]).as_agent(run_id=turn.run_id)
        with ThreadPoolExecutor(1) as pool:
            request = pool.submit(pactive.approvals.ask, "Bash", "true") if script.asks else None
            if script.shell:
                done = handover.run_command(shell, script.shell)
                _note(folder / "outputs", done.stdout + done.stderr)
            if request:
                _note(folder / "verdicts", request.result().state)
        if script.holds:
            wait_until(lambda: not path.exists(), _HOLD_SECONDS)
        if script.has_artifact:
            pactive.artifacts.add(folder / ARTIFACT[0])
        yield Answer(script.answer or "NO_REPLY")


def _note(path: Path, value: object) -> None:
    """Append a line with one write, so that a kill leaves all of it or nothing."""
    fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(fd, msgspec.json.encode(value) + b"\n")
    finally:
        os.close(fd)
