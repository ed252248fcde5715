"""An owner's message joins its room's running turn, on the real hosts."""

import threading
import time

import pytest

from support import hosts
from support.channels.telegram import TelegramRig
from support.drivers import codex
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import PATIENCE, events, wait_for

WAIT = "touch began; until [ -e go ]; do sleep 0.05; done"
SHELLS = {
    "pi": lambda command: call("bash", command=command),
    "dsh": lambda command: call("bash", command=command, description="wait"),
    "codex": lambda command: codex.shell(command, yield_time_ms=30_000),
    "claude": lambda command: call("Bash", command=command),
}
GOING_ON = ["pi", "codex", "claude"]
"""These also take a message that comes during the model's last request."""


class Chat:
    """An owner's room under the policy `steer`."""

    def __init__(self, p, cli, root, project):
        self._p, self._cli, self._root, self.project = p, cli, root, project
        self.tick = None

    def say(self, text):
        self._p.inbox.put("chat", text, room="me")
        return events(self._root, "triggered")[-1]["runId"]

    def start(self, text):
        run = self.say(text)
        self.tick = self._cli.start("tick")
        return run

    def steer(self, text):
        """Returns once the message is claimed, and its host has had the time to read it."""
        run = self.say(text)
        wait_for(lambda: "claimed" in self.steps(run))
        time.sleep(1)
        return run

    def steps(self, run):
        return [each["type"] for each in events(self._root) if each.get("runId") == run]

    def finish(self, *runs):
        (self.project / "go").touch()
        self.tick.wait(2 * PATIENCE)
        self._cli("tick")
        return [self._p.runs.get(each) for each in runs]

    @property
    def posted(self):
        return (self._cli.folder / "posted").read_text().split("\0")[:-1]


@pytest.fixture(params=SHELLS)
def host(request):
    return request.param


@pytest.fixture
def chat(request, p, cli, root, host):
    agent = Headless(p, cli, host, request.getfixturevalue(f"{host}_env"))
    agent.bind("--access", "write")
    p.assistants.enable("default", confirm=True)
    reply = ["sh", "-c", "cat >> posted; printf '\\0' >> posted"]
    options = {"owner_rooms": ["me"], "policy": "steer", "reply": reply, "cwd": cli.folder}
    p.sources.add("chat", assistant="default", confirm=True, **options)
    return Chat(p, cli, root, agent.project)


def in_a_tool(chat, model, host):
    model.on("Paint it", SHELLS[host](WAIT), say("Painted red"))
    first = chat.start("Paint it")
    wait_for((chat.project / "began").exists)
    return first


def in_the_last_request(chat, model, host):
    gate = threading.Event()
    model.on("Paint it", SHELLS[host]("true"), say("Painted red", gate=gate))
    first = chat.start("Paint it")
    wait_for(lambda: model.results("Paint it"))
    return first, gate


def times_in_last_request(model, text):
    return sum(each.count(text) for each in model.requests[-1].texts)


def test_messages_during_a_tool_join_the_turn(cli, chat, model, host):
    model.on("Make it blue", say("Painted blue"))
    first = in_a_tool(chat, model, host)
    second = chat.steer("Make it blue")
    assert f"shares the turn of {first}" in cli("why", second).stdout

    turn, joined = chat.finish(first, second)

    assert (turn.status, turn.answer, chat.posted) == ("ok", "Painted blue", ["Painted blue"])
    assert (joined.status, joined.reason, joined.usage) == ("ended", "steered", None)
    assert chat.steps(second) == ["triggered", "claimed", "delivered", "outcome"]
    assert times_in_last_request(model, "Make it blue") == 1
    assert turn.usage.total_tokens == sum(model.billed) == 220
    assert f"Sent into the running turn of {first}" in cli("runs", "show", second).stdout
    assert f"the message of {second} joined" in cli("runs", "show", first, "--transcript").stdout


@pytest.mark.parametrize("host", GOING_ON)
def test_the_room_gets_both_answers_if_the_model_had_finished(chat, model, host):
    model.on("Make it blue", say("Painted blue"))
    first, gate = in_the_last_request(chat, model, host)
    second = chat.steer("Make it blue")
    gate.set()

    turn, joined = chat.finish(first, second)

    assert (turn.status, joined.status) == ("ok", "ended")
    assert chat.posted == ["Painted red\n\nPainted blue"]
    assert turn.usage.total_tokens == sum(model.billed)


@pytest.mark.parametrize("host", ["dsh"])
def test_a_message_that_the_host_never_read_gets_its_own_turn(cli, chat, model, host):
    model.on("Make it blue", say("Painted blue"))
    first, gate = in_the_last_request(chat, model, host)
    second = chat.steer("Make it blue")
    gate.set()
    chat.finish()

    wait_for(lambda: cli("tick") and "outcome" in chat.steps(second))

    assert [run.status for run in chat.finish(first, second)] == ["ok", "ok"]
    assert "released" in chat.steps(second)
    assert chat.posted == ["Painted red", "Painted blue"]
    assert len(model.turns("Make it blue")) == 1


@pytest.mark.parametrize("host", GOING_ON)
def test_an_answer_stands_if_the_later_message_fails(chat, model, host):
    model.on("Make it blue", error(400))
    first, gate = in_the_last_request(chat, model, host)
    second = chat.steer("Make it blue")
    gate.set()

    turn, joined = chat.finish(first, second)

    assert (turn.status, joined.status, joined.reason) == ("ok", "failed", "model-error")
    assert chat.posted.count("Painted red") == 1
    assert turn.usage.total_tokens == sum(model.billed)


@pytest.mark.parametrize("host", ["claude"])
def test_a_refused_tool_still_fails_the_turn_if_the_later_message_fails(chat, model, host):
    gate = threading.Event()
    model.on("Make it blue", error(400))
    outside = call("Write", file_path=str(chat.project.parent / "outside"), content="")
    model.on("Paint it", outside, say("I could not", gate=gate))
    first = chat.start("Paint it")
    wait_for(lambda: model.results("Paint it"))
    second = chat.steer("Make it blue")
    gate.set()

    turn, joined = chat.finish(first, second)

    assert (turn.status, turn.reason, joined.status) == ("failed", "tools-denied", "failed")


@pytest.mark.parametrize(
    ("host", "has_answered"),
    [*((each, False) for each in SHELLS), *((each, True) for each in GOING_ON)],
)
def test_a_limit_after_the_message_is_waited_out_in_the_same_conversation(
    cli, chat, model, host, has_answered
):
    limit = error(429, headers={"retry-after": 3600})
    model.on(
        "Make it blue", codex.usage_limit(int(time.time()) + 3600) if host == "codex" else limit
    )
    gate = threading.Event()
    if has_answered:
        first, gate = in_the_last_request(chat, model, host)
    else:
        first = in_a_tool(chat, model, host)
    second = chat.steer("Make it blue")
    gate.set()
    held = chat.finish(first, second)[has_answered]
    assert (held.state, held.reason) == ("waiting", "usage-limit")

    model.on("Make it blue", say("Painted blue"))
    cli("resume", "--all")
    cli("tick")

    statuses = [run.status for run in chat.finish(first, second)]
    assert statuses == ["ok", "ok" if has_answered else "ended"]
    answers = [text for text in chat.posted if text.startswith("Painted")]
    assert answers == ["Painted red", "Painted blue"][not has_answered :]
    assert times_in_last_request(model, "Make it blue") == 1


def test_after_kill_9_it_is_unknown_and_never_sent_again(chat, model, host):
    first = in_a_tool(chat, model, host)
    second = chat.steer("Make it blue")
    chat.tick.kill()

    runs = chat.finish(first, second)

    assert [(run.status, run.reason) for run in runs] == [("unknown", "carrier-died")] * 2
    assert chat.steps(second).count("claimed") == 1


def test_cancelling_the_message_stops_the_turn(p, chat, model, host):
    first = in_a_tool(chat, model, host)
    second = chat.steer("Make it blue")

    p.runs.cancel(second)

    assert [run.status for run in chat.finish(first, second)] == ["cancelled"] * 2
    assert "delivered" not in chat.steps(second)
    assert "Make it blue" not in str([request.body for request in model.requests])


def test_several_messages_arrive_whole_and_in_order(chat, model, host):
    long = "Make it blue " + "蓝" * 15_000 + " all over"  # More than a pipe holds, as JSON.
    tool = SHELLS[host]("true")
    model.on("Make it blue", tool, say("Painted blue"))
    model.on("The door too", say("Painted both"))
    first = in_a_tool(chat, model, host)
    later = chat.steer(long), chat.steer("The door too")

    runs = chat.finish(first, *later)

    assert [run.status for run in runs] == ["ok", "ended", "ended"]
    assert chat.posted == ["Painted both"]
    said = "".join(model.requests[-1].texts)
    assert said.count(long) == said.count("The door too") == 1
    assert said.index(long) < said.index("The door too")


def test_a_turn_that_fails_first_neither_loses_nor_doubles_the_message(cli, chat, model, host):
    gate = threading.Event()
    model.on("Paint it", SHELLS[host]("true"), error(400, gate=gate))
    model.on("Make it blue", say("Painted blue"))
    first = chat.start("Paint it")
    wait_for(lambda: model.results("Paint it"))
    second = chat.steer("Make it blue")
    gate.set()
    chat.finish()
    wait_for(lambda: cli("tick") and "outcome" in chat.steps(second))

    turn, later = chat.finish(first, second)

    # Codex saves the message without asking the model, and Claude Code goes on with it.
    statuses = {"codex": ("failed", "unknown"), "claude": ("ok", "ended")}
    assert (turn.status, later.status) == statuses.get(host, ("failed", "ok"))
    assert "scripted failure" in turn.detail
    times = len(model.turns("Make it blue"))
    assert times == chat.steps(second).count("delivered") == (0 if host == "codex" else 1)


def test_from_a_chat_through_the_daemon_and_back(p, cli, root, model, pi_env):
    agent = Headless(p, cli, "pi", pi_env).bind()
    p.assistants.enable("default", confirm=True)
    model.on("Paint it", SHELLS["pi"](WAIT), say("Painted red"))
    model.on("Make it blue", say("Painted blue"))
    with TelegramRig() as rig:
        (folder := cli.folder / "bot").mkdir()
        how = {"channel": "telegram", "options": rig.options(), "policy": "steer"}
        file = hosts.env_file(folder, rig.env())
        p.sources.add("phone", assistant="default", env_file=file, confirm=True, **how)
        cli.start("daemon")
        rig.say("owner", "owner", f"/pair {p.sources.pair('phone', confirm=True).code}")
        wait_for(lambda: rig.posts("owner"))
        rig.say("owner", "owner", "Paint it")
        wait_for((agent.project / "began").exists)

        rig.say("owner", "owner", "Make it blue")
        wait_for(lambda: len(events(root, "claimed")) == 2)
        (agent.project / "go").touch()

        wait_for(lambda: len(events(root, "outcome")) == 2 and rig.posts("owner")[1:])
        assert [post.text for post in rig.posts("owner")[1:]] == ["Painted blue"]
    assert [each["status"] for each in events(root, "outcome")] == ["ok", "ended"]
    assert len(events(root, "replyOwed")) == 2
