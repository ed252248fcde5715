"""Decides an ACP agent's requests for permission. None is ever granted for more than one call."""

import asyncio
import threading
from pathlib import Path

from pactive_adapters import approvals
from pactive_adapters.acp.calls import Call
from pactive_adapters.acp.protocol import Request

_HOW_TO_ALLOW = (
    "To allow all that it asks for, bind with `--access write` or `--option permissions=allow`"
)
_NO_SINGLE_GRANT = "The agent offered no way to allow it just once"
_NO_PERMISSION = "It was given no permission."


async def decide(request: Request, call: Call, *, can_allow: bool) -> tuple[str, str] | None:
    """Return None to allow the call, and otherwise its refusal with a note for the person."""
    if request.withhold_tools:
        return _NO_PERMISSION, ""
    if request.permissions == "refuse" and not _reads_attachments(request, call):
        return _NO_PERMISSION, _HOW_TO_ALLOW
    if not can_allow:
        return _NO_PERMISSION, _NO_SINGLE_GRANT
    if request.permissions == "allow" or _reads_attachments(request, call):
        return None
    tool, is_over = call.tool or "tool", threading.Event()
    try:
        refusal = await asyncio.to_thread(
            approvals.ask, tool, call.all_input(), lambda: not is_over.is_set()
        )
    finally:
        is_over.set()  # If the agent has gone, so has its request.
    if refusal is None:
        return None
    is_denied = refusal == approvals.DENIED
    return refusal, approvals.denied_note(tool) if is_denied else approvals.UNANSWERED


def _reads_attachments(request: Request, call: Call) -> bool:
    folders = [Path(folder).resolve() for folder in request.attachments]
    paths = [Path(path).resolve() for path in call.paths]
    is_within = all(any(map(path.is_relative_to, folders)) for path in paths)
    return call.kind == "read" and bool(paths) and is_within
