"""Models never see stored commands, not even where a failure quotes one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.ledger import events

WORD = "hush-hush"


@pytest.fixture
def run_ids(live, tmp_path):
    """A check, a done test, a target and a notify command, which all fail by their names."""
    missing = str(tmp_path / WORD)
    live.notify.set(missing, confirm=True)
    live.assistants.bind("default", command="cat", confirm=True)
    live.tasks.schedule("x", "every 1h", name="checked", check=missing, confirm=True)
    live.tasks.schedule("x", "every 1h", name="judged", done=["sh", "-c", missing], confirm=True)
    live.tasks.schedule("x", "every 1h", name="held")
    runs = [live.tasks.run("checked"), live.tasks.run("judged")]
    live.assistants.bind("default", command=missing, confirm=True)
    runs.append(live.tasks.run("held"))
    assert all(WORD in each.detail for each in (*runs[:2], live.why("held")))
    return [run.id for run in runs]


def test_no_tool_shows_a_stored_command(live, root, run_ids):
    calls = [("pactive_why", {"id": id}) for id in (*run_ids, "checked", "held", "default")]
    calls += [(f"pactive_{name}", {}) for name in ("list", "status", "config")]

    replies = [live.tools.call(*call) for call in calls]

    assert [each for each in replies if each.is_error or WORD in each.text] == []
    assert WORD in events(root, "notifyFailed")[0]["detail"]


@pytest.mark.slow
def test_no_command_shows_a_stored_command_to_an_agent(cli, run_ids):
    queries = ["tasks", "runs", "why checked", "why held", "status", "doctor", "forecast"]
    queries += ["assistant ls", "assistant show default", "usage", f"runs show {run_ids[1]}"]
    refused = ["log", "export", "notify ls", "notify test"]

    def ask(words):
        env = {"PACTIVE_RUN_ID": run_ids[0], "PATH": "/nonexistent"}
        return cli(*words.split(), "--json", code=None, env=env)

    with ThreadPoolExecutor(3) as pool:
        replies = dict(zip(queries + refused, pool.map(ask, queries + refused), strict=True))

    assert [words for words, done in replies.items() if WORD in done.stdout + done.stderr] == []
    assert [words for words, done in replies.items() if not done.stdout] == refused


def test_the_retry_of_an_ended_task_does_not_show_its_script_to_an_agent(p):
    task = p.tasks.schedule(None, "now", script=["false", WORD], confirm=True)
    again = p.runs.retry(p.tasks.run(task))

    assert WORD in str(p.runs.get(again).to_dict())
    assert WORD not in str(p.as_agent(assistant="default").runs.get(again).to_dict())


def test_a_failure_that_is_reported_late_is_not_shown_to_an_agent(p, clock):
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("x", "now", timeout="1m")
    taken = p.outbox.take()
    clock.advance("2m")
    p.tick()
    p.outbox.fail(taken, WORD)

    assert WORD in str(p.runs.get(taken.id).to_dict())
    assert WORD not in str(p.as_agent(assistant="default").runs.get(taken.id).to_dict())


def test_an_agent_gets_no_rounds_report(cli, live, root, tmp_path):
    live.assistants.bind("default", command="cat", confirm=True)
    live.tasks.schedule("x", "now", check=str(tmp_path / WORD), confirm=True)
    agent = {"PACTIVE_RUN_ID": "r-0000000000"}

    done = cli("tick", "--json", env=agent)

    assert WORD in events(root, "outcome")[0]["detail"]
    assert WORD not in done.stdout + done.stderr
    assert "an agent may not run the daemon" in cli("daemon", env=agent, code=2).stderr
