"""Asks a person whether a turn with `--access ask` may use a tool, and waits for the answer."""

import os
from collections.abc import Callable

import pactive_core
from pactive_core import PactiveError, adapter

DENIED = "The person said no to this call. Do not try to do the same in another way."
"""What the model is told of a refusal that is no fault of the run."""
UNANSWERED = "It had no approval for that; its steps show whether a request lapsed"


def ask(tool: str, given: object, is_wanted: Callable[[], bool]) -> str | None:
    """Return None if the person approved this one call, and else the refusal for the model."""
    run_id = os.environ.get("PACTIVE_RUN_ID") or adapter.UNKNOWN_RUN
    try:
        approvals = pactive_core.Pactive().as_agent(run_id=run_id).approvals
        request = approvals.ask(tool, given, is_wanted=is_wanted)
    except PactiveError as error:
        return f"The person could not be asked: {error}"
    if request.state == "approved":
        return None
    silence = f"Nobody answered request {request.id} in time, so this call is refused."
    return DENIED if request.state == "denied" else silence


def denied_note(tool: str) -> str:
    return f"you denied {tool}"
