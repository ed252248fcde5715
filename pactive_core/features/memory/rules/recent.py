"""Chooses a thread's last exchanges for a prompt, within `policy.historyCharacters`.

This runs between a message and its turn, so how much it reads depends only on that size.
"""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice

from pactive_core.features.memory.rules import threads
from pactive_core.features.memory.rules.entries import FRAME, Entry, is_cut, lines_quoted_in, quote
from pactive_core.features.memory.rules.exchanges import (
    Exchange,
    Thread,
    last_line,
    last_step,
    projects_in,
)
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.runs import Answered, Delivered, Run, RunEvent
from pactive_core.model.explain.steps import claim_in
from pactive_core.model.past import Past, PastRun
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted
from pactive_core.model.text.quoting import as_word
from pactive_core.model.time.zones import Dates

_RUNS_READ, _CHARACTERS_FOR_A_RUN = 20, 400
"""So many runs are read, or for a large size, one for each so many characters."""
_MOST_WITHHELD = 1000
_SHORTEST_CUT = 200
_ENTRY_OVERHEAD = 20
_MOST_REPLIED_TO, _REPLIED_TO_CHARACTERS = 3, 4000

_HEADING = f'[pactive] The lines marked "|" are what was last said {{where}}, {FRAME}.'
_REPLIED_TO = f'[pactive] The lines marked "|" are the posts to which the message replies, {FRAME}.'
_HOW = f"pactive_thread (thread: {threads.THIS}), or `pactive thread history {threads.THIS}`"
_MORE = f"[pactive] There is more: {_HOW}."
_WITHHELD = (
    "[pactive] Left out, since they are not from the owner: {count} in this room lately, and your"
    f" answers to them. To read them if the owner asks: {_HOW}."
)
_OTHERS_READ = "[pactive] Others than the owner are in this room, and will read your answer."


def prompt_parts(change: Change, run: Run) -> Iterator[str]:
    """Yield what a run is told of its thread, if that is a room's or one of messages."""
    state, room, sender = change.state, run.trigger.room, run.trigger.sender
    key = threads.thread_of(run.trigger)
    if key is None or bool(room) == bool(sender):  # With both, it is not said in that room.
        return
    if sender and sender.thread:
        yield f"[pactive] This message is in the thread {as_word(threads.shown(state, key))}."
    size = config.HISTORY_SIZE.of(state, state.assistants[run.assistant_id])
    if change.past and (size or any(each.reply_to for each in run.heard)):
        yield from _said_before(
            change, run, Thread(state, change.past(), run.assistant_id, key), size
        )
    if room and room.shared and run.is_for_posting:
        yield _OTHERS_READ


def _said_before(change: Change, run: Run, thread: Thread, size: int) -> Iterator[str]:
    """Yield the thread's last exchanges, and each older post to which a message replies."""
    entries, withheld, has_more = _gather(change, run, thread, size) if size else ([], 0, False)
    where = "in this room" if run.trigger.room else "in this thread"
    yield (last := _quoted(change, run, entries, has_more, size, _HEADING.format(where=where)))
    if withheld:
        yield _WITHHELD.format(count=counted(withheld, "message"))
    shown = lines_quoted_in(last, only_cut=False)
    older = [each for each in _replied_to(run, thread) if each.seq not in shown]
    yield _quoted(change, run, older, False, _REPLIED_TO_CHARACTERS, _REPLIED_TO)


def _replied_to(run: Run, thread: Thread) -> Iterator[Entry]:
    """Yield the posts to which the run's messages reply, unless it goes on where they were made."""
    keys = dict.fromkeys(each.reply_to for each in run.heard if each.reply_to)
    is_owners = outside(run.trigger.room) is None
    for key in () if run.trigger.continues else [*keys][-_MOST_REPLIED_TO:]:
        yield from (e for e in thread.posted(key) if e.is_public or (is_owners and e.is_trusted))


def _gather(change: Change, run: Run, thread: Thread, size: int) -> tuple[list[Entry], int, bool]:
    """Return the entries for a run, how many messages are withheld, and whether there are more."""
    entries, withheld, runs = list[Entry](), 0, 0
    is_confined = outside(run.trigger.room) is not None
    joined: dict[str | None, str | None] = {}  # By a run's id: the run whose turn it joined.
    most = max(_RUNS_READ, size // _CHARACTERS_FOR_A_RUN)
    for exchange in thread.exchanges(_last_runs(change, run, thread, most), most, run.trigger):
        if exchange.run and _is_in_conversation(change.state, run, exchange.run):
            turn = exchange.run[0].run_id
            return [each for each in entries if joined.get(each.run_id) != turn], withheld, False
        if claim := exchange.run and claim_in(exchange.run[1]):
            joined[claim.run_id] = claim.into_run_id
        if size <= 0 or withheld >= _MOST_WITHHELD:
            return entries, withheld, True
        runs += bool(exchange.run)
        for entry in reversed(_not_in_prompt(run, exchange)):
            if entry.is_public if is_confined else entry.is_trusted:
                entries.append(entry)
                size -= min(len(entry.text), _share(size)) + _ENTRY_OVERHEAD
            elif not is_confined:
                withheld += entry.kind != "answer"
    return entries, withheld, runs >= most


def _last_runs(change: Change, run: Run, thread: Thread, most: int) -> Iterator[PastRun]:
    """Yield the thread's last runs, newest first, but none that waits."""
    others = _not_closed_on_disk(change, run, thread.group, thread.past)
    return merge(others, _last_closed(run, thread, most), key=last_line, reverse=True)


def _last_closed(run: Run, thread: Thread, most: int) -> Iterator[PastRun]:
    """Yield the last closed runs. An owner also gets those of theirs that strangers pushed out."""
    room, seen, owners = run.trigger.room, set[str](), 0
    for each in islice(thread.closed_runs(), most):
        seen.add(each[0].run_id)
        owners += not outside(each[0].room)
        yield each
    if room and room.owner and owners < len(seen) == most:
        own = islice(thread.past.ended_runs(room.owners_group), most)
        yield from (each for each in own if each[0].run_id not in seen)


def _not_closed_on_disk(change: Change, run: Run, group: str, past: Past) -> list[PastRun]:
    """Return the group's other runs in flight, and those whose turn this very change has closed."""
    steps = [each for each in change.events if isinstance(each, Outcome | Answered)]
    ids = {each.id for each in change.state.runs_in_flight() if group in each.trigger.groups}
    ids = (ids | {step.run_id for step in steps if _ends_a_turn(step)}) - {run.id}
    found = filter(None, past.each_run([*ids]) if ids else ())
    whole: Iterable[PastRun] = (
        (trigger, [*earlier, *(step for step in steps if step.run_id == trigger.run_id)])
        for trigger, earlier in found
        if group in trigger.groups
    )
    return sorted(whole, key=last_line, reverse=True)


def _ends_a_turn(step: RunEvent) -> bool:
    return isinstance(step, Outcome) and step.status not in ("cancelled", "stale", "noop")


def _is_in_conversation(state: State, run: Run, earlier: PastRun) -> bool:
    """Return whether the run goes on where that turn was, whose prompt had all that is older."""
    trigger, steps = earlier
    arrival, claim = last_step(Delivered, steps), claim_in(steps)
    if not (arrival and claim and run.claim and last_step(Answered, steps)):
        return False
    is_alike = outside(trigger.room) == outside(run.trigger.room)
    if not (is_alike and trigger.assistant_id == run.assistant_id):
        return False
    if session := state.sessions.get(run.claim.session_id or ""):
        return claim.session_id == session.id and claim.seq > session.context_since
    going_on = run.conversation or (state.memo_for(run) or "").partition("\n")[0]
    return bool(going_on) and going_on == (arrival.conversation_id or "").partition("\n")[0]


def _not_in_prompt(run: Run, exchange: Exchange) -> list[Entry]:
    """Return the entries that the run does not get as notes. Other projects' messages have none."""
    if exchange.run and projects_in(exchange.run[0]) != projects_in(run.trigger):
        return []
    if any(note.seq == exchange.seq for note in run.notes):
        return []
    answers = {note.answer_of for note in run.notes if note.answer_of}
    return [e for e in exchange.entries if e.kind != "answer" or e.run_id not in answers]


def _share(left: int) -> int:
    """Return how much one text may take: half of what is left, so that it displaces only some."""
    return max(left // 2, _SHORTEST_CUT)


def _quoted(
    change: Change, run: Run, entries: list[Entry], has_more: bool, size: int, heading: str
) -> str:
    """Quote the newest entries that fit, with all framing, in `size` characters."""
    assistant = change.state.assistants[run.assistant_id]
    dates = Dates(change.now, config.TIMEZONE.of(change.state, assistant))
    kept, left = list[str](), size - len(f"{heading}\n{_MORE}")
    for entry in sorted(entries, key=lambda each: -each.seq):
        text = quote(entry.view(), assistant.name, dates, _share(left), is_start=bool(entry.file))
        if (left := left - len(text) - 1) < 0:
            break
        kept.append(text)
    has_more = has_more or len(kept) < len(entries) or any(map(is_cut, kept))
    return "\n".join([heading, *reversed(kept), *[_MORE] * has_more]) if kept else ""
