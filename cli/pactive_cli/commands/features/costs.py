"""The `forecast` and `usage` commands."""

from collections import Counter
from datetime import timedelta

import click

from pactive_cli import output
from pactive_cli.formatting import money
from pactive_cli.library import library
from pactive_core.features.costs.rules.forecast import Expected, Forecast
from pactive_core.features.costs.rules.usage import Spent
from pactive_core.model.time.zones import zone_named

_DAYS_DRAWN = 31


@click.command()
@click.argument("file", required=False)
@click.option("--for", "span", default="7d", metavar="D", help="How far ahead (default: 7d).")
@click.option("--every", default="1m", metavar="D", help="Tick interval (1m); 0s for the daemon.")
@click.option("--turn", metavar="D", help="How long a turn takes (default: as past ones did).")
def forecast(file: str | None, span: str, every: str, turn: str | None) -> None:
    """Predict the coming runs and their cost, within your limits.

    With a FILE, predict as if it had been applied. This writes nothing, and assumes that every
    agent is ready, every check finds work and every turn goes well.
    """
    pactive = library()
    found = pactive.forecast(file, for_=span, every=every, turn=turn)
    if output.printed_json(found):
        return
    rows = []
    for assistant in found.assistants:
        rows.append(_expected(assistant.assistant, "(all)", assistant))
        for task in assistant.tasks:
            name = task.name or task.task_id or "(other)"
            bound = "<=" * (task.checked or bool(task.depends_on and task.runs))
            rows.append(_expected(assistant.assistant, name, task, bound))
    header = ("ASSISTANT", "TASK", "RUNS", "TOKENS", "COST", "DELAYED", "MERGED", "HELD BY")
    output.table(list(zip(*rows, strict=True)), header, "Nothing is scheduled.", spare="COST")
    if output.terminal_width() and found.runs:
        output.answer(f"\n{_calendar(found, pactive.timezone())}")
    output.warn(
        f"{each.assistant} has no target; its runs are counted as if something took them"
        for each in found.assistants
        if not each.has_target and any(task.runs and not task.script for task in each.tasks)
    )
    output.warn(
        f"the runs of {task.name or task.task_id} ({each.assistant}) cannot be known:"
        f" {task.depends_on}"
        for each in found.assistants
        for task in each.tasks
        if task.depends_on
    )


@click.command()
@click.option("--since", default="30d", metavar="WHEN", help="A duration or a time (default: 30d).")
def usage(since: str) -> None:
    """Show the tokens and cost of past runs, as hosts reported them."""
    found = library().usage(since)
    if output.printed_json(found):
        return
    rows = []
    for assistant in found.assistants:
        rows.append(_spent(assistant.assistant, "(all)", assistant))
        for task in assistant.tasks:
            rows.append(_spent(assistant.assistant, task.name or task.task_id or "(other)", task))
    header = ("ASSISTANT", "TASK", "RUNS", "TOKENS", "COST", "UNREPORTED")
    output.table(list(zip(*rows, strict=True)), header, "Nothing was sent in that time.")
    if found.cost_estimated:
        output.warn(["a cost marked ~ is in part estimated from list prices: its host gave none"])
    output.warn(f"the target of {name} reports no usage" for name in found.targets_without_usage)


def _expected(assistant: str, task: str, of: Expected, bound: str = "") -> tuple[str, ...]:
    tokens = "-" if of.expected_tokens is None else f"{of.expected_tokens:,}"
    held = [f"{reason} {runs}" for reason, runs in Counter(of.delayed_by).most_common()]
    held += [f"stale {of.stale}"] if of.stale else []
    numbers = f"{bound}{of.runs}", tokens, money(of.expected_cost), str(of.delayed), str(of.merged)
    return assistant, task, *numbers, ", ".join(held)


def _spent(assistant: str, task: str, of: Spent) -> tuple[str, ...]:
    cost = "~" * of.cost_estimated + money(of.cost)
    return assistant, task, str(of.runs), f"{of.total_tokens:,}", cost, str(of.unreported_runs)


def _calendar(found: Forecast, zone_name: str) -> str:
    """Draw the number of runs by day and hour."""
    zone = zone_named(zone_name)
    times = (at.astimezone(zone) for a in found.assistants for task in a.tasks for at in task.at)
    runs = Counter((at.date(), at.hour) for at in times)
    first, last = found.start.astimezone(zone).date(), found.end.astimezone(zone).date()
    lines = [" " * 7 + "".join(f"{hour:3}" for hour in range(24))]
    for day in (
        first + timedelta(days) for days in range(min((last - first).days + 1, _DAYS_DRAWN))
    ):
        cells = (runs[day, hour] for hour in range(24))
        lines.append(f"{day:%a %d} " + "".join(f"{'++' if n > 99 else n or '·':>3}" for n in cells))
    return "\n".join([*lines, f"Runs in each hour, from {first}, in {zone_name}."])
