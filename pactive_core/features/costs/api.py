"""`Pactive.forecast` and `usage`."""

from datetime import timedelta
from itertools import islice

from pactive_core.errors import LimitExceeded
from pactive_core.features.costs.rules.forecast import Forecast, simulate
from pactive_core.features.costs.rules.usage import Spending, spending, turn_in
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.time.durations import DAY, Duration, whole_seconds
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime.api.arguments import Path
from pactive_core.runtime.context import Context

LONGEST_FORECAST = 366 * DAY
_RUNS_LEARNED_FROM = 1000


def forecast(
    context: Context, file: Path | None, span: Duration, every: Duration, turn: Duration | None
) -> Forecast:
    """Simulate the coming runs in a dry run, after applying the manifest `file` if given."""
    context.require_unconfined("see what is to come")
    length = timedelta(seconds=whole_seconds(span, "--for"))
    if length > LONGEST_FORECAST:
        raise LimitExceeded(f"a forecast covers at most {LONGEST_FORECAST.days} days")
    period = timedelta(seconds=whole_seconds(every, "--every", low=0))
    turn_length = None if turn is None else timedelta(seconds=whole_seconds(turn, "--turn", low=0))
    apply_file = None
    if file is not None:
        from pactive_core.features.manifest.api import applier

        apply_file = applier(context, file)

    def decide(change: Change) -> Forecast:
        if apply_file:
            apply_file(change)
        runs = islice(context.store.history.runs(), _RUNS_LEARNED_FROM)
        past = (turn for _, steps in runs if (turn := turn_in(steps)))
        reach = context.reach(change.state)
        return simulate(change, length, period or None, turn_length, past, reach)

    return context.store.dry_run(decide)


def usage(context: Context, since: When) -> Spending:
    """Sum what the runs since then have used, of those that the caller may see."""
    context.require_unconfined("see what was spent")
    with context.store.read() as (state, now):
        start = parse_since(since, now, TIMEZONE.of(state))
        reach = context.reach(state)
        totals = context.store.history.totals(start)
        readable = {user: own for user, own in totals.items() if reach.reads(user[0])}
        names = context.store.history.task_names(state, [task_id for _, task_id in readable])
        return spending(reach.readable_part(state), start, readable, names)
