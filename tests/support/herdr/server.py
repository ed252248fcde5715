"""A herdr server of a test's own: the stand-in, or the program in `PACTIVE_TEST_HERDR`."""

import json
import marshal
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from shutil import which
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Thread

import psutil

from support.drivers.terminal import family_of, wait_until_ended
from support.herdr import fake_herdr
from support.herdr.fake_panes import Panes
from support.ledger import PATIENCE, wait_for

_NAMED = os.environ.get("PACTIVE_TEST_HERDR")
REAL = _NAMED and os.path.abspath(which(_NAMED) or _NAMED)
SCHEMA = Path(__file__).parents[4] / "shared" / "hosts" / "herdr-api.schema.json"
QUESTIONS = {"status server", "agent get", "agent list", "pane list", "pane process-info"}
QUESTIONS |= {"pane layout"}


@cache
def _validator(kind):
    from jsonschema import Draft202012Validator

    schemas = json.loads(SCHEMA.read_text("utf-8"))["schemas"]
    return Draft202012Validator({"$ref": f"#/schemas/{kind}", "schemas": {kind: schemas[kind]}})


@cache
def check_reply(line):
    reply = json.loads(line)
    _validator("error_response" if "error" in reply else "success_response").validate(reply)


class _Call(StreamRequestHandler):
    def handle(self):
        with suppress(EOFError, ConnectionError):  # The command may be killed at any time.
            argv, env = marshal.load(self.rfile)
            fake_herdr.note(self.server.folder / "calls", {"argv": argv, "env": env})
            reply = None if REAL else fake_herdr.answer(self.server.folder, argv, env)
            marshal.dump(reply, self.wfile)


class Server:
    """It has a scratch config folder and session, which `variables` lead to."""

    def __init__(self, env):
        self._scratch = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        self.folder = Path(self._scratch.name)
        self.program = self.folder / "bin" / "herdr"
        self.variables = {
            "XDG_CONFIG_HOME": str(self.folder),
            "HERDR_SESSION": "test",
            "PATH": f"{self.program.parent}{os.pathsep}{env['PATH']}",
        }
        self.env = {**env, **self.variables}
        self.socket = fake_herdr.socket_path(self.env)
        Path(self.socket).parent.mkdir(parents=True)
        self._calls = ThreadingUnixStreamServer(address := str(self.folder / "command"), _Call)
        self._calls.folder = self.folder
        Thread(target=self._calls.serve_forever, args=(0.02,), daemon=True).start()
        self.program.parent.mkdir()
        self.program.write_text(
            f"#!{sys.executable} -IS\nimport sys\nsys.path.append({str(Path(__file__).parent)!r})\n"
            f"import herdr_command\nherdr_command.main({address!r}, {REAL!r})\n"
        )
        self.program.chmod(0o755)

    def __call__(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout and json.loads(done.stdout)["result"]

    def run(self, *args):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run([self.program, *args], env=self.env, **options)

    def panes(self):
        return {pane["pane_id"]: pane for pane in self("pane", "list")["panes"]}

    def new_pane(self):
        return self("workspace", "create", "--no-focus")["root_pane"]["pane_id"]

    def calls(self):
        return [json.loads(line) for line in self._log("calls")]

    def changes(self):
        """The commands so far that were no mere questions."""
        commands = (" ".join(call["argv"][:2]) for call in self.calls())
        return [command for command in commands if command not in QUESTIONS]

    def _log(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._scratch:
            with self._calls:
                self._calls.shutdown()
            self._stop()
            assert not {"agent read", "pane read"} & set(self.changes())
            for line in self._log("replies") if SCHEMA.exists() else ():
                check_reply(line)


class Real(Server):
    def __init__(self, env):
        super().__init__(env)
        codex = self.program.with_name("codex")  # herdr takes a screen it does not know as idle.
        codex.write_text("#!/bin/sh\nwhile read -r line; do :; done\n")
        codex.chmod(0o755)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self._server = subprocess.Popen([REAL, "server"], env=self.env, cwd=self.folder, **quiet)
        try:
            wait_for(lambda: self.run("pane", "list").returncode == 0)
        except BaseException:
            self._stop()
            raise

    def _stop(self):
        family = family_of(psutil.Process(self._server.pid))
        with self._server:
            self._server.terminate()
            wait_until_ended(family)


class Fake(Server):
    def __init__(self, env, terminals=False):
        super().__init__(env)
        server = {"running": True, "version": "0.9.0", "protocol": 22, "env": self.env}
        server["tmux"] = str(self.folder / "tmux") if terminals else None
        empty = {"panes": [], "typed": [], "faults": {}, "numbers": {}}
        Path(f"{self.socket}.json").write_text(json.dumps(server | empty))

    @contextmanager
    def inside(self):
        with fake_herdr.stored(self.socket) as state:
            yield Panes(state)

    def set(self, **facts):
        with self.inside() as panes:
            panes.state.update(facts)

    def fail(self, command, **fault):
        """In place of any fault before it."""
        self.set(faults={command: fault})

    def pane(self, pane_id, **changes):
        with self.inside() as panes:
            pane = panes.find("pane_id", pane_id)
            pane.update(changes)
            return pane

    def show(self, pane_id, *statuses):
        with self.inside() as panes:
            for status in statuses:
                panes.set_status(panes.find("pane_id", pane_id), status)

    def end_agent(self, pane_id):
        with self.inside() as panes:
            panes.end_agent(panes.find("pane_id", pane_id))

    def restart(self, resume=False):
        with self.inside() as panes:
            panes.restart(resume)

    def hand_off(self):
        with self.inside() as panes:
            panes.hand_off()

    def typed(self):
        with self.inside() as panes:
            return [tuple(each) for each in panes.state["typed"]]

    def _stop(self):
        with self.inside() as panes:
            if panes.state["tmux"] and (
                pid := panes.tmux("display-message", "-p", "#{pid}").strip()
            ):
                family = family_of(psutil.Process(int(pid)))
                panes.tmux("kill-server")
                wait_until_ended(family)
