"""Finds what keeps a target from applying a run's settings."""

import os

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.settings import RunSettings
from pactive_core.model.runs.destination import WaitReason
from pactive_core.model.runs.queue_index import QueueIndex
from pactive_core.model.runs.receipts import storable
from pactive_core.model.runs.settings import flags_in
from pactive_core.model.state import State
from pactive_core.runtime.adapters.target import Target


def waiting_settings(state: State, assistant_id: str) -> list[RunSettings]:
    """Return the own settings of an assistant's waiting runs. The runs of a group share theirs."""
    heads = (run for run in QueueIndex.of(state).heads() if run.assistant_id == assistant_id)
    return [*{own.key: own for own in map(state.own_settings, heads)}.values()]


def settings_wait(target: Target, binding: Binding, own: RunSettings) -> WaitReason | None:
    """Return the reason to wait of a run whose settings the target cannot apply."""
    why = obstacle(target, binding, own)
    return WaitReason("settings", None, storable(why)) if why else None


def obstacle(target: Target, binding: Binding, own: RunSettings) -> str | None:
    """Say why a run with these settings, over those of the binding, cannot go to the target."""
    settings, name = own.over(binding.settings), f"the {binding.adapter} target"
    has_folder = binding.command and not (target.in_pane or binding.pane)
    is_metered = target.reports_usage and target.custody == "process"
    lacks = {
        "--model": not target.takes_model and "takes no model",
        "--max-tokens": not is_metered and "reports no usage during a turn",
        "--max-cost": not (is_metered and target.reports_cost) and "reports no cost during a turn",
        **dict.fromkeys(
            ("--workdir", "--worktree", "--base", "--setup"),
            not has_folder and "starts no command in a folder",
        ),
    }
    if settings.access and settings.access not in target.access_levels:
        return f"--access {settings.access} cannot be enforced by {name}"
    for flag in flags_in(settings):
        if lack := lacks.get(flag):
            return f"{flag} cannot be applied by {name}, which {lack}"
    if settings.workdir and not os.path.isdir(settings.workdir):
        return f"--workdir {settings.workdir} is missing"
    return target.conflict(binding, settings) if settings.access or settings.model else None
