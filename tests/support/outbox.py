"""Shortcuts for taking runs through the outbox."""


def turn(p, assistant="ops", answer="done"):
    """Answer the assistant's next run, and return its prompt; None if there is none."""
    if delivery := p.outbox.take(assistant):
        p.outbox.answer(delivery.id, answer)
        return delivery.prompt
    return None


def next_prompt(p, assistant="ops"):
    """What a task of the owner's would be told now."""
    p.tasks.schedule("Carry on", "now", assistant=assistant)
    return turn(p, assistant)


def agent_in_turn(p, assistant="ops"):
    """The agent of the assistant's next run, and that run's delivery."""
    delivery = p.outbox.take(assistant)
    return p.as_agent(run_id=delivery.id), delivery
