"""Shows what a run did: in sum, and entry by entry."""

from collections.abc import Iterator

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_core.features.conversations.api.report import RunReport
from pactive_core.model.events.usage import Usage
from pactive_core.model.explain.story import story
from pactive_core.model.explain.views import RunView
from pactive_core.model.text.limits import counted, first_few, visible
from pactive_core.model.time.durations import spoken
from pactive_core.runtime.transcripts.files import KEPT_DAYS, TranscriptEntry

_LABELS = {"text": "says", "call": "calls"}
_MOST_FILES = 20


def show_run(run: RunView, *summary: tuple[str, object], title: str = "run") -> None:
    """Print a run with its story and its answer. `summary` has more fields, after its result."""
    steps = [(f"{dates().beside(at, run.due_at)}  ", text) for at, text in story(run.steps)]
    artifacts = (
        f"{a.sha256[: formatting.HASH_CHARACTERS]}  {a.name} ({a.kind}, {a.mime}, {a.size} bytes)"
        for a in run.artifacts
    )
    output.fields(
        (title, run.id),
        ("assistant", run.assistant),
        ("task", run.task_id and formatting.named(run.task_id, run.task_name)),
        ("room", run.room_name),
        ("machine", run.other_machine),
        ("retry of", run.retry_of),
        ("reply to", run.reply_to),
        ("due", dates().show(run.due_at)),
        ("missed", run.missed or None),
        ("tick before", run.previous_tick_at and dates().show(run.previous_tick_at)),
        ("result", formatting.run_result(run)),
        ("detail", output.prose(run.detail)),
        *summary,
        ("usage", run.usage and _spent(run.usage)),
        ("workspace", run.workspace and output.prose(run.workspace.summary)),
        ("steps", output.Prose(*steps) if steps else None),
        ("artifacts", "\n".join(artifacts)),
        ("answer", run.answer),
    )


def _spent(usage: Usage) -> str:
    cost = "" if usage.cost is None else f", ${formatting.money(usage.cost)}"
    return f"{usage.total_tokens:,} tokens{cost}{' (estimated)' * usage.cost_estimated}"


def show_report(run: RunReport) -> None:
    show_run(run, *_summary(run))
    if run.transcript:
        output.answer("")
        for entry in run.transcript:
            show_entry(entry)
    elif run.transcript is not None and run.other_machine:
        output.tell(f"Any transcript of {run.id} is on the machine {run.other_machine}.")
    elif run.transcript is not None:
        output.tell(f"{run.id} has no transcript. Headless turns keep one, for {KEPT_DAYS} days.")


def _summary(run: RunReport) -> Iterator[tuple[str, object]]:
    if (seconds := run.duration_seconds) is not None:
        so_far = " so far" if run.state != "closed" else ""
        yield "time", (f"{seconds:.1f} s" if seconds < 60 else spoken(seconds)) + so_far
    yield "model", ", ".join(run.models)
    if run.tools:
        calls = ("over " if run.partial else "") + counted(sum(run.tools.values()), "call")
        each = ", ".join(f"{tool} {count}" for tool, count in run.tools.items())
        failed = f", {run.failed_calls} failed" if run.failed_calls else ""
        yield "tools", f"{calls} ({each}){failed}"
    yield "files", first_few(run.files, _MOST_FILES)


def show_entry(entry: TranscriptEntry) -> None:
    """Print an entry. Its further lines are indented, so that none can pass for another entry."""
    label = "failed" if entry.failed else _LABELS.get(entry.kind, entry.kind)
    tool = f"{visible(entry.tool)}: " if entry.tool and entry.kind != "result" else ""
    cut = f"… ({entry.omitted:,} more characters)" if entry.omitted else ""
    text = entry.text.replace("\r\n", "\n").rstrip()
    if text or entry.kind != "text":
        output.fields(
            (f"{dates().beside(entry.at, entry.at)}  {label:<6}", f"{tool}{text}{cut}" or "-")
        )


def tell_progress(run: RunView) -> None:
    """Say on stderr where a run that is being watched has got to."""
    result = formatting.run_result(run)
    if run.state == "closed":
        output.tell(f"{run.id} closed as {result}" + (f": {run.detail}" if run.detail else ""))
        if run.workspace and run.workspace.summary:
            output.tell(run.workspace.summary)
    else:
        waits_until = run.retry_at if run.state == "waiting" else None
        until = f", until {dates().show(waits_until)}" if waits_until else ""
        where = f" on {run.other_machine}, which has any transcript" if run.other_machine else ""
        name = formatting.named(run.id, run.task_name)
        output.tell(f"{name} of {run.assistant} is {result}{until}{where}")
