"""Drives ticks, and reads what the notify command was told."""

from pactive_core import Answer

QUIET = [Answer("NO_REPLY")]


def kinds(told):
    words = {"ALERT": "alert", "All": "all-clear"}
    return [words.get(text.split()[1], "answer") for text in told]


def tick_after(p, clock, *durations):
    """The second tick has the first one's hint, so it is this that must not hide the next."""
    for duration in durations:
        clock.advance(duration)
        p.tick()
        p.tick()


def reply(agent, receipts):
    agent.reply = lambda handover: receipts
