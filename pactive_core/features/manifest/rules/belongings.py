"""What keeps an assistant in place when it leaves its manifest."""

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.memory.events import memories_of, memory_of
from pactive_core.features.notices.events import notices_of
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.state import State


def belongings(state: State, assistant: Assistant) -> list[str]:
    """Name each kind of thing that removing the assistant would drop, cancel or cut off."""
    own, memory = assistant.id, memory_of(state, assistant.id)
    has = {
        "tasks or a target from elsewhere": state.tasks_of(own) or assistant.target,
        "config keys from elsewhere": assistant.config,
        "memory": any(memory.scopes.values()) or memory.summaries,
        "entries in another assistant's memory": any(
            kept and thread.startswith(f"peer:{own}")
            for theirs in memories_of(state).values()
            for thread, kept in (*theirs.scopes.items(), *theirs.summaries.items())
        ),
        "waiting notes": state.notes.get(own),
        "waiting messages or events": any(run.phase == "waiting" for run in state.runs_of(own)),
        "messages that await an answer": any(
            run.trigger.sender and run.trigger.sender.assistant_id == own
            for run in state.runs.values()
        ),
        "a source": any(source.spec.assistant_id == own for source in sources_of(state).values()),
        "a notify command": own in notices_of(state).commands,
        "a notify room": own in notices_of(state).rooms,
        "an open session": any(each.assistant_id == own for each in state.sessions.values()),
    }
    return [what for what, found in has.items() if found]
