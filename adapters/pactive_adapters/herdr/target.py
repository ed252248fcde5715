"""Delivery into a pane by `agent prompt`, which refuses unless the agent owns the pane.

Nothing is typed by any other way, so no shell ever gets a prompt. The screen is never read.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from pactive_adapters.herdr.client import KINDS, Herdr, HerdrError, Pane
from pactive_adapters.herdr.pane_binding import PaneBinding, herdr_of
from pactive_adapters.json_lines import decoded
from pactive_core import (
    Arrived,
    Binding,
    Ended,
    Handover,
    MaybeSent,
    NotReady,
    NotSent,
    Receipt,
    Target,
)
from pactive_core.adapter import Refusal

LONGEST_PROMPT = 120 * 1024  # A prompt is one argument, which Linux limits to 128 KiB.

_ACTIVE = ("working", "blocked")
_UNTIL_ACTIVE = ("--wait", "--until", "working", "--until", "blocked", "--timeout", "15000")
# A pane can keep the focus with no one attached, so this is no reason to wait for ever.
_FOCUS_WAIT_SECONDS = 120

_TYPED_NOTHING: dict[str, Refusal] = {
    "not-started": "unreachable",
    "usage": "unreachable",
    "empty_agent_prompt": "unreachable",
    "server_not_running": "unreachable",
    "protocol_mismatch": "unreachable",
    "agent_not_found": "unreachable",
    "agent_target_ambiguous": "unreachable",
    "agent_blocked": "input-pending",
    "agent_not_ready": "busy",
}
"""The errors that prove that nothing was typed. After any other, the text may have been."""

_GONE = Ended("unknown", "pane-gone", "the agent exited, or herdr was restarted")


class _Before(msgspec.Struct, frozen=True, array_like=True):
    """The agent as it was when it got a run's prompt. Later rounds compare with this."""

    run_id: str
    terminal_id: str
    seq: int | None
    group: int | None
    """A terminal outlives its agent, and the next agent's start moves `seq` too."""
    arrived: bool = False
    """Whether herdr has shown the turn, which `seq` cannot tell after a live handoff."""

    @property
    def memo(self) -> str:
        return msgspec.json.encode(self).decode()

    def arrival_at(self, agent: Pane) -> Arrived:
        return Arrived(agent.pane_id, memo=replace(self, arrived=True).memo)


class HerdrTarget(Target):
    """Types a prompt into a pane, and follows the turn by the status that herdr shows."""

    custody = "poll"
    needs_command = True
    in_pane = True

    def ready(self, binding: Binding) -> NotReady | None:
        found = _free_agent(binding)
        if isinstance(found, NotReady):
            return found
        if found.focused:
            detail = "its pane has the focus, and herdr cannot see a draft"
            return NotReady(detail, "input-pending", _FOCUS_WAIT_SECONDS)
        return None

    def deliver(self, handover: Handover) -> Iterator[Receipt]:
        # An escape would end the paste, and what follows would act as keys.
        text = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", handover.prompt)
        if len(text.encode()) > LONGEST_PROMPT:
            yield Ended("failed", "too-long", f"a pane takes at most {LONGEST_PROMPT >> 10} KiB")
            return
        before = _free_agent(handover.binding)
        if isinstance(before, NotReady):
            yield NotSent(before.detail, "busy" if before.reason == "no-session" else before.reason)
            return
        herdr = herdr_of(handover.binding)
        try:
            group = herdr.foreground(before).group
        except HerdrError as error:
            yield NotSent(error.cause)
            return
        noted = _Before(handover.id, before.terminal_id, before.state_change_seq or 0, group)
        yield Receipt(memo=noted.memo)
        try:
            after = herdr.change("agent", "prompt", before.address, text, *_UNTIL_ACTIVE).agent
        except HerdrError as error:
            reason = _TYPED_NOTHING.get(error.kind)
            yield NotSent(error.cause, reason) if reason else MaybeSent(error.cause)
            return
        if after and after.terminal_id == before.terminal_id and after.agent_status in _ACTIVE:
            yield noted.arrival_at(after)
        else:
            yield MaybeSent("herdr took the text, and showed no turn")

    def poll(self, binding: Binding, run_id: str, memo: str | None) -> Iterator[Receipt]:
        bound = PaneBinding.of(binding)
        before = _from_memo(memo, run_id) or _Before(run_id, bound.terminal_id, None, None)
        with suppress(HerdrError):  # No receipts; the deadline still stands.
            yield from _receipts(herdr_of(binding), bound, before)


def _from_memo(memo: str | None, run_id: str) -> _Before | None:
    """Read the run's snapshot from the memo, unless a new binding has dropped or replaced that."""
    noted = decoded((memo or "").encode(), _Before)
    return noted if noted and noted.run_id == run_id else None


def _receipts(herdr: Herdr, bound: PaneBinding, before: _Before) -> list[Receipt]:
    agent = bound.locate(herdr)
    if not (agent and bound.holds(agent)):
        return [_GONE]
    if agent.terminal_id != before.terminal_id:
        return _after_handoff(herdr, bound, before, agent)
    moved = before.seq is not None and (agent.state_change_seq or 0) > before.seq
    if not ((moved or before.arrived) and (agent.is_free or agent.agent_status in _ACTIVE)):
        return []
    if before.group and herdr.foreground(agent).group not in (None, before.group):
        return [_GONE]
    if agent.is_free:
        return [Arrived(agent.pane_id), Ended("ended")]
    return [before.arrival_at(agent)]


def _after_handoff(herdr: Herdr, bound: PaneBinding, before: _Before, agent: Pane) -> list[Receipt]:
    """Follow the turn across a live handoff, which keeps the agent's process, as no restart does.

    The new server counts `seq` anew, and may show an agent as idle until it has read its screen.
    So this only notes how things stand, and the next poll judges.
    """
    now = herdr.foreground(agent)
    same_root = bound.root_process in (None, now.root_process)
    if not (same_root and before.group and now.group == before.group):
        return [_GONE]
    noted = replace(before, terminal_id=agent.terminal_id, seq=agent.state_change_seq or 0)
    if agent.agent_status in _ACTIVE:
        return [noted.arrival_at(agent)]
    return [Receipt(memo=noted.memo)] if agent.is_free else []


def _free_agent(binding: Binding) -> Pane | NotReady:
    """Return the agent, if it is ours and waits for a prompt."""
    bound, herdr = PaneBinding.of(binding), herdr_of(binding)
    try:
        agent = bound.locate(herdr)
        if agent and bound.was_resumed(agent, herdr):
            return NotReady("herdr resumed it with a person's rights; run: pactive fleet up")
    except HerdrError as error:
        return NotReady(error.cause)
    if agent is None or (bound.host in KINDS and not bound.holds(agent)):
        return NotReady(f"{bound.host} no longer runs in its pane; start it with: pactive fleet up")
    if binding.pane:  # Its session would have taken the run, if it had one.
        return NotReady(f"no session of {bound.host} is open in its pane", "no-session")
    if agent.agent_status == "blocked":
        return NotReady("a dialog in its pane waits for a person", "input-pending")
    if agent.launch_pending or not agent.is_free:
        return NotReady(f"herdr shows it as {agent.agent_status}", "busy")
    return agent
