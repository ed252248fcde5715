"""`/pactive status`: the line that programs read, and then the same in words."""

from pactive_core.admin.status import status
from pactive_core.model.explain.views import Finding
from pactive_core.runtime.api.sessions import Sessions
from pactive_core.runtime.context import Context
from pactive_core.slash.overview import Overview, overview
from pactive_core.slash.wording import in_session_terms

_CHECK_INS = {
    "disabled": "Check-ins are off. To turn them on: /pactive idle on",
    "assistant-disabled": "Check-ins are off for this assistant. To turn them on: /pactive idle on",
    "no-session": "This is not an open session, so no prompt comes here.",
    "no-turn-yet": "Check-ins are on, from your first prompt.",
    "epoch-spent": "Check-ins are on. The next comes after your next prompt.",
}


def status_in_words(context: Context, session_id: str | None) -> str:
    """Say that all is well or what is not, what is to come, and whether check-ins are on."""
    idleness = Sessions(context).idleness(session_id)
    faults = [each for each in status(context).findings if _matters_here(each)]
    with context.store.read() as (state, now):
        session, past = state.sessions.get(session_id or ""), context.store.history
        shown = overview(state, session, now, past) if session else Overview(None, None)
    lines = [idleness.line.removeprefix("[pactive] ")]
    if faults:
        lines += "Not all is well:", *map(_in_words, faults)
    elif session:
        lines.append("All is well.")
    if session:
        lines.append((shown.footer or "Nothing is scheduled here.").removeprefix("pactive: "))
        lines += (line for line in (shown.notice or "").splitlines() if line.startswith(" "))
    return "\n".join([*lines, _CHECK_INS.get(idleness.reason or "", "Check-ins are on.")])


def _in_words(fault: Finding) -> str:
    next_step = f". Next: {in_session_terms(fault.next_action)}" if fault.next_action else ""
    return f"  {fault.detail}{next_step}"


def _matters_here(finding: Finding) -> bool:
    """Return whether it is a fault. A session with nothing scheduled needs no tick, and is well."""
    is_harmless = finding.level == "warn" and finding.reason in (
        "no-tasks",
        "never-ticked",
        "tick-stopped",
    )
    return finding.level in ("fail", "warn") and not is_harmless
