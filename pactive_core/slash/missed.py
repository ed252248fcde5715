"""Lists the runs of a project that ended while its person was away, for a session's notice."""

from collections.abc import Iterator

from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import Answered
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.explain.steps import claim_in
from pactive_core.model.past import Past
from pactive_core.model.state import State
from pactive_core.model.time.zones import Dates
from pactive_core.slash.wording import title

_WORTH_TELLING = ("ok", "failed", "interrupted", "ended", "unknown", "stale")
_ANSWER_CHARACTERS = 160


def missed(state: State, past: Past, session: SessionState, dates: Dates) -> Iterator[str]:
    """Yield a line for each task's last run that said something or went wrong, if it was missed."""
    for task_id, since in session.away_since.items():
        task = state.tasks.get(task_id)
        if task and not task.last_result:
            continue
        _, steps = next(past.runs([task_id], _WORTH_TELLING), (None, []))
        end = next((each for each in steps if isinstance(each, Outcome)), None)
        claim = claim_in(steps)
        if not end or end.seq < since or (claim and claim.session_id and end.status != "unknown"):
            continue
        spec = next(past.find(Scheduled, Scheduled.key(task_id))).task
        said = next((each.text for each in steps if isinstance(each, Answered)), "")
        words = f": {title(None, said, _ANSWER_CHARACTERS)}" if said else ""
        yield (
            f"{title(spec.name, spec.prompt) or task_id}: {end.status} at {dates.briefly(end.at)}"
            f"{words} (pactive runs show {end.run_id})"
        )
