"""Short words for what the model's tests do again and again. They play the agent by the outbox."""

from datetime import datetime

from support.ledger import events


def at(text):
    """`03-14T07:00` in 2027 and in UTC; a bare time is on 1 January."""
    if "T" not in text:
        text = f"01-01T{text}"
    return datetime.fromisoformat(("" if text[4] == "-" else "2027-") + text + "Z")


def configure(p, assistant=None, **policy):
    for key, value in policy.items():
        p.config.set(f"policy.{key}", value, assistant=assistant, confirm=True)


def unpaced(p):
    """Lift the hourly limits alone, so that a frequent task runs as often as it is due."""
    for key in "globalGuard.hourlyLimit", "policy.hourlyLimit":
        p.config.set(key, None, confirm=True)


def add(p, *names):
    for name in names:
        p.assistants.add(name, confirm=True)


def text_of(delivery):
    return delivery.prompt.splitlines()[-1]


def drain(p, assistant=None, answer="done", usage=None):
    """Answer all that may go now, and return the tasks' texts in the order in which they went."""
    texts = []
    while delivery := p.outbox.take(assistant):
        p.outbox.answer(delivery.id, answer, usage=usage)
        texts.append(text_of(delivery))
    return texts


def drain_at(p, clock, time):
    clock.set(at(time))
    return drain(p)


def send(p, assistant=None, usage=None):
    """One more hand-over, now."""
    p.tasks.schedule("sent", "now", assistant=assistant)
    assert drain(p, assistant, usage=usage) == ["sent"]


def fail_next(p, assistant=None):
    return p.outbox.fail(p.outbox.take(assistant).id, "it broke")


def hold(p, task):
    why = p.why(task.id)
    return why.reason, why.retry_at


def last_run(p, task=None):
    return p.runs.list(task=task and task.id, limit=1)[0]


def steps(root, run_id):
    return [event["type"] for event in events(root) if event.get("runId") == run_id]
