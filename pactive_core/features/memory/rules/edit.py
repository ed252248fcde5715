"""Changes an assistant's memory: its notes, its summaries and its focus."""

import re
from collections.abc import Iterable, Sequence
from itertools import count

from pactive_core.errors import InvalidValue, LimitExceeded, NotAllowed, NotFound, WrongState
from pactive_core.features.memory import events
from pactive_core.features.memory.events import (
    FOCUS,
    FOLDER,
    OWNER,
    MemoryNoted,
    SummarySet,
    memory_of,
)
from pactive_core.model.change import Change
from pactive_core.model.state import State
from pactive_core.model.text.limits import (
    NAME_CHARACTERS,
    checked_label,
    checked_number,
    checked_text,
    did_you_mean,
    tidy,
)

TEXT_BYTES = 8 * 1024
MOST_NOTES = 1000
"""The cap for the owner and all folders. Rooms and peers share as many again."""
MOST_SUMMARIES = 1000
MOST_TAGS = 16
_SLUG_WORDS = 6


def slug_of(text: str) -> str:
    """Return a slug that ignores case, spaces and punctuation, but keeps C, C++ and C# apart."""
    return "-".join(re.findall(r"(?:[^\s!-/:-@\[-`{-~]|(?<=[\w+])[+#])+", tidy(text).lower()))


def note(
    change: Change,
    assistant_id: str,
    scope: str,
    text: str,
    slug: str | None = None,
    tags: Iterable[str] | None = None,
    source: str | None = None,
    confidence: float | None = None,
    supersedes: Iterable[str] = (),
) -> MemoryNoted:
    """Save a note. With the slug of an existing note, correct that one."""
    _refuse_shared_room(change, scope)
    state, text = change.state, change.masked(checked_text(text, "note", TEXT_BYTES))
    notes = memory_of(state, assistant_id).scopes.get(scope, {})
    slug = _free_slug(notes, text) if slug is None else _checked_slug(change, slug)
    replaced = {note_named(state, assistant_id, scope, each).slug for each in supersedes} - {slug}
    old, confidence = notes.get(slug), _checked_confidence(confidence)
    kept_tags = (old.tags if old else ()) if tags is None else _checked_tags(change, tags)
    same = old and (old.text, old.tags) == (text, kept_tags) and not replaced
    if old and same and confidence in (None, old.confidence) and source in (None, old.source):
        return old
    if not (old or replaced):
        _require_capacity(state, assistant_id, scope)
    return change.record(
        MemoryNoted,
        assistant_id=assistant_id,
        slug=slug,
        text=text,
        scope=scope,
        tags=kept_tags,
        source=checked_label(source, "source") if source else None,
        confidence=confidence,
        rev=old.rev + 1 if old else 1,
        supersedes=tuple(sorted(replaced)),
    )


def nothing_to_save(
    change: Change, assistant_id: str, scope: str, why: str | None
) -> events.NothingToSave:
    text = checked_text(why, "reason", TEXT_BYTES) if why else ""
    return change.record(events.NothingToSave, assistant_id=assistant_id, scope=scope, text=text)


def forget(change: Change, assistant_id: str, scope: str, slug: str) -> MemoryNoted:
    found = note_named(change.state, assistant_id, scope, slug)
    change.record(events.MemoryForgotten, assistant_id=assistant_id, slug=found.slug, scope=scope)
    return found


def merge(
    change: Change, notes: Sequence[MemoryNoted], into: str | None, text: str | None
) -> MemoryNoted:
    """Replace several notes of one scope by one, which has the lowest of their confidences."""
    first = notes[0]
    there = memory_of(change.state, first.assistant_id).scopes[first.scope].get(slug_of(into or ""))
    notes = [there, *notes] if there else notes
    sure = [each.confidence for each in notes if each.confidence is not None]
    return note(
        change,
        first.assistant_id,
        first.scope,
        text or "\n".join({_normalized(each.text): each.text for each in notes}.values()),
        into or first.slug,
        [*dict.fromkeys(tag for each in notes for tag in each.tags)][:MOST_TAGS],
        confidence=min(sure, default=None),
        supersedes=[each.slug for each in notes],
    )


def duplicates(notes: Iterable[MemoryNoted]) -> list[list[MemoryNoted]]:
    """Return the groups of notes that say the same in one scope."""
    groups: dict[tuple[str, str], list[MemoryNoted]] = {}
    for each in notes:
        groups.setdefault((each.scope, _normalized(each.text)), []).append(each)
    return [group for group in groups.values() if group[1:]]


def note_named(state: State, assistant_id: str, scope: str, slug: str) -> MemoryNoted:
    notes = memory_of(state, assistant_id).scopes.get(scope, {})
    if found := notes.get(slug_of(slug)):
        return found
    raise NotFound(
        f"{state.name_of(assistant_id)} has no note {slug!r} in that scope",
        did_you_mean(slug, notes) or "`pactive memory ls --all` lists them.",
    )


def set_summary(
    change: Change,
    assistant_id: str,
    thread: str,
    text: str,
    title: str | None = None,
    covers: int | None = None,
    if_rev: int | None = None,
) -> SummarySet:
    """Replace a thread's summary, or the focus. With `if_rev`, refuse if it has changed since."""
    _refuse_shared_room(change, thread)
    state, what = change.state, FOCUS if thread.startswith(FOCUS) else "summary"
    summaries = memory_of(state, assistant_id).summaries
    old, text = summaries.get(thread), checked_text(text, what, TEXT_BYTES)
    rev = _next_rev(old, what, if_rev)
    if old is None and _is_capped(thread) and len(summaries) >= MOST_SUMMARIES:
        raise LimitExceeded(f"an assistant keeps summaries of at most {MOST_SUMMARIES} threads")
    return change.record(
        events.FocusSet if what == FOCUS else SummarySet,
        assistant_id=assistant_id,
        thread=thread,
        text=text,
        title=checked_label(title, "title") if title else old.title if old else None,
        rev=rev,
        covers=state.seq if covers is None else checked_number(covers, "--covers", 0, state.seq),
    )


def clear_focus(change: Change, assistant_id: str, thread: str, if_rev: int | None) -> None:
    """Empty a focus. Its revisions go on, so that a writer who read the old one is refused."""
    old = memory_of(change.state, assistant_id).summaries.get(thread)
    rev, seq = _next_rev(old, FOCUS, if_rev), change.state.seq
    if old and old.text:
        change.record(
            events.FocusSet, assistant_id=assistant_id, thread=thread, text="", rev=rev, covers=seq
        )


def _refuse_shared_room(change: Change, thread: str) -> None:
    """Keep what an owner's turn knows out of a group's memory, which strangers' turns read."""
    room = change.actor.room if change.actor else None
    if room and room.shared and thread == room.thread:
        raise NotAllowed(
            "others write in this room too, and their turns read its notes and its summary",
            "Keep this in the owner's memory, by naming no thread or scope.",
        )


def _next_rev(old: SummarySet | None, what: str, if_rev: int | None) -> int:
    rev = old.rev if old else 0
    if if_rev is not None and checked_number(if_rev, "--if-rev", 0, 10**9) != rev:
        raise WrongState(
            f"the {what} is at rev {rev}, not {if_rev}, so nothing was written",
            "Read it again, and write it with that change in it.",
        )
    return rev + 1


def _is_capped(thread: str) -> bool:
    """Return whether callers can make up any number of such threads: all with a free name."""
    return "/" in thread or thread.startswith("person:")


def refuse_secret_path(change: Change, scope_or_thread: str | None) -> None:
    """Refuse a path or a name that holds a secret, since a scope is neither masked nor erased."""
    kind = (scope_or_thread or "").partition(":")[0].strip().lower()
    if scope_or_thread and kind in ("folder", "peer", "person"):
        what = "folder's path" if kind == "folder" else "thread's name"
        change.mask.refuse_secret(scope_or_thread, what)


def _normalized(text: str) -> str:
    return tidy(text).casefold().rstrip(".。")


def _free_slug(notes: dict[str, MemoryNoted], text: str) -> str:
    """Make a slug from the text, and never that of a note that says something else."""
    words = slug_of(text[: 4 * NAME_CHARACTERS]).split("-")[:_SLUG_WORDS]
    stem = "".join(filter(str.isprintable, "-".join(words)))[: NAME_CHARACTERS - 8]
    stem = slug_of(stem) or "note"
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in slugs if slug not in notes or notes[slug].text == text)


def _checked_slug(change: Change, text: str, what: str = "slug") -> str:
    slug = slug_of(checked_text(text, what))
    change.mask.refuse_secret(text, what)
    if not 0 < len(slug) <= NAME_CHARACTERS or not slug.isprintable():
        raise InvalidValue(f"a {what} has 1 to {NAME_CHARACTERS} letters or digits: {text!r:.80}")
    return slug


def _checked_tags(change: Change, given: Iterable[str]) -> tuple[str, ...]:
    words = (word for each in given for word in tidy(checked_text(each, "tag")).split(","))
    tags = dict.fromkeys(_checked_slug(change, word, "tag") for word in words if word.strip())
    if len(tags) > MOST_TAGS:
        raise LimitExceeded(f"a note has at most {MOST_TAGS} tags")
    return tuple(tags)


def _checked_confidence(value: float | None) -> float | None:
    if value is not None and (type(value) not in (int, float) or not 0 <= value <= 1):
        raise InvalidValue(f"a confidence is a number from 0 to 1, not {value!r:.80}")
    return None if value is None else float(value)


def _require_capacity(state: State, assistant_id: str, scope: str) -> None:
    scopes = memory_of(state, assistant_id).scopes
    is_owners = scope.startswith((OWNER, FOLDER))
    kept = sum(len(n) for key, n in scopes.items() if key.startswith((OWNER, FOLDER)) == is_owners)
    if kept >= MOST_NOTES:
        whose = (
            "the owner's scope and its folders" if is_owners else "the scopes of peers and rooms"
        )
        raise LimitExceeded(
            f"an assistant keeps at most {MOST_NOTES} notes in {whose}",
            "Consolidate or forget some first.",
        )
