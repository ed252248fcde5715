"""Any command as a target: the prompt on stdin, exit 0 as the receipt, stdout as the answer."""

from typing import Literal

from pactive_core import Answer, Binding, Ended, Handover, NotReady, NotSent, Receipt, Target
from pactive_core.adapter import OUTPUT_BYTES, Finished, obstacle

# With nobody to ask, these refuse most tools, and then exit 0 as if all went well.
_HOSTS_THAT_REFUSE_TOOLS = ("claude", "opcteam")


class CommandTarget(Target):
    needs_command = True
    # A command may do all that its user may, and nothing here can hold it to less.
    access_levels: tuple[Literal["read", "ask", "write"], ...] = ("write",)
    home_variables: tuple[str, ...] = (
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "DSH_HOME",
        "PI_CODING_AGENT_DIR",
    )

    def warnings(self, binding: Binding) -> list[str]:
        program = binding.command.argv[0].rpartition("/")[2] if binding.command else None
        if program not in _HOSTS_THAT_REFUSE_TOOLS:
            return []
        return [
            f"as a command, {program} reports no usage, and a run is ok even if all its tools were"
            f" refused. Bind --host {program} instead, and allow tools with -- --allowedTools=Bash"
        ]

    def ready(self, binding: Binding) -> NotReady | None:
        detail = obstacle(binding.command) if binding.command else "it has no command"
        return NotReady(detail) if detail else None

    def deliver(self, handover: Handover) -> list[Receipt]:
        assert handover.binding.command
        finished = handover.run_command(handover.binding.command, handover.prompt)
        # Some agents print their errors on stdout.
        said = finished.stderr.strip() or finished.stdout.strip()
        # Some exit 0 without a word on stdout when they are not logged in.
        detail = None if finished.stdout.strip() else said or None
        if finished.stdout_is_open:
            detail = detail or "what it left running still held its stdout, so more may have come"
        return [failure_of(finished, said) or Answer(finished.stdout.rstrip("\r\n"), detail=detail)]


def failure_of(finished: Finished, said: str) -> NotSent | Ended | None:
    """Return the receipt for a command that failed. `said` becomes its detail."""
    if finished.cut == "not-started":
        return NotSent(finished.stderr)
    if finished.cut == "output-limit":
        return Ended("failed", finished.cut, f"it printed over {OUTPUT_BYTES >> 20} MiB")
    if finished.cut or finished.exit_code is None:
        return Ended("failed", finished.cut, said)
    if finished.exit_code < 0:
        return Ended("failed", f"signal-{-finished.exit_code}", said)
    return Ended("failed", f"exit-{finished.exit_code}", said) if finished.exit_code else None
