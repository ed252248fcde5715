"""`Pactive.plan`, `apply`, `export`, `forecast` and `usage`."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING

from pactive_core.errors import InvalidValue, LimitExceeded, WrongState
from pactive_core.features.costs.rules.usage import PastTurn, Spending, spending, turn_in
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.records import View
from pactive_core.model.time.durations import DAY, Duration, whole_seconds
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime.api.arguments import Path
from pactive_core.runtime.context import Context

if TYPE_CHECKING:
    from pactive_core.features.costs.rules.forecast import Forecast
    from pactive_core.features.manifest.rules.plan import FilePlan

LONGEST_FORECAST = 366 * DAY
_RUNS_LEARNED_FROM = 1000


class Export(View, frozen=True):
    """Today's set-up as a `pactive.toml`, and what such a file cannot hold."""

    text: str
    warnings: tuple[str, ...]


def plan(context: Context, file: Path) -> "FilePlan":
    permissions.require_person(context.actor, "see stored commands")
    return context.store.dry_run(_applier(context, file))


def apply(context: Context, file: Path, plan_id: str | None, confirm: bool) -> "FilePlan":
    permissions.require_person(context.actor, "apply a file", needs_confirm=True)
    carry_out = _applier(context, file)

    def decide(change: Change) -> "FilePlan":
        done = carry_out(change)
        if plan_id is not None and plan_id.strip().lower() != done.plan_id:
            raise InvalidValue(
                f"the plan is no longer {plan_id}: the file or the set-up has changed since",
                "Nothing was applied. Look at it again with `pactive plan`.",
            )
        if done.problems:
            raise InvalidValue(
                "; ".join(each.detail for each in done.problems), "Nothing was applied."
            )
        return done

    done = context.confirmed(decide, confirm, "apply a file")
    context.store.forget()
    if left := context.store.dry_run(carry_out).changes:
        what = " ".join(filter(None, (left[0].kind, left[0].assistant, left[0].name)))
        raise WrongState(f"it was applied, but {what} reads back otherwise", "Run: pactive plan")
    return done


def export(context: Context) -> Export:
    import tomli_w

    from pactive_core.features.manifest.rules.export import document_of
    from pactive_core.runtime.adapters import install

    permissions.require_person(context.actor, "see stored commands")
    with context.store.read() as (state, _):
        document, left_out = document_of(state, install.names())
    # A multi-line string would lose its carriage returns.
    return Export(
        tomli_w.dumps(document, multiline_strings="\\r" not in repr(document)), (*left_out,)
    )


def forecast(
    context: Context, file: Path | None, span: Duration, every: Duration, turn: Duration | None
) -> "Forecast":
    from pactive_core.features.costs.rules.forecast import forecast

    context.require_unconfined("see what is to come")
    length = timedelta(seconds=whole_seconds(span, "--for"))
    if length > LONGEST_FORECAST:
        raise LimitExceeded(f"a forecast covers at most {LONGEST_FORECAST.days} days")
    period = timedelta(seconds=whole_seconds(every, "--every", low=0))
    turn_length = None if turn is None else timedelta(seconds=whole_seconds(turn, "--turn", low=0))
    carry_out = None if file is None else _applier(context, file)

    def decide(change: Change) -> "Forecast":
        if carry_out:
            carry_out(change)
        past = _turns(context, None, _RUNS_LEARNED_FROM)
        reach = context.reach(change.state)
        return forecast(change, length, period or None, turn_length, past, reach)

    return context.store.dry_run(decide)


def usage(context: Context, since: When) -> Spending:
    context.require_unconfined("see what was spent")
    with context.store.read() as (state, now):
        start = parse_since(since, now, TIMEZONE.of(state))
        reach = context.reach(state)
        turns = (turn for turn in _turns(context, start, None) if reach.reads(turn.assistant_id))
        return spending(reach.readable_part(state), start, turns)


def _turns(context: Context, since: datetime | None, most: int | None) -> Iterator[PastTurn]:
    runs = islice(context.store.history.steps_by_run(since), most)
    return filter(None, map(turn_in, runs))


def _applier(context: Context, file: Path) -> "Callable[[Change], FilePlan]":
    from pactive_core.features.manifest.file import read
    from pactive_core.features.manifest.rules.plan import carry_out

    path, declaration, commands = read(context, file)
    return lambda change: carry_out(change, path, declaration, commands)
