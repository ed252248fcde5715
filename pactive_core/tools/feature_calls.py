"""The tools of the optional features: messages, memory and artifacts."""

from typing import Any

from pactive_core.errors import InvalidValue
from pactive_core.features.memory.api.notes import Memory, MemoryNote
from pactive_core.features.memory.api.summaries import Focus, Summaries, Summary
from pactive_core.features.messages import api as messages
from pactive_core.model.access import permissions
from pactive_core.model.text.quoting import as_word, quoted
from pactive_core.runtime.context import Context
from pactive_core.tools.wording import for_its_user, listed, warnings_of

_GIST_CHARACTERS = 200
_ARGUMENTS = {
    "note": ({"text"}, {"slug", "tags", "confidence", "scope", "source"}),
    "nothing": (set(), {"text", "scope"}),
    "ls": (set(), {"tags", "scope"}),
    "show": ({"slug"}, {"scope"}),
    "forget": ({"slug"}, {"scope"}),
    "consolidate": (set(), {"slugs", "slug", "text", "scope"}),
}
"""The required and the optional arguments of each action of `pactive_memory`."""


class FeatureTools:
    """One method for each tool, which returns the reply's text."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def send(
        self, to: str, text: str, check_every: str | None = None, thread: str | None = None
    ) -> str:
        sent = messages.send(self._context, to, text, None, check_every, thread)
        way = (
            "in a turn of its own" if sent.wakes else "as a note with pactive's next prompt to you"
        )
        lines = [
            f"Sent as {sent.id} to {sent.assistant}. Do not wait for it: if it answers, that"
            f" comes {way}. pactive_why shows it too."
        ]
        if sent.follow_up_id:
            lines.append(f"The follow-up {sent.follow_up_id} prompts you until the answer comes.")
        return "\n".join([*lines, *warnings_of(self._context, sent.warnings)])

    def peers(self) -> str:
        with self._context.store.read() as (state, _):
            actor = self._context.actor_in(state)
            permissions.require_allowed(state, actor, "send")
            own, reach = self._context.assistant_id(state, None), self._context.reach(state)
            lines = [
                f"assistant {as_word(each.name)}"
                + (" (you)" if each.id == own else "")
                + (f": {each.title[:_GIST_CHARACTERS]!r}" if each.title else "")
                for each in state.assistants.values()
                if reach.knows(each.id)
            ]
            lines += (
                f"session {as_word(each.id)} of {as_word(state.name_of(each.assistant_id))}"
                + (self._in(each.folder) if reach.reads(each.assistant_id) else "")
                + (" (this one)" if each.id == actor.session_id else "")
                for each in (() if permissions.confined_to(actor) else state.sessions.values())
                if reach.knows(each.assistant_id)
            )
        return listed(lines) or "There are no assistants yet."

    def _in(self, folder: str) -> str:
        return f", in {quoted(for_its_user(self._context, folder))}"

    def memory(self, action: str, **given: Any) -> str:
        if action not in _ARGUMENTS:
            raise InvalidValue(f"{action!r} is no action", f"There are: {', '.join(_ARGUMENTS)}.")
        needed, optional = _ARGUMENTS[action]
        if not needed <= given.keys() <= needed | optional:
            takes = ", ".join([*(f"{key} (needed)" for key in needed), *sorted(optional)])
            raise InvalidValue(f"{action} takes these arguments: {takes}")
        memory, scope = Memory(self._context), given.get("scope")
        if action == "note":
            return f"Kept {_heading(memory.note(**given))}."
        if action == "nothing":
            memory.nothing_to_save(given.get("text"), scope=scope)
            return "Recorded that there was nothing to save."
        if action == "ls":
            notes = memory.list(tag=given.get("tags"), scope=scope)
            lines = [f"{_heading(each)}: {each.text[:_GIST_CHARACTERS]!r}" for each in notes]
            return listed(lines) or "There are no notes."
        if action == "show":
            note = memory.show(**given)
            return f"{_heading(note)}:\n{note.text}"
        if action == "forget":
            return f"Forgot {memory.forget(**given).slug}."
        slugs = [slug for slug in given.get("slugs", "").split(",") if slug.strip()]
        notes = memory.consolidate(
            slugs, into=given.get("slug"), text=given.get("text"), scope=scope
        )
        lines = [
            f"{each.slug} supersedes {', '.join(each.supersedes) or 'itself'}." for each in notes
        ]
        return listed(lines) or "No two notes say the same."

    def summary(self, text: str | None = None, thread: str | None = None, **more: Any) -> str:
        summaries = Summaries(self._context)
        if text is None:
            return _read(summaries.show(thread=thread))
        return _written(summaries.set(text, thread=thread, **more))

    def thread(self, thread: str | None = None, **part: Any) -> str:
        from pactive_core.tools import thread_replies

        if thread is not None:
            return thread_replies.history(self._context, thread, **part)
        if "after" in part:
            raise InvalidValue("after needs a thread")
        return thread_replies.listing(self._context, **part)

    def focus(self, text: str | None = None, unset: bool = False, **more: Any) -> str:
        focus = Focus(self._context)
        if unset and text:
            raise InvalidValue("give either text or unset")
        if unset:
            return f"Cleared {focus.unset(**more).thread}."
        if text is None:
            return _read(focus.show(room=more.get("room")))
        return _written(focus.set(text, **more))

    def register_artifact(self, path: str, **more: Any) -> str:
        from pactive_core.features.artifacts.api import Artifacts

        kept = Artifacts(self._context).add(path, **more)
        return (
            f"Kept {kept.name} ({kept.kind}, {kept.mime}, {kept.size} bytes) as {kept.sha256[:12]}."
            " It is listed with your final answer."
        )


def _heading(note: MemoryNote) -> str:
    facts = [note.scope, f"rev {note.rev}", *note.tags]
    facts += [f"confidence {note.confidence:g}"] if note.confidence is not None else []
    facts += [f"superseded by {note.superseded_by}"] if note.superseded_by else []
    return f"{note.slug} ({', '.join(facts)})"


def _read(summary: Summary) -> str:
    title = f", {summary.title!r}" if summary.title else ""
    return f"{summary.thread}, rev {summary.rev}{title}:\n{summary.text or '(none yet)'}"


def _written(summary: Summary) -> str:
    return f"{summary.thread} is now at rev {summary.rev}."
