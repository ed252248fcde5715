"""What pactive shows in the terminal that DSH runs in."""

import sys

from support.drivers.dsh import outcome
from support.drivers.model import say
from support.ledger import wait_for

IN_A_TERMINAL = sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"


def test_the_notice_is_printed_and_only_reminders_and_news_ring(p, model, dsh):
    model.on("Look at the build", say("NO_REPLY"))
    model.on("Look at the disk", say("It is full"))
    p.tasks.pause(p.tasks.schedule("Water the fern", "every 2h"))
    web = dsh(*IN_A_TERMINAL, "pactive", "dsh")

    web.open()
    wait_for(lambda: "Water the fern: paused" in web.output)
    for prompt in ("Look at the build", "Look at the disk"):
        p.tasks.run(poll := p.tasks.schedule(prompt, "every 1h"))
        outcome(p, poll)
    outcome(p, p.tasks.schedule("Call Anna", "now"))

    wait_for(lambda: "Call Anna" in web.output)
    rung = [part.splitlines()[0] for part in web.output.split("\a")[1:]]
    assert rung == ["[pactive] Look at the disk", "[pactive] Call Anna"]
