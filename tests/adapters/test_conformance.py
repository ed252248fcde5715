"""The conformance suite on the command target and the manual's adapter, and on faulty ones."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from pactive_core import Answer, Arrived, Ended, Limited, Pactive
from pactive_core.conformance import Conformance, Rig
from support.agents import Recorder

MANUAL = (Path(__file__).parents[2] / "docs/guides/adapters.md").read_text("utf-8")


class ShellRig(Rig):
    def __init__(self, folder):
        super().__init__(Pactive(folder / "state"))
        self._folder = folder

    def connect(self):
        command = ["sh", "-c", 'cat >"got.$$"; . ./script']
        self.pactive.assistants.bind("default", command=command, cwd=self._folder, confirm=True)

    def answer(self, marker, text):
        (self._folder / "answer").write_bytes(text.encode())
        (self._folder / "script").write_text("cat answer")

    def fail(self, marker):
        (self._folder / "script").write_text("echo half an answer; exit 3")

    def stall(self, marker):
        (self._folder / "script").write_text("sleep 600")

    def received(self, marker):
        prompts = (file.read_bytes().decode() for file in self._folder.glob("got.*"))
        return [prompt for prompt in prompts if marker in prompt]


class TestCommand(Conformance):
    @pytest.fixture
    def rig(self, tmp_path):
        return ShellRig(tmp_path)


@pytest.mark.slow
def test_the_manuals_adapter_is_short_and_conforms_when_installed_by_its_entry_point(tmp_path):
    files = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", MANUAL, re.S))
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    project = tomllib.loads(files["pyproject.toml"])["project"]
    [(group, entries)] = project["entry-points"].items()
    (info := tmp_path / "pactive_acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\n")
    declared = "".join(f"{name} = {value}\n" for name, value in entries.items())
    (info / "entry_points.txt").write_text(f"[{group}]\n{declared}")

    command = [sys.executable, "-m", "pytest", "-q", "--basetemp=tmp", "test_acme.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    tests = [name for name in vars(Conformance) if name.startswith("test_")]
    assert f"\n{len(tests) - 2} passed, 2 skipped in " in done.stdout, done.stdout
    assert len(files["pactive_acme.py"].splitlines()) < 40


class FaultyRig(Rig):
    """`adapter(send, prompt)` gives the receipts. `send` gives the answer, or None."""

    patience_seconds = 20

    def __init__(self, root, adapter):
        target = Recorder(lambda handover: adapter(self._send, handover.prompt))
        target.takes_model = target.resumes = True
        super().__init__(Pactive(root, adapters={"faulty": target}))
        self._got, self._reply = [], None

    def _send(self, prompt):
        self._got.append(prompt)
        return self._reply

    def connect(self):
        self.pactive.assistants.bind("default", adapter="faulty", confirm=True)

    def answer(self, marker, text):
        self._reply = text

    def fail(self, marker):
        self._reply = None

    stall = limit = fail

    def model_of(self, marker):
        return "the default"

    def received(self, marker):
        return [prompt for prompt in self._got if marker in prompt]


def tries_again(send, prompt):
    answer = send(prompt) or send(prompt)
    return [Answer(answer) if answer else Ended("failed")]


def hides_its_work(send, prompt):
    answer = send(prompt)
    return [
        Arrived(conversation="one"),
        Answer(answer) if answer else Limited("usage-limit", False),
    ]


@pytest.mark.parametrize(
    ("adapter", "test", "complaint"),
    [
        (lambda send, text: [Answer(send(text[:65536]))], "a_prompt", "was changed"),
        (lambda send, text: [Answer(send(text.replace("\r", "")))], "a_prompt", "was changed"),
        (lambda send, text: [Answer(send(text) and send(text))], "a_prompt", "arrived 2 times"),
        (lambda send, text: [Answer(f"> {send(text)}")], "no_reply", "noop"),
        (lambda send, text: [Answer(send(text))], "usage", "its usage is None"),
        (lambda send, text: [Answer(send(text) or "")], "a_failure", "recorded as noop"),
        (tries_again, "a_failure", "arrived 2 times"),
        (lambda send, text: [Answer(send(text) or "so far")], "a_timeout", "timeout"),
        (lambda send, text: [Answer(send(text))], "a_target", "model was the default"),
        (lambda send, text: [Ended("failed", "model-error", send(text))], "work", "usage-limit"),
        (lambda send, text: [Limited("usage-limit", True, None, send(text))], "work", "failed"),
        (hides_its_work, "work", "arrived 2 times"),
    ],
)
def test_the_suite_catches_an_adapter_that_breaks_a_promise(root, adapter, test, complaint):
    [check] = [each for name, each in vars(Conformance).items() if name.startswith(f"test_{test}")]

    with pytest.raises(AssertionError, match=complaint):
        check(Conformance(), FaultyRig(root, adapter))


def test_the_library_loads_without_the_suite_and_the_suite_without_pytest():
    code = (
        "import sys; from pactive_core import *\n"
        "assert 'pactive_core.conformance' not in sys.modules\n"
        "import pactive_core.conformance; assert 'pytest' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
