"""A chat channel and a session of hooks stay on their machine, and outlast a lost database."""

from pathlib import Path

import pytest

from features.chat.conftest import env_file, service  # noqa: F401
from support.channels.in_memory import InMemory
from support.drivers.claude import StandIn
from support.ledger import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def chat(server, laptop, service, env_file, start_daemon):  # noqa: F811
    """The server has the channel and the laptop the target. Both run a daemon."""
    laptop.bind()
    laptop.p.assistants.enable("default", confirm=True)
    laptop.p.config.set("policy.debounceSeconds", 0, confirm=True)
    channel = {"channel": "memory", "env_file": env_file, "options": {"url": service.url}}
    added = server.p.sources.add(
        "phone", assistant="default", owner_rooms=["owner"], confirm=True, **channel
    )
    assert f"attachments stay on {server.id}" in added.warnings[-1]
    for machine in (laptop, server):
        start_daemon(machine.p)
    return service


def test_one_machine_has_the_chat_and_another_answers(chat, laptop):
    chat.say("Hello")
    chat.say("/status")
    wait_for(lambda: laptop.p.sources.get("phone").counts.get("reply-sent") == 2)
    assert (chat.texts().count("done"), len(chat.texts()), chat.connections) == (1, 2, 1)


def test_a_post_that_went_out_as_the_database_was_lost_is_recorded_as_sent(
    chat, server, laptop, monkeypatch
):
    send = InMemory.send
    monkeypatch.setattr(InMemory, "send", lambda *given: server.line.cut() or send(*given))
    monkeypatch.setattr("pactive_core.runtime.dispatch.reporting.RETRY_SECONDS", 0)
    chat.say("Hello")
    chat.heard("done")
    wait_for(lambda: server.line.refused > 8)
    server.line.is_up = True
    wait_for(lambda: laptop.p.sources.get("phone").counts.get("reply-sent"))
    assert chat.texts() == ["done"]


@pytest.mark.parametrize(
    ("tool_response", "status", "answer"),
    [({}, "ok", "All green"), ({"backgroundTaskId": "b1"}, "unknown", None)],
)
def test_the_hooks_keep_a_whole_answer_until_the_database_is_back(
    server, laptop, cli, tool_response, status, answer
):
    cli.env["PACTIVE_STATE_DIR"] = laptop.p.state_dir
    with StandIn(cli) as host:
        host.hook("SessionStart")
        server.p.tasks.schedule("Work", "now")
        host.notify(host.start("monitor").stdout.readline().decode().strip())
        with laptop.line.down():
            host.hook("PostToolUse", tool_name="Bash", tool_response=tool_response)
            host.hook("Stop", last_assistant_message="All green")
            server.p.tick()
        wait_for(lambda: server.p.runs.get("last").status)
    run = server.p.runs.get("last")
    assert (run.status, run.answer) == (status, answer)


def test_a_kept_answer_has_no_secret_of_an_env_file(server, laptop, cli):
    (path := laptop.home / "env").write_text("API_TOKEN=made-up-0123456789\n")
    laptop.p.tasks.schedule("Later", "1d", check=["true"], env_file=path, confirm=True)
    cli.env["PACTIVE_STATE_DIR"] = laptop.p.state_dir
    with StandIn(cli) as host:
        host.hook("SessionStart")
        server.p.tasks.schedule("Work", "now")
        host.notify(host.start("monitor").stdout.readline().decode().strip())
        with laptop.line.down():
            host.hook("Stop", last_assistant_message="It is made-up-0123456789")
            [kept] = Path(laptop.p.state_dir, "prompts").glob("*.answer-*")
            assert kept.read_text() == '"It is [API_TOKEN]"'
