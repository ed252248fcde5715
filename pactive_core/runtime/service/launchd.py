"""A launch agent that runs the daemon."""

import os

from pactive_core.runtime.service.scheduler import FileScheduler, call

_NOT_LOADED = b"No such process|Could not find"


class Launchd(FileScheduler):
    kind = "launchd"

    @property
    def where(self) -> str:
        return os.path.expanduser(f"~/Library/LaunchAgents/{self.name}.plist")

    def text(self) -> str:
        import plistlib

        agent = {
            "Label": self.name,
            "ProgramArguments": self.command("daemon"),
            "EnvironmentVariables": {"PACTIVE_STATE_DIR": self.root},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": 30,
        }
        return plistlib.dumps(agent).decode()

    def start(self) -> None:
        self.stop()
        call("launchctl", "bootstrap", f"gui/{os.getuid()}", self.where)

    def stop(self) -> None:
        call("launchctl", "bootout", f"gui/{os.getuid()}/{self.name}", unless=_NOT_LOADED)
