"""`Pactive.slash_commands`: runs what a person types after `/pactive` in a live session."""

from msgspec.structs import replace

from pactive_core import audience
from pactive_core.errors import InvalidValue, NotFound, PactiveError, PersonRequired
from pactive_core.model.events.base import Actor
from pactive_core.model.text.limits import did_you_mean, harmless
from pactive_core.runtime.adapters.tools import ToolReply
from pactive_core.runtime.api.arguments import SessionRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.slash.overview import Overview, overview
from pactive_core.slash.table import SLASH_COMMANDS
from pactive_core.slash.wording import in_session_terms

_OTHER_NAMES = {"tasks": "list", "ls": "list", "": "status"}
_MEANT = dict.fromkeys(("delete", "remove", "rm", "stop", "done"), "cancel") | {"why": "status"}
_NOT_A_PERSON = (
    "Here commands have an agent's rights, as an agent or a fleet started this host, or nothing"
    " shows that a person typed this. Do it in a terminal of your own."
)


class SlashCommands(Api):
    """Runs a person's commands in a live session, and sums up its work, with no model turn."""

    def run(self, text: str, session: SessionRef | None = None) -> ToolReply:
        """Run `/pactive TEXT`, and return what to show, also for an error.

        It has the caller's rights, so call it only with what a person has typed.
        """
        word, _, rest = " ".join(text.strip().split(None, 1)).partition(" ")
        name = _OTHER_NAMES.get(word.lower(), word.lower())
        try:
            reply = ToolReply(self._reply(name, rest, id_of(session)))
        except PersonRequired as refusal:
            reply = ToolReply(f"[pactive] {refusal.cause}. {_NOT_A_PERSON}", is_error=True)
        except PactiveError as error:
            reply = ToolReply(f"[pactive] {in_session_terms(str(error))}", is_error=True)
        return replace(reply, text=harmless(reply.text))

    def overview(self, session: SessionRef) -> Overview:
        """Return the session's footer, and the notice for its start."""
        with self._store.read() as (state, now):
            found = state.sessions.get(id_of(session))
            if found and self._context.reach(state).reads(found.assistant_id):
                past = self._store.history if found.away_since else None  # Slow to import.
                return overview(state, found, now, past)
        return Overview(None, None)

    def _reply(self, name: str, rest: str, session_id: str | None) -> str:
        from pactive_core.slash.commands import Commands  # A footer needs none of its imports.

        names = [command.name for command in SLASH_COMMANDS]
        if name in ("help", "--help", "-h", "?"):
            return f"[pactive] {_usage()}"
        if name not in names:
            raise InvalidValue(
                f"there is no command {name!r:.40}",
                did_you_mean(_MEANT.get(name, name), names) or _usage(),
            )
        context = self._context.acting_as(self._caller_in(session_id)).showing_commands()
        commands = Commands(context, session_id)
        return f"[pactive] {getattr(commands, name)(rest)}"

    def _caller_in(self, session_id: str | None) -> Actor:
        """Return the caller, with its own rights, as one who works in that session."""
        with self._store.read() as (state, _):
            caller, session = self._context.actor_in(state), state.sessions.get(session_id or "")
            own = self._context.reach(state).own
        is_anothers = session and caller.kind == "agent" and session.assistant_id != own
        if session_id and (is_anothers or not session) and not audience.is_command_line:
            raise NotFound(f"there is no open session {session_id!r}")
        if session:
            return replace(caller, assistant=session.assistant_id, session_id=session.id)
        return replace(caller, assistant=caller.assistant or self._context.usual_assistant)


def _usage() -> str:
    forms = {f"/pactive {each.name} {each.arguments}": each.help for each in SLASH_COMMANDS}
    width = max(map(len, forms))
    lines = (f"  {form:{width}}  {help}" for form, help in forms.items())
    task = "TASK is a name, the start of an id, or words of its prompt."
    return "\n".join(("The commands are:", *lines, task))
