"""The conformance suite on each real host, headless and live."""

import threading

import pytest

from pactive_core.conformance import Conformance, Rig
from support import hosts
from support.drivers.dsh import converse
from support.drivers.model import call, error, say
from support.drivers.pi import open_pi
from support.ledger import PATIENCE


class Scripted(Rig):
    """A real host, in front of the scripted model."""

    timeout_seconds = 4
    patience_seconds = PATIENCE
    meets_limits = False

    def __init__(self, pactive, model, connect, **traits):
        super().__init__(pactive)
        self._model, self._connect, self._gate = model, connect, threading.Event()
        vars(self).update(traits)

    def connect(self):
        self._connect()

    def answer(self, marker, text):
        self._model.on(marker, say(text), say(text))

    def fail(self, marker):
        # After most other statuses, a host asks the model again by itself.
        def refuse(request):
            return error(409 if request.body["model"].startswith("claude") else 400)

        self._model.on(marker, refuse)

    def stall(self, marker):
        self.release()  # An earlier try may have reached the model after the suite gave it up.
        self._gate = threading.Event()
        self._model.on(marker, say("too late", gate=self._gate))

    def limit(self, marker):
        if not self.meets_limits:
            super().limit(marker)
        self._model.on(marker, call("any_tool"), error(429, headers={"Retry-After": 3600}))

    def model_of(self, marker):
        provider = self.model[: self.model.rfind("/") + 1]
        return provider + self._model.turns(marker)[0].body["model"]

    def release(self):
        self._gate.set()

    def received(self, marker):
        return [request.prompt for request in self._model.turns(marker)]


class TestHeadless(Conformance):
    @pytest.fixture(params=["pi", "dsh", "claude", "opcteam", "codex", "qwen", "acp"])
    def rig(self, request, p, cli, model):
        name = request.param
        program = {"opcteam": "claude", "acp": "dsh"}.get(name, name)
        file = hosts.env_file(cli.folder, request.getfixturevalue(f"{program}_env"))
        target = ("--acp", "dsh --profile acp") if name == "acp" else ("--host", name)
        cli.env["PACTIVE_OPCTEAM_BIN"] = f"{hosts.INSTALLED}/bin/claude"
        bind = ("assistant", "bind", "default", *target, "--env-file", file, "--confirm")
        rig = Scripted(p, model, lambda: cli(*bind), meets_limits=name != "acp")
        models = {"pi": "scripted/other", "dsh": "deepseek-official/other"}
        rig.model = "deepseek-v4-pro" if name == "acp" else models.get(name, "other")
        return rig


class TestLivePi(Conformance):
    @pytest.fixture
    def rig(self, p, model, terminal, pi_env):
        def connect():
            open_pi(p, terminal, pi_env)

        return Scripted(p, model, connect, live=True)


class TestLiveDsh(Conformance):
    @pytest.fixture
    def rig(self, p, root, model, dsh):
        def connect():
            web = dsh()
            converse(web, root, web.open(), "hello")

        return Scripted(p, model, connect, live=True)


class TestLiveClaude(Conformance):
    @pytest.fixture
    def rig(self, p, root, model, terminal, claude_env):
        def connect():
            host = terminal("pactive", "claude", "--permission-mode", "default", env=claude_env)
            hosts.wait_for_session(root, host.pid)

        # A longer prompt goes as a file for the model to read, which has a test of its own.
        return Scripted(p, model, connect, live=True, stops_turns=False, prompt_characters=8000)
