"""The parts of a hook's reply that the person sees and hears. A mod draws some of it better."""

import os

from pactive_adapters.hooks.wake_up import Heading
from pactive_core import Pactive, adapter

BELL = {"terminalSequence": "\a"}


def at_start(pactive: Pactive, session_id: str) -> dict[str, str]:
    """Show what is overdue or held, and the footer's line if no mod will show it."""
    overview = pactive.slash_commands.overview(session_id)
    lines = overview.notice, None if _has_mod(session_id) else overview.footer
    return {"systemMessage": "\n".join(filter(None, lines))} if any(lines) else {}


def at_wake_up(heading: Heading | None, session_id: str) -> dict[str, str]:
    """Announce a reminder. Any other run may have nothing to say, so it begins unannounced."""
    if heading is None or heading.may_be_silent:
        return {}
    return _announcement(heading, session_id)


def at_answer(heading: Heading, answer: str, session_id: str) -> dict[str, str]:
    """Announce a run that began unannounced, if its answer says something."""
    if not heading.may_be_silent or adapter.says_nothing(answer):
        return {}
    return _announcement(heading, session_id)


def _announcement(heading: Heading, session_id: str) -> dict[str, str]:
    return BELL if _has_mod(session_id) else BELL | {"systemMessage": f"[pactive] {heading.text}"}


def _has_mod(session_id: str) -> bool:
    """The variable names the session, since a host that another host starts inherits it."""
    return os.environ.get("PACTIVE_MOD_SESSION") == session_id
