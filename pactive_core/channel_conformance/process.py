"""`DaemonProcess`: the test's end of a daemon that can be killed at a chosen step."""

import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from pactive_core.channel_conformance.basics import wait
from pactive_core.channel_rig import ChannelRig

_SOONER = {"pactive_core.features.inbox.jobs.connection.FIRST_WAIT_SECONDS": 0.1}


class DaemonProcess:
    """Runs `killable.py` with a cleared environment, and the packages in the folder's `site`."""

    def __init__(self, rig: ChannelRig, folder: Path, root: Path) -> None:
        self._rig, self._folder, self._root = rig, folder, root
        self._process: subprocess.Popen[bytes] | None = None
        self.started_at = datetime.now(UTC)

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start the daemon, unless it is running."""
        if self.is_running:
            return
        paths = [str(self._folder / "site"), *filter(None, sys.path)]
        env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
            "HOME": str(self._folder),
            "PYTHONPATH": os.pathsep.join(paths),
            "PACTIVE_STATE_DIR": str(self._root),
        }
        args = (
            str(self._folder),
            self._rig.channel,
            json.dumps({**_SOONER, **self._rig.constants}),
        )
        self.started_at = datetime.now(UTC)
        with (self._folder / "output").open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.killable", *args],
                env=env,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def arm(self, strike: str = "") -> None:
        """Have the daemon log its steps from now on, and die at the one that is named."""
        assert self._process
        (self._folder / "strike").write_text(strike)
        os.truncate(self._folder / "steps", 0)
        self._process.send_signal(signal.SIGUSR1)
        wait(self._rig, lambda: "armed" in (self._folder / "steps").read_text(), "the log of steps")

    @property
    def steps(self) -> list[str]:
        return (self._folder / "steps").read_text().partition("armed\n")[2].splitlines()

    @property
    def output(self) -> str:
        return (self._folder / "output").read_text(errors="replace")
