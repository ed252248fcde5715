"""DSH as a headless target."""

import json
import os
import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from pactive_adapters.bridge.tools import OUR_TOOLS
from pactive_adapters.dsh.host import HOME_VARIABLE, OVERLAY, Dsh
from pactive_adapters.dsh.reader import DshReader
from pactive_adapters.git_folders import git_folders
from pactive_adapters.headless import HeadlessTarget
from pactive_adapters.plugin_files import content_of, packaged
from pactive_adapters.steering import Pipe
from pactive_core import Binding, Handover, RunSettings, StoredCommand

_SETTINGS_OVERLAY = "dsh/settings.yml"
_SANDBOX_MODES = {None: None, "read": "read-only", "write": "workspace-write"}
# Not sub-agents or workflows: a setting can make those other programs, outside the sandbox.
_READ_TOOLS = (
    r"^(pactive_\w+|register_artifact|read|read_image|glob|grep|bash|job_(output|list|kill)"
    r"|skill|todo_write|working_directory|web_search|web_fetch)$"
)
_ACCESS_ROWS = r"\bid\W+(sandbox-policy|approval|permission)(?![\w-])"
_OUR_ROWS = re.compile(rb"pactive-settings|headless-runner")
_MODEL_ROWS = r"\bid\W+(agent-default-model)(?![\w-])"


class DshTarget(HeadlessTarget):
    host = Dsh()
    reports_cost = False
    home_variables = (HOME_VARIABLE,)
    default_home = ".dsh"
    access_levels = ("read", "write")

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        assert binding.command
        flags = (("access", settings.access, _ACCESS_ROWS), ("model", settings.model, _MODEL_ROWS))
        for path in _patches(binding.command):
            text = (content_of(path) or b"").decode(errors="replace")
            for flag, value, rows in flags:
                if value and (row := re.search(rows, text)):
                    return f"--patch {path} sets {row[1]}, which conflicts with --{flag}"
        return None

    def can_withhold_tools(self, binding: Binding) -> bool:
        """Say no if a `--patch` of the binding, which comes last, names pactive's own rows."""
        assert binding.command
        return not any(
            _OUR_ROWS.search(content_of(each) or b"") for each in _patches(binding.command)
        )

    def route_into(self, seen: object) -> Pipe:
        return Pipe()

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, DshReader]:
        program, *args = stored.argv
        access, model = handover.settings.access, handover.settings.model
        ours = ["--profile", "headless", "--patch", packaged(OVERLAY)]
        # The PyPI build of DSH has no default for its home.
        home = os.path.join(stored.env.get("HOME", stored.cwd), self.default_home)
        env = {HOME_VARIABLE: home} | stored.env
        if access or model or handover.memo or handover.withhold_tools:
            reads, writes = git_folders(stored.cwd) if access == "write" else ([], [])
            settings = {
                "sandbox": _SANDBOX_MODES[access],
                "tools": _READ_TOOLS if access == "read" else None,
                "onlyTools": OUR_TOOLS if handover.withhold_tools else None,
                "git": {"reads": reads, "writes": writes},
                "model": model,
                "conversation": handover.memo,
            }
            ours += ["--patch", packaged(_SETTINGS_OVERLAY)]
            env["PACTIVE_DSH_SETTINGS"] = json.dumps(settings)
        if handover.steering:
            ours += ["--patch", packaged("dsh/steering.json")]
        argv = (program, *ours, *args, "--json", "-")
        return replace(stored, argv=argv, env=env), DshReader(access)


def _patches(stored: StoredCommand) -> Iterator[str]:
    for before, word in pairwise(stored.argv):
        if before == "--patch" or word.startswith("--patch="):
            yield os.path.join(stored.cwd, word.removeprefix("--patch="))
