"""Agents for tests: one in the test's own process, and real programs."""

import sys
import textwrap

from pactive_core import Answer, Pactive, Target


class Recorder(Target):
    """Keeps what it is handed. `reply` turns a hand-over into receipts."""

    reports_usage = True

    def __init__(self, reply=lambda handover: [Answer("done")]):
        self.reply = reply
        self.received = []

    def deliver(self, handover):
        self.received.append(handover)
        return self.reply(handover)

    @property
    def texts(self):
        """The last line of each prompt, which is the task's own."""
        return [handover.prompt.splitlines()[-1] for handover in self.received]


def with_recorder(root, clock, *assistants, **options):
    """A Pactive whose assistants (else `default`) are bound to one Recorder, and that Recorder."""
    agent = Recorder(**options)
    p = Pactive(root, clock=clock, adapters={"recorder": agent})
    for name in assistants or ("default",):
        if name != "default":
            p.assistants.add(name, confirm=True)
        p.assistants.bind(name, adapter="recorder", confirm=True)
    return p, agent


def program(folder, source, name="agent.py"):
    """The argv of a Python program with this source."""
    path = folder / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return [sys.executable, "-S", str(path)]


def lift_limits(p):
    for key in ("globalGuard.hourlyLimit", "policy.hourlyLimit"):
        p.config.set(key, None, confirm=True)
    for key in ("policy.minIntervalSeconds", "policy.cooldownSeconds"):
        p.config.set(key, 0, confirm=True)
