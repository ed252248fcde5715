"""The bridge outlasts what happens around it: a suspended host, and an upgrade."""

import json
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

import pactive_core
from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import wait_for

pytestmark = pytest.mark.slow


class Host:
    """A shell in the host's place, with the bridge as its child."""

    def __init__(self, cli):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        argv = ["sh", "-c", '"$0" bridge; exit', PACTIVE]
        self.process = subprocess.Popen(argv, env=cli.env, bufsize=0, **pipes)
        self.say("open", cwd=str(cli.folder))
        self.sync()

    def say(self, type, **fields):
        line = json.dumps({"type": type, "session": "chat", **fields})
        self.process.stdin.write(f"{line}\n".encode())

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def sync(self):
        """The second reply shows that the bridge has been through its loop, and said no more."""
        for _ in range(2):
            self.say("retry", id=1, error={}, attempts=1)
            assert self.hear()["type"] == "retry"


def test_a_suspended_host_is_sent_nothing_until_it_goes_on(cli, root):
    host = Host(cli)
    with host.process:
        (shell := psutil.Process(host.process.pid)).suspend()
        try:
            wait_for(lambda: shell.status() == psutil.STATUS_STOPPED)
            host.sync()
            Pactive(root).tasks.schedule("Stretch", "now")
            host.sync()
        finally:
            shell.resume()
        assert host.hear()["type"] == "deliver"


def test_a_session_records_its_turn_after_its_code_was_replaced(cli, root, tmp_path):
    core = tmp_path / "site/pactive_core"
    shutil.copytree(Path(pactive_core.__file__).parent, core)
    cli.env["PYTHONPATH"] = str(core.parent)
    host, p = Host(cli), Pactive(root)
    with host.process:
        shutil.rmtree(core)
        p.tasks.schedule("Stretch", "now")
        run = host.hear()["run"]
        host.say("delivered", run=run)
        host.say("replied", text="Done")
        host.say("settled")
        host.say("command", id=2, text="status")
        assert "All is well" in host.hear()["text"]
    assert p.runs.get(run).answer == "Done"
