"""pactive never talks over a person, or over other work, and speaks soon after."""

import threading

import pytest

from support.drivers.model import say
from support.drivers.pi import Rpc, change_settings, closed, open_pi
from support.hosts import assert_held
from support.ledger import wait_for

# A keystroke alone holds a run for two seconds, and must not be what these tests see.
AFTER_THE_KEYS = "3s"
BEFORE_THE_BRIDGES_OWN_LOOK = 25
DIALOG = """
export default (pi) => pi.registerCommand("ask", {
  handler: async (_, ctx) => void (await ctx.ui.confirm("Shall we go on", "Really")),
});
"""


@pytest.fixture
def with_dialog(cli):
    (file := cli.folder / "dialog.mjs").write_text(DIALOG)
    return "-e", str(file)


@pytest.fixture
def waits(p, model):
    """Asserts that a run is held for that reason, and goes out once after `release`."""

    def check(marker, reason, release, when=AFTER_THE_KEYS):
        model.on(marker, say(f"seen {marker}"))
        task = p.tasks.schedule(marker, when)
        assert_held(p, task, reason)
        assert model.turns(marker) == []
        release()
        wait_for(lambda: model.turns(marker), timeout=BEFORE_THE_BRIDGES_OWN_LOOK)
        assert closed(p, task).answer == f"seen {marker}"
        [turn] = model.turns(marker)
        return turn

    return check


def test_a_run_waits_for_a_persons_turn_and_for_compaction(p, cli, model, terminal, pi_env, waits):
    change_settings(cli, compaction={"keepRecentTokens": 1})
    turn, summary = threading.Event(), threading.Event()
    model.on("think hard", say("Thought about it", gate=turn))
    model.on("no tools", say("The story so far", gate=summary))
    pi = open_pi(p, terminal, pi_env)

    pi.submit("think hard")
    wait_for(lambda: model.turns("think hard"))
    assert "Thought about it" in str(waits("after the turn", "busy", turn.set, "now").body)

    pi.submit("/compact")
    wait_for(lambda: not model.requests[-1].tools)
    assert "The story so far" in waits("after compaction", "busy", summary.set).texts[0]


def test_a_run_waits_for_a_draft_which_is_never_stored(p, root, terminal, pi_env, waits):
    pi = open_pi(p, terminal, pi_env)
    pi.type("half a thought")
    pi.wait_for("half a thought")

    turn = waits("after the draft", "input-pending", lambda: pi.press("C-u"))

    assert turn.texts == [turn.prompt]
    assert "half a thought" not in (root / "ledger.jsonl").read_text()


def test_a_run_waits_for_a_dialog_and_for_a_picker(p, terminal, pi_env, with_dialog, waits):
    pi = open_pi(p, terminal, pi_env, *with_dialog)

    pi.submit("/ask")
    pi.wait_for("Shall we go on")
    waits("after the dialog", "input-pending", lambda: pi.press("Enter"))

    pi.submit("/model")
    pi.wait_for("[scripted]")
    waits("after the picker", "input-pending", lambda: pi.press("Escape"))


def test_a_run_waits_for_a_shell_line(p, cli, terminal, pi_env, waits):
    flag = cli.folder / "project" / "flag"
    pi = open_pi(p, terminal, pi_env)

    pi.submit("!echo $((6*7))nd; until [ -e flag ]; do sleep 0.1; done; echo $((7*8))th")
    pi.wait_for("42nd")

    assert "56th" in str(waits("after the line", "busy", flag.touch).texts)


def test_over_rpc_a_run_waits_for_a_dialog(p, cli, pi_env, with_dialog, waits):
    with Rpc(cli, pi_env, *with_dialog) as pi:
        pi.send("prompt", message="/ask")
        [dialog] = wait_for(lambda: pi.seen(method="confirm"))

        def answer():
            pi.send("extension_ui_response", id=dialog["id"], confirmed=True)

        waits("after the dialog", "input-pending", answer, "now")
