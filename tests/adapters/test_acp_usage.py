"""What an ACP agent reports of its usage is recorded once, in whichever form it comes."""

import json
import sys

import pytest

from pactive_core import Usage
from support import acp_agent
from support.agents import lift_limits
from support.slow import slow_after
from support.turns import end_agents

AGENT = [sys.executable, "-S", acp_agent.__file__, "resume"]
TOKENS = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
QUOTA = {"quota": {"token_count": {"input_tokens": 200, "output_tokens": 20}}}
REQUEST = {"sessionUpdate": "token_usage", "usage": TOKENS, "model": "claude-sonnet-4-5"}
CHUNK = {
    "sessionUpdate": "agent_message_chunk",
    "content": {"type": "text", "text": ""},
    "_meta": {"usage": TOKENS},
}
APART = {"inputTokens": 50, "cachedReadTokens": 150, "outputTokens": 15, "thoughtTokens": 5}


def total(cost, requests=None, currency="USD"):
    """The running totals of a conversation."""
    update = {"sessionUpdate": "usage_update", "used": 5, "size": 9}
    tokens = {key: count * (requests or 0) for key, count in TOKENS.items()}
    update["cost"] = {"amount": cost, "currency": currency}
    return update | ({"cumulativeUsage": tokens} if requests else {})


@pytest.fixture
def turn(p, tmp_path):
    """Runs a turn in which the agent sends these updates, and has this in its result."""
    lift_limits(p)
    p.assistants.bind("default", acp=AGENT, cwd=tmp_path, continue_=True, confirm=True)

    def run(*updates, result=None, on_opening=(), prompt="answer", reply_to=None):
        script = {"updates": updates, "result": result or {}}
        (tmp_path / "in-turn.json").write_text(json.dumps(script))
        (tmp_path / "on-opening.json").write_text(json.dumps({"updates": on_opening}))
        if reply_to:
            return p.runs.reply(reply_to.id, prompt)
        return p.tasks.run(p.tasks.schedule(prompt, "now").id)

    yield run
    end_agents(tmp_path)


@pytest.mark.parametrize(
    ("updates", "result"),
    slow_after(
        1,
        [
            ([], {"usage": {**APART, "totalTokens": 220}}),
            ([], {"_meta": QUOTA}),
            ([CHUNK, CHUNK], {}),
            ([REQUEST, REQUEST, total(0, requests=2)], {"usage": TOKENS, "_meta": QUOTA}),
        ],
    ),
    ids=["as OpenCode", "as Gemini CLI", "as Qwen Code", "in all forms at once"],
)
def test_tokens_are_recorded(turn, updates, result):
    run = turn(*updates, result=result)

    assert (run.status, run.usage) == ("ok", Usage(200, 20, 220))


@pytest.mark.slow
def test_a_run_is_charged_only_what_the_conversations_totals_grew_by_in_it(turn):
    first = turn(total(0.25, 1), total(0.5, 2))
    second = turn(total(0.75, 3))
    after_a_person = turn(total(10, 21), on_opening=[CHUNK, total(9, 20)])
    counted_anew = turn(total(0.25, 1))

    assert first.usage == Usage(200, 20, 220, 0.5)
    assert second.usage == counted_anew.usage == Usage(100, 10, 110, 0.25)
    assert after_a_person.usage == Usage(100, 10, 110, 1.0)


@pytest.mark.slow
def test_a_reply_in_the_bindings_conversation_is_charged_to_it_and_not_to_the_next_run(turn):
    first = turn(total(0.25, 1))

    reply, later = turn(total(0.5, 2), reply_to=first), turn(total(0.75, 3))

    assert reply.usage == later.usage == Usage(100, 10, 110, 0.25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "usage"),
    [
        ({}, Usage(300, 30, 330, 0.75)),
        ({"result": {"usage": TOKENS}}, Usage(100, 10, 110, 0.75)),
        ({"on_opening": [total(0.25, 1)]}, Usage(200, 20, 220, 0.5)),
    ],
    ids=["only totals", "also the turn's tokens", "totals as it opens"],
)
def test_a_reply_whose_earlier_totals_are_not_known_is_charged_all_of_them(
    p, tmp_path, turn, more, usage
):
    p.assistants.bind("default", acp=AGENT, cwd=tmp_path, confirm=True)
    first = turn(total(0.25, 1))

    assert turn(total(0.5, 2), total(0.75, 3), reply_to=first, **more).usage == usage


@pytest.mark.slow
def test_numbers_that_make_no_sense_are_passed_over(turn):
    run = turn(total(7, currency="credits"), total(-1), result={"usage": {"totalTokens": -5}})

    assert (run.status, run.usage) == ("ok", None)


@pytest.mark.slow
def test_a_turn_that_breaks_off_has_an_estimated_cost_which_is_shown_as_one(p, cli, turn):
    run = turn(REQUEST, prompt="die")

    assert run.usage == Usage(100, 10, 110, 0.00045, cost_estimated=True)
    assert "$0.0004 (estimated)" in cli("runs", "show", run.id).stdout
    assert "$0.0004 (estimated)" in cli("why", run.id).stdout
    assert "~0.000" in cli("usage").stdout
    assert cli.json("usage")["costEstimated"] is True


@pytest.mark.slow
def test_a_budget_warns_only_of_what_the_agent_has_not_reported(p, cli, turn):
    def warnings():
        keys = "policy.dailyTokenLimit", "policy.dailyCostLimit"
        said = "".join(cli("config", "set", key, "1000", "--confirm").stderr for key in keys)
        return {what for what in ("usage", "cost") if f"reports no {what}" in said}

    turn()
    assert (warnings(), p.usage().targets_without_usage) == ({"usage", "cost"}, ("default",))
    turn(REQUEST)
    assert (warnings(), p.usage().targets_without_usage) == ({"cost"}, ())
    turn(REQUEST, total(0.5))
    assert warnings() == set()
