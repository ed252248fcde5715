"""Launches a hooks host with the plugin, or installs it where the host finds it by itself."""

import os
from collections.abc import Sequence

from pactive_adapters import extras
from pactive_adapters.hooks import plugin
from pactive_adapters.hooks.flavours import CLAUDE, OPCTEAM, Flavour
from pactive_adapters.plugin_files import FolderHost, differing
from pactive_core.runtime.host import Plan


class HooksHost(FolderHost):
    injection = "a plugin, by a monitor and hooks"
    shipped = ()

    def __init__(self, flavour: Flavour) -> None:
        self.flavour = flavour
        self.name = self.start = flavour.name

    def lacks(self) -> str | None:
        lack = extras.lack_of("mcp")
        return lack and f"the model gets no pactive tools, since {lack}"

    def plan(self, args: Sequence[str]) -> Plan:
        """For that one start, a plugin given by its folder takes an installed one's place."""
        folder = self._launch_folder()
        files = {os.path.join(folder, name): content for name, content in self.manifests().items()}
        return Plan([self.program(), "--plugin-dir", folder, *args], {}, differing(files))

    def folder(self) -> str:
        """The host loads a plugin from here with no marketplace, and no entry in its settings."""
        return os.path.join(self.flavour.home(), "skills", "pactive")

    def manifests(self) -> dict[str, bytes]:
        return plugin.files(self.flavour)

    def uninstall(self) -> list[str]:
        from shutil import rmtree

        if os.path.isfile(os.path.join(self._launch_folder(), "pactive.sh")):
            rmtree(self._launch_folder())
        return super().uninstall()

    def _launch_folder(self) -> str:
        if home := os.environ.get("PACTIVE_HOME"):
            return os.path.abspath(os.path.join(os.path.expanduser(home), self.name))
        return os.path.join(self.flavour.home(), "pactive-plugin")


class Claude(HooksHost):
    def __init__(self) -> None:
        super().__init__(CLAUDE)


class Opcteam(HooksHost):
    def __init__(self) -> None:
        super().__init__(OPCTEAM)
