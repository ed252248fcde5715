"""One line in the user's crontab, which ticks once a minute."""

import os
import shlex

from pactive_core.errors import InvalidValue
from pactive_core.features.service.api.backend import Scheduler, call
from pactive_core.features.service.api.marker import VARIABLE

_LONGEST_COMMAND = 990  # Debian's cron refuses more than 999 bytes.
_NO_CRONTAB = b"no crontab for|can't open '[^'/]+': No such file"  # The second is BusyBox's.


class Cron(Scheduler):
    kind = "cron"
    where = "your crontab"

    def text(self) -> str:
        variables = f"PACTIVE_STATE_DIR={shlex.quote(self.root)} {VARIABLE}={self.kind}"
        command = f"{variables} {shlex.join(self.command('tick'))}"
        # cron ends a command at a bare %, also inside quotes.
        command = f"{command} # {self.name}".replace("%", r"\%")
        if len(os.fsencode(command)) > _LONGEST_COMMAND:
            raise InvalidValue(f"cron takes a command of at most {_LONGEST_COMMAND} bytes")
        return f"* * * * * {command}\n"

    def installed(self) -> str | None:
        return os.fsdecode(b"".join(line for line in _lines() if self._is_ours(line))) or None

    def missing_settings(self, installed: str) -> list[str]:
        return [] if f"{VARIABLE}=" in installed else [VARIABLE]

    def install(self) -> None:
        self._replace_ours(os.fsencode(self.text()))

    def uninstall(self) -> None:
        self._replace_ours(b"")

    def _replace_ours(self, line: bytes) -> None:
        """Replace our line where it stands: a setting such as SHELL holds for the lines below."""
        lines = _lines()
        index = next((n for n, each in enumerate(lines) if self._is_ours(each)), len(lines))
        lines = [each for each in lines if not self._is_ours(each)]
        lines.insert(index, line)
        call("crontab", "-", stdin=b"".join(lines))

    def _is_ours(self, line: bytes) -> bool:
        """Whether the line is our entry. One that the user has commented out is theirs now."""
        return line.rstrip().endswith(f"# {self.name}".encode()) and line.lstrip()[:1] != b"#"


def _lines() -> list[bytes]:
    """Read the crontab. Any failure but "there is none" raises, or its lines would be lost."""
    content = call("crontab", "-l", unless=_NO_CRONTAB)
    return [line + b"\n" for line in content.removesuffix(b"\n").split(b"\n")] if content else []
