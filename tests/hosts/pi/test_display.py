"""What a person sees and hears of pactive in Pi: the footer, the notice, the bell and the fold."""

from datetime import UTC, datetime, timedelta

import pytest

from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support.drivers.model import call, error, say
from support.drivers.pi import closed, open_pi
from support.ledger import wait_for

FRAME = "This is pactive, the scheduler"


def chat(pi):
    """The lines with text, from pactive's first to the editor."""
    lines = [line.strip() for line in pi.screen().partition("\n───")[0].splitlines()]
    first = next((n for n, line in enumerate(lines) if line.startswith("pactive ")), len(lines))
    return [line for line in lines[first:] if line and not line.startswith("Warning: tmux")]


def run_once_more(p, task):
    p.tasks.run(task.id)
    return closed(p, task)


def test_the_footer_follows_the_tasks_and_the_start_tells_what_was_missed(
    root, model, terminal, pi_env
):
    earlier = Pactive(root, clock=ManualClock(datetime.now(UTC) - timedelta(hours=3)))
    missed = earlier.tasks.schedule("Call the bank", "1h")
    p = Pactive(root)
    paused = p.tasks.pause(p.tasks.schedule("Water the fern", "every 2h"))

    pi = open_pi(p, terminal, pi_env)

    pi.wait_for("Call the bank: 2 h overdue")
    pi.wait_for("Water the fern: paused")
    closed(p, missed)
    pi.wait_for("pactive: 1 task · 1 paused")
    p.tasks.resume(paused)
    pi.wait_for("pactive: 1 task · next ")
    p.tasks.cancel(paused)
    wait_for(lambda: "pactive: 1 task" not in pi.screen())


def test_a_reminder_rings_and_shows_its_text_and_on_request_its_frame(p, model, terminal, pi_env):
    model.on("Call Anna", say("Time to call her"))
    pi = open_pi(p, terminal, pi_env)

    closed(p, p.tasks.schedule(f"Call Anna\n\t{'関于租约' * 60} \x1b[2J\x07 today", "now"))

    pi.wait_for("Time to call her")
    assert "[pactive] Call Anna" in pi.screen()
    assert "today" in pi.screen()
    assert FRAME not in pi.screen()
    assert wait_for(pi.bells) == 1
    pi.press("C-o")
    pi.wait_for(FRAME)


def test_quiet_polls_fold_to_one_line_and_only_news_rings(p, model, terminal, pi_env):
    quiet = call("bash", command="echo still running"), say("NO_REPLY", thinking="Not yet")
    model.on("Look at the build", *quiet)
    pi = open_pi(p, terminal, pi_env)
    poll = p.tasks.schedule("Look at the build", "every 1h")

    runs = [run_once_more(p, poll) for _ in range(3)]

    pi.wait_for("Look at the build · nothing to say, 3 times")
    assert (len(chat(pi)), pi.bells()) == (1, 0)
    assert [(run.status, run.answer) for run in runs] == [("noop", "NO_REPLY")] * 3

    model.on("Look at the build", error(text="it broke"))
    run_once_more(p, poll)
    model.on("Look at the build", say("It is green"))
    run_once_more(p, poll)

    pi.wait_for("It is green")
    assert "it broke" in pi.screen()
    assert wait_for(pi.bells) == 1
    seen_by_model = str(model.requests[-1].body["messages"])
    assert seen_by_model.count("'content': 'NO_REPLY'") == 3

    pi.press("C-o")
    pi.wait_for("still running")
    pi.press("C-o")
    pi.submit("/quit")
    pi.close()
    resumed = open_pi(p, terminal, pi_env, "--continue")
    resumed.wait_for("nothing to say, 3 times")
    assert "still running" not in resumed.screen()
    assert resumed.bells() == 0


@pytest.mark.parametrize("mode", ["regular", "fullscreen"])
def test_a_fold_leaves_what_the_person_does_next_in_sight(p, model, terminal, pi_env, mode):
    model.on("Look at the build", say("NO_REPLY"))
    model.on("how are you", say("Very well"))
    pi = open_pi(p, terminal, pi_env, "--tui-mode", mode)
    poll = p.tasks.schedule("Look at the build" + " and more" * 40, "every 1h")

    run_once_more(p, poll)
    pi.submit("how are you")
    pi.wait_for("Very well")
    run_once_more(p, poll)

    wait_for(lambda: pi.screen().count("nothing to say") == 2)
    assert chat(pi)[1:-1] == ["how are you", "Very well"]


def test_a_fold_leaves_a_turn_with_a_hidden_prompt_in_sight(p, cli, model, terminal, pi_env):
    (extension := cli.folder / "background.mjs").write_text(
        """export default (pi) => pi.registerCommand("finish", { handler: () => {
          const message = { customType: "job", content: "job-finished", display: false };
          pi.sendMessage(message, { triggerTurn: true });
        } });"""
    )
    model.on("Look at the build", say("NO_REPLY"))
    model.on("job-finished", say("The job has a result"))
    pi = open_pi(p, terminal, pi_env, "-e", str(extension))
    poll = p.tasks.schedule("Look at the build", "every 1h")

    run_once_more(p, poll)
    pi.submit("/finish")
    pi.wait_for("The job has a result")
    run_once_more(p, poll)

    wait_for(lambda: pi.screen().count("nothing to say") == 2)
    assert "The job has a result" in pi.screen()
