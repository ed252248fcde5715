"""The ACP target, against a stand-in agent."""

import json
import sys

import psutil
import pytest

from pactive_adapters import extras
from support import acp_agent
from support.agents import lift_limits
from support.ledger import wait_for
from support.slow import slow_after
from support.turns import alive, end_agents, lines, steps

AGENT = [sys.executable, "-S", acp_agent.__file__]


@pytest.fixture
def bind(p, tmp_path):
    def to_agent(*offers, **options):
        lift_limits(p)
        agent = [*AGENT, *offers]
        return p.assistants.bind("default", acp=agent, cwd=tmp_path, confirm=True, **options)

    yield to_agent
    end_agents(tmp_path)


def turn(p, prompt="answer", **options):
    return p.tasks.run(p.tasks.schedule(prompt, "now", **options).id)


def agents_alive(folder):
    pids = {int(pid) for pid in lines(folder / "pids")}
    return alive(process for process in psutil.process_iter() if process.pid in pids)


def heard(folder):
    """Each request about a conversation, with the conversation that it named."""
    return [
        (message["method"].removeprefix("session/"), message["params"].get("sessionId"))
        for message in map(json.loads, lines(folder / "heard"))
        if message.get("method", "").startswith("session/")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("offers", "way"), [(["load"], "load"), (["load", "resume"], "resume")])
def test_continue_uses_what_the_agent_offers_and_replayed_history_is_no_answer(
    p, tmp_path, bind, offers, way
):
    bind(*offers, continue_=True)

    runs = turn(p), turn(p)

    assert [(run.status, run.answer, run.detail) for run in runs] == [("ok", "All done", None)] * 2
    first = f"s-{lines(tmp_path / 'pids')[0]}"
    assert heard(tmp_path) == [("new", None), ("prompt", first), (way, first), ("prompt", first)]


@pytest.mark.slow
def test_an_agent_that_cannot_continue_gets_every_prompt_and_the_run_says_so(p, tmp_path, bind):
    bind(continue_=True)

    first, second = turn(p), turn(p)

    assert (first.answer, second.answer) == ("All done", "All done")
    assert "neither resume nor load" in second.detail
    assert [method for method, _ in heard(tmp_path)] == ["new", "prompt"] * 2


@pytest.mark.slow
def test_a_conversation_that_the_agent_has_lost_fails_one_run_only(p, root, tmp_path, bind):
    bind("load", continue_=True)
    turn(p)
    (tmp_path / "forgotten").touch()

    refused, fresh = turn(p), turn(p)

    assert (refused.status, fresh.status) == ("failed", "ok")
    assert "no such session" in refused.detail
    assert f"conversation s-{lines(tmp_path / 'pids')[0]}, so the next run" in refused.detail
    assert "delivered" not in steps(root, refused.id)


@pytest.mark.parametrize(
    ("message", "too_long"),
    [
        ("prompt is too long: 210000 tokens > 200000 maximum", True),
        ("Your input exceeds the context window of this model", True),
        ("The reply had too many tokens", False),
    ],
)
@pytest.mark.slow
def test_only_a_conversation_that_is_too_long_is_given_up_and_both_runs_say_so(
    p, tmp_path, bind, message, too_long
):
    bind("resume", continue_=True)
    turn(p)
    (tmp_path / "error").write_text(message)
    failed = turn(p)
    (tmp_path / "error").unlink()

    after, later = turn(p), turn(p)

    assert (failed.status, after.status, later.detail) == ("failed", "ok", None)
    assert ("next run starts a new one" in failed.detail) == too_long
    assert ("began a new conversation" in (after.detail or "")) == too_long
    opened = [method for method, _ in heard(tmp_path) if method != "prompt"]
    assert opened == ["new", "resume", "new" if too_long else "resume", "resume"]


@pytest.mark.parametrize(
    ("stop", "status", "reason"),
    slow_after(
        1,
        [
            ("max_tokens", "failed", "cut-off"),
            ("max_turn_requests", "failed", "cut-off"),
            ("refusal", "failed", "refusal"),
            ("cancelled", "interrupted", "aborted"),
            ("a_new_reason", "failed", "model-error"),
        ],
    ),
)
def test_a_stop_reason_other_than_end_turn_is_no_success(p, root, bind, stop, status, reason):
    bind()

    run = turn(p, f"stop {stop}")

    assert (run.status, run.reason, run.answer) == (status, reason, None)
    assert stop in run.detail
    assert "Traceback" not in run.detail
    assert steps(root, run.id) == ["triggered", "claimed", "delivered", "outcome"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("permissions", "choices", "chosen"),
    [
        ("refuse", "allow_once reject_always reject_once", "reject_once"),
        ("allow", "allow_always reject_always", "cancelled"),
    ],
)
def test_a_permission_is_never_settled_for_good_and_a_refusal_is_recorded(
    p, bind, permissions, choices, chosen
):
    bind(options={"permissions": permissions})

    run = turn(p, f"ask {choices}")

    assert (run.status, run.reason, run.answer) == ("failed", "tools-denied", chosen)
    assert "rm build" in run.detail
    assert ("--option permissions=allow" in run.detail) == (permissions == "refuse")


def test_an_agent_that_dies_in_its_turn_fails_the_run_with_its_last_words(p, root, bind):
    bind()

    run = turn(p, "die")

    assert run.status == "failed"
    assert "out of memory" in run.detail
    assert "Traceback" not in run.detail
    assert steps(root, run.id) == ["triggered", "claimed", "delivered", "outcome"]


def test_garbage_and_another_conversations_words_are_passed_over(p, bind):
    bind()

    run = turn(p, "babble")

    assert (run.status, run.answer) == ("ok", "All done")


def test_a_program_that_speaks_no_acp_fails_and_shows_what_it_printed(p, root):
    p.assistants.bind("default", acp="sh -c 'echo Usage: agent --acp'", confirm=True)

    run = turn(p)

    assert (run.status, steps(root, run.id)) == ("failed", ["triggered", "claimed", "outcome"])
    assert "Usage: agent --acp" in run.detail
    assert "Traceback" not in run.detail


def test_an_agent_of_another_protocol_version_is_sent_no_prompt(p, tmp_path, bind):
    bind("future")

    run = turn(p)

    assert (run.status, heard(tmp_path)) == ("failed", [])
    assert "version 99" in run.detail


@pytest.mark.slow
def test_a_timeout_stops_an_agent_that_ignores_the_request_to_end(p, tmp_path, bind):
    bind()

    for timeout in ("2s", "6s", "18s"):  # On a busy machine it may not even start in time.
        run = turn(p, "hang", timeout=timeout)
        if "prompt" in dict(heard(tmp_path)):
            break

    assert (run.status, run.reason) == ("failed", "timeout")
    wait_for(lambda: not agents_alive(tmp_path))


@pytest.mark.slow
def test_an_agent_that_stays_after_its_turn_is_stopped_also_behind_a_wrapper(p, tmp_path):
    wrapped = ["sh", "-c", '"$@"; true', "sh", *AGENT]
    p.assistants.bind("default", acp=wrapped, cwd=tmp_path, confirm=True)

    assert turn(p, "linger").answer == "All done"
    wait_for(lambda: not agents_alive(tmp_path))


def test_runs_wait_while_the_option_is_wrong_or_the_extra_is_missing(p, bind, monkeypatch):
    [warning] = bind(options={"permissions": "yes"}).warnings
    assert "permissions takes refuse or allow" in warning

    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    [warning] = bind().warnings

    assert "pip install 'agent-client-protocol" in warning
    p.tasks.schedule("answer", "now")
    p.tick()
    assert [(run.state, run.reason) for run in p.runs.list()] == [("waiting", "unreachable")]
