"""`--max-tokens` and `--max-cost` stop a running turn."""

import pytest

from pactive_core import Answer, Arrived, Ended
from pactive_core.adapter import Entry, Meter
from pactive_core.runtime.dispatch import caps


@pytest.fixture
def run_host(p, agent, tmp_path):
    """Run a shell script as a host. It prints `request`, `end` or the kind of an entry."""

    def run(script, model="claude-sonnet-4-5", cost=None, **cap):
        def reply(handover):
            meter, lines = Meter(), []

            def read_line(line):
                lines.append(word := line.decode())
                if word == "request":
                    meter.add(model, input=90_000, output=10_000, cost=cost)
                    handover.note_usage(meter)
                elif word != "end":
                    handover.transcribe(Entry(word))
                return "end" in lines

            handover.report(Arrived())
            handover.run_command(handover.binding.command, "", read_line)
            return [Answer("done", meter.usage()) if "end" in lines else Ended("failed", "cut-off")]

        agent.reply, command = reply, ["sh", "-c", script]
        p.assistants.bind("default", adapter="able", command=command, cwd=tmp_path, confirm=True)
        return p.tasks.run(p.tasks.schedule("x", "now", retries=2, confirm=True, **cap))

    return run


@pytest.mark.parametrize(
    ("lines", "used"),
    [("request call request", 2), ("request request call", 2), ("request request request", 3)],
)
def test_a_turn_that_works_on_past_its_cap_is_stopped_and_not_retried(p, run_host, lines, used):
    run = run_host(f"printf '%s\\n' {lines}; sleep 4; echo end", max_tokens="150k")
    assert (run.status, run.reason) == ("failed", "budget")
    assert (run.detail, run.usage.total_tokens) == ("it passed --max-tokens 150,000", used * 10**5)
    assert [step.type for step in run.steps[-2:]] == ["stopping", "outcome"]
    assert (len(p.runs.list()), p.tasks.list()) == (1, [])


def test_a_silent_turn_is_stopped_after_a_grace(run_host, monkeypatch):
    monkeypatch.setattr(caps, "GRACE_SECONDS", 0.05)
    assert run_host("echo request; sleep 60", max_tokens=1).reason == "budget"


def test_an_answer_that_comes_with_the_request_that_passes_the_cap_is_kept(run_host, monkeypatch):
    monkeypatch.setattr(caps, "GRACE_SECONDS", 0.1)
    run = run_host("printf '%s\\n' text request end; sleep 0.2", max_tokens=1)
    assert (run.status, run.answer, run.detail) == ("ok", "done", "it passed --max-tokens 1")


@pytest.mark.parametrize(
    ("model", "cost", "price"),
    [("claude-sonnet-4-5", 0.1, 0.1), ("claude-sonnet-4-5", None, 0.42), ("new", None, 2.1)],
    ids=["reported", "estimated", "unknown"],
)
def test_the_cost_is_the_hosts_or_else_an_estimate(run_host, model, cost, price):
    script = "printf '%s\\n' request call; sleep {}; echo end"
    assert run_host(script.format(0), model, cost, max_cost=price * 1.01).detail is None
    assert run_host(script.format(60), model, cost, max_cost=price * 0.99).reason == "budget"


def test_a_turn_in_this_process_is_closed_too(p, agent):
    def reply(handover):
        meter = Meter()
        for _ in range(2):
            meter.add(None, input=10)
            handover.note_usage(meter)
        return [Answer("too late", meter.usage())]

    agent.reply = reply
    run = p.tasks.run(p.tasks.schedule("x", "now", max_tokens=5))
    assert (run.status, run.reason, run.usage.total_tokens) == ("failed", "budget", 20)
