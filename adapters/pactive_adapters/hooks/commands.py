"""Runs the person's `/pactive` commands, which take no model turn and count as no prompt."""

from pactive_adapters.hooks.variants import Variant
from pactive_core import Pactive
from pactive_core.adapter import UNKNOWN_RUN, HookSession

_READ_ONLY = ("status", "list", "tasks", "ls", "help")
_NOT_TYPED = (
    "[pactive] Nothing was done, since {host} does not show that a person typed this command."
    " Here it can only be status, list or help. For the rest, run `pactive` in a terminal."
)


def run(
    pactive: Pactive, variant: Variant, session: HookSession | None, text: str, *, typed: bool
) -> str:
    """Run `/pactive TEXT`, and return what to show.

    `typed` needs the host's own word that a person typed it. The text proves nothing, since a
    timer that the model has set submits the same.
    """
    name = (text.split() or ["status"])[0].lower()
    if not (typed and session):
        if name not in _READ_ONLY:
            return _NOT_TYPED.format(host=variant.name)
        pactive = pactive.as_agent(run_id=UNKNOWN_RUN)
    reply = pactive.slash_commands.run(text, session.id if session else None).text
    if session and not session.has_monitor and name in ("status", "remind", "snooze"):
        return f"{reply}\n{variant.lack_of_monitor}"
    return reply
