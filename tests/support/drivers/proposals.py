"""A task that only a person can approve."""


def propose(p):
    """Have a run schedule a recurring task. Call it before any session would take that run."""
    p.tasks.schedule("Plan the checks", "now")
    run = p.outbox.take()
    task = p.as_agent(run_id=run.id).tasks.schedule("Poll the queue", "every 2h")
    p.outbox.answer(run.id, "Planned")
    assert task.proposed
    return task
