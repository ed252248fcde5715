"""Pauses what a manifest says is paused. A manifest never resumes anything."""

from pactive_core.features.manifest.rules.steps import Steps
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.tasks import Task
from pactive_core.model.tasks.pause import pause
from pactive_core.model.text.limits import command_line


def put(
    change: Change,
    steps: Steps,
    paused: bool,
    assistant: Assistant | None = None,
    task: Task | None = None,
) -> None:
    """Apply the `paused` key of a task, else of an assistant, else of everything."""
    ids = assistant.id if assistant else None, task.id if task else None
    if paused == change.state.is_paused_for_good(*ids):
        return
    owner, name = assistant.name if assistant else "", (task.spec.name or task.id) if task else ""
    if paused:
        pause(change, *ids)
        steps.add(("pause", owner, name), None, {})
    elif task:
        warn_of_pause(steps, f"the task {name} of {owner}", "resume", task.id)
    elif assistant:
        warn_of_pause(steps, owner, "resume", "--assistant", owner)
    else:
        warn_of_pause(steps, "everything", "resume", "--all")


def warn_of_pause(steps: Steps, label: str, *resume: str) -> None:
    """Warn of a pause that the file does not have, with the command that lifts it."""
    steps.warnings.append(
        f"{label} stays paused, since a file never resumes. Next: {command_line(*resume)}"
    )
