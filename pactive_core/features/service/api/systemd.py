"""A user unit that runs the daemon."""

import getpass
import os
from contextlib import suppress

from pactive_core.features.service.api.backend import FileScheduler, call
from pactive_core.features.service.api.marker import VARIABLE

_UNIT = """\
[Unit]
Description=pactive daemon

[Service]
Environment={variable}=systemd
Environment={environment}
ExecStart={command}
Restart=on-failure
RestartSec=10
# Only the daemon is told to stop. It gives running turns a moment, and records the rest.
KillMode=mixed
TimeoutStopSec=30
# An agent that is killed for its memory fails its own run, and does not stop the unit.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(FileScheduler):
    kind = "systemd"
    setting_pattern = rf"(?m)(?:^\s*|(?={VARIABLE}))(\w+)\s*="

    @property
    def where(self) -> str:
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        return os.path.join(config, "systemd", "user", self._unit)

    def text(self) -> str:
        # Through sh, since systemd refuses a program whose path has a quote in it.
        words = ["/bin/sh", "-c", 'exec "$0" "$@"', *self.command("daemon")]
        command = words[3:] if not set(words[3]) & set("\"'$*?[") else words
        return _UNIT.format(
            environment=_quoted(f"PACTIVE_STATE_DIR={self.root}"),
            variable=VARIABLE,
            command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        )

    def is_running(self) -> bool:
        facts = call("systemctl", "--user", "show", "-p", "ActiveState,UnitFileState", self._unit)
        return {b"ActiveState=active", b"UnitFileState=enabled"} <= set(facts.split())

    def reload(self) -> None:
        call("systemctl", "--user", "daemon-reload")

    def start(self) -> None:
        self.reload()
        call("systemctl", "--user", "enable", self._unit)
        call("systemctl", "--user", "restart", self._unit)

    def stop(self) -> None:
        call("systemctl", "--user", "disable", "--now", self._unit)

    def warnings(self) -> list[str]:
        with suppress(KeyError, OSError):  # A user may have no name, as in a container.
            if os.path.exists(f"/var/lib/systemd/linger/{getpass.getuser()}"):
                return []
        return ["it runs only while you are logged in, until you run: loginctl enable-linger"]

    @property
    def _unit(self) -> str:
        return f"{self.name}.service"


def _quoted(word: str) -> str:
    return '"' + word.replace('"', r"\"").replace("%", "%%") + '"'
