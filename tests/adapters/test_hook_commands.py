"""Who may do what with `/pactive` in a hooks host, by way of its mod or of its hook."""

import pytest

from pactive_adapters.hooks import missed
from pactive_core import Pactive
from pactive_core.ledger import posix
from support.drivers.claude import StandIn
from support.ledger import events


@pytest.fixture
def p(root):
    pactive = Pactive(root)
    pactive.tasks.pause(pactive.tasks.schedule("Check the deploy", "1h", name="mine"))
    return pactive


@pytest.fixture
def host(p, cli):
    with StandIn(cli) as stand_in:
        yield stand_in


def by_mod(host, text, typed=True, **env):
    command = {"text": text, "session_id": "one", "cwd": str(host.config.parent), "typed": typed}
    return host.ask_for_mod("command", command, **env)


@pytest.mark.parametrize(
    "env", [{}, {"PACTIVE_SESSION_ID": "claude-launched-by-a-person"}], ids=["plain", "launched"]
)
def test_a_typed_command_has_a_persons_rights_and_is_no_prompt(p, root, host, env):
    assert "Resumed" in by_mod(host, "resume mine", **env)
    assert (p.tasks.get("mine").paused, events(root, "prompted")) == (False, [])


@pytest.mark.parametrize(
    "how",
    [
        {"typed": False},
        {"PACTIVE_SESSION_ID": "of-an-agent"},
        {"PACTIVE_SESSION_ID": "claude"},
        {"PACTIVE_SESSION_ID": "claude-launched-by-a-person", "CLAUDE_CODE_CHILD_SESSION": "1"},
        {"CLAUDE_CODE_CHILD_SESSION": "1"},
        {"PACTIVE_RUN_ID": "r-0123456789"},
        {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"},
    ],
    ids=[
        "not typed",
        "an agent's host",
        "an agent's launch",
        "a launched host's tool",
        "a tool",
        "in a run",
        "headless",
    ],
)
@pytest.mark.slow
def test_any_other_command_can_read_but_not_resume_a_task(p, host, how):
    assert "mine" in by_mod(host, "list", **how)
    assert "terminal" in by_mod(host, "resume mine", **how)
    assert p.tasks.get("mine").paused


def test_the_hook_cannot_tell_who_typed_so_it_only_reads(p, root, host):
    host.hook("SessionStart")
    before = events(root)

    def said(prompt):
        reply = host.hook("UserPromptSubmit", prompt=prompt)
        assert reply["decision"] == "block"
        return reply["reason"]

    assert "mine" in said("/pactive:list")
    assert said("/pactive").startswith("[pactive] idle=false")
    for prompt in "/pactive cancel mine", " /pactive:cancel\nmine", "/pactive remind 1h stretch":
        assert "Nothing was done" in said(prompt)
    assert events(root) == before


@pytest.mark.parametrize("prompt", ["/pactively", "what does /pactive list do?", "/pactive/a.py"])
def test_a_prompt_that_only_resembles_a_command_goes_to_the_model(root, host, prompt):
    assert host.hook("UserPromptSubmit", prompt=prompt) is None
    assert len(events(root, "prompted")) == 1


def test_a_damaged_ledger_is_told_and_the_command_goes_no_further(root, host):
    with open(root / "ledger.jsonl", "ab") as ledger:
        ledger.write(b"garbage\n")

    reply = host.hook("UserPromptSubmit", prompt="/pactive:list")

    assert reply["decision"] == "block"
    for text in reply["reason"], by_mod(host, "cancel mine"):
        assert "pactive ledger" in text


@pytest.mark.slow
def test_a_command_whose_hook_runs_out_of_time_does_not_go_to_the_model(root, host):
    host.hook("SessionStart")
    missed.note(str(root), host.process.pid, "prompted", "one", "/")  # Recording it takes the lock.
    lock = posix.Lock(str(root))
    assert lock.try_acquire()
    try:
        reply = host.hook("UserPromptSubmit", prompt="/pactive:list")
    finally:
        lock.close()

    assert (reply["decision"], "took too long" in reply["reason"]) == ("block", True)
