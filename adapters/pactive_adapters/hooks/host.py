"""Launches a hooks host with the plugin, or installs it where the host finds it by itself."""

import os
import re
from collections.abc import Sequence

from pactive_adapters import extras
from pactive_adapters.hooks import plugin
from pactive_adapters.hooks.variants import CLAUDE, OPCTEAM, Variant
from pactive_adapters.plugin_files import FolderHost, differing
from pactive_core import HostMissing, Plan

# With any of these, Claude Code before 2.1.310 starts no monitor.
_WITHOUT_MONITORS = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
)
_VERSION_SECONDS = 5


class HooksHost(FolderHost):
    """Claude Code or a variant of it, as a host."""

    variant: Variant
    injection = "a plugin, by a monitor and hooks"
    shipped = ()

    def lacks(self) -> str | None:
        lack = extras.lack_of("mcp")
        tools = lack and f"the model gets no pactive tools, since {lack}"
        return "; ".join(filter(None, (tools, self._lack_of_monitors()))) or None

    def plan(self, args: Sequence[str]) -> Plan:
        """Plan a start with `--plugin-dir`, which overrides an installed plugin."""
        folder = self._launch_folder()
        files = {os.path.join(folder, name): content for name, content in self.manifests().items()}
        return Plan([self.program(), "--plugin-dir", folder, *args], {}, differing(files))

    def folder(self) -> str:
        """The folder from which the host loads a plugin with no marketplace and no setting."""
        return os.path.join(self.variant.home(), "skills", "pactive")

    def manifests(self) -> dict[str, bytes]:
        return plugin.files(self.variant)

    def uninstall(self) -> list[str]:
        from shutil import rmtree

        if os.path.isfile(os.path.join(self._launch_folder(), "pactive.sh")):
            rmtree(self._launch_folder())
        return super().uninstall()

    def _lack_of_monitors(self) -> str | None:
        cause = next(filter(os.environ.get, _WITHOUT_MONITORS), None)
        version = self._version() if cause and self.variant.monitors_since else None
        if version is None or version >= self.variant.monitors_since:
            return None
        return (
            f"nothing can wake an idle session, since with {cause} this version starts no monitor."
            f" {self.variant.update_hint}"
        )

    def _version(self) -> tuple[int, ...] | None:
        import subprocess

        try:
            printed = subprocess.check_output(
                [self.binary(), "--version"],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_VERSION_SECONDS,
            )
        except (HostMissing, OSError, subprocess.SubprocessError):
            return None
        found = re.search(rb"(\d+)\.(\d+)\.(\d+)", printed)
        return tuple(map(int, found.groups())) if found else None

    def _launch_folder(self) -> str:
        if home := os.environ.get("PACTIVE_HOME"):
            return os.path.abspath(os.path.join(os.path.expanduser(home), self.name))
        return os.path.join(self.variant.home(), "pactive-plugin")


class Claude(HooksHost):
    variant = CLAUDE
    name = start = variant.name


class Opcteam(HooksHost):
    variant = OPCTEAM
    name = start = variant.name
