"""`Pactive.approvals`: a turn asks to use a tool, and a person answers."""

import builtins
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from typing import Any, Literal

from pactive_core.errors import LedgerUnreachable, NotAllowed, NotFound, WrongState
from pactive_core.features.approvals.events import (
    ApprovalAsked,
    ApprovalEnded,
    ApprovalEvent,
    Request,
    Verdict,
    requests_of,
)
from pactive_core.features.approvals.rules import requests, wording
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.lookup import readable_filter
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import tidy
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.waiting import Waiter

_LOOK_SECONDS = 1.0
"""How often a request that waits looks for what the ledger does not show, such as a death."""


class ApprovalView(View, frozen=True, kw_only=True):
    """A turn's request to use a tool."""

    id: str
    state: Literal["waiting"] | Verdict
    run_id: str
    assistant_id: str
    assistant: str
    tool: str
    input: tuple[str, ...]
    """The tool's whole input, in lines that are safe to show."""
    room: Room | None
    """Where it was posted."""
    at: datetime
    until: datetime
    """When silence refuses it."""


class Approvals(Api):
    """Lists and answers the requests of turns that have `--access ask`."""

    def list(self, *, assistant: AssistantRef | None = None) -> builtins.list[ApprovalView]:
        """Return the requests that wait for an answer, oldest first."""
        permissions.require_person(self._context.actor, "see requests for approval")
        with self._store.read() as (state, now):
            owner, found = self._owner(state, assistant), waiting(self._store, state, now)
            return [each for each in found if owner in (None, each.assistant_id)]

    def get(self, id: str, *, assistant: AssistantRef | None = None) -> ApprovalView:
        """Return a request, also one that has ended."""
        permissions.require_person(self._context.actor, "see requests for approval")
        with self._store.read() as (state, now):
            return self._own_view(state, now, id, assistant)

    def approve(
        self, id: str, *, assistant: AssistantRef | None = None, confirm: bool = False
    ) -> ApprovalView:
        """Let the tool run, this once. Raises `WrongState` if the request has ended."""
        decide = self._answer(id, assistant, "approved")
        return self._context.confirmed(decide, confirm, "approve a request")

    def deny(self, id: str, *, assistant: AssistantRef | None = None) -> ApprovalView:
        """Refuse the tool. Its turn goes on, and does not fail for that."""
        permissions.require_person(self._context.actor, "deny a request")
        return self._context.change(self._answer(id, assistant, "denied"))

    def ask(
        self, tool: str, input: Any, *, is_wanted: Callable[[], bool] = lambda: True
    ) -> ApprovalView:
        """Ask for the caller's own turn, and return once the request has ended.

        An adapter calls this as the run's agent. It is withdrawn once `is_wanted` returns False.
        """
        if (run_id := self._context.actor.run_id) is None:
            raise NotAllowed("only a turn that pactive is running can ask for an approval")
        with ExitStack() as held:

            def decide(change: Change) -> str:
                asked = requests.ask(change, run_id, tool, input, self._is_taken)
                held.callback(self._store.liveness.hold(("request", asked.request_id)).release)
                return asked.request_id

            return self._wait(self._context.change(decide), is_wanted)

    def _wait(self, id: str, is_wanted: Callable[[], bool]) -> ApprovalView:
        def end(change: Change) -> ApprovalView:
            if request := requests_of(change.state).get(id):
                verdict = _verdict(self._store, change.state, request, change.now)
                requests.end(change, request.asked, verdict or "withdrawn")
                return _view(change.state, request, verdict or "withdrawn")
            return self._view(change.state, change.now, id)

        with closing(Waiter(self._store)) as watch:
            while is_wanted():
                watch.mark()
                # A lost database withdraws nothing. The turn's timeout bounds the wait.
                with suppress(LedgerUnreachable), self._store.read() as (state, now):
                    request = requests_of(state).get(id)
                    if request is None or _verdict(self._store, state, request, now):
                        break
                watch.wait(_LOOK_SECONDS)
        return self._store.change(end)

    def _answer(
        self, id: str, assistant: AssistantRef | None, verdict: Verdict
    ) -> Callable[[Change], ApprovalView]:
        def decide(change: Change) -> ApprovalView:
            found = self._own_view(change.state, change.now, id, assistant)
            if found.state != "waiting":
                raise WrongState(f"request {found.id} {requests.ENDINGS[found.state]}")
            request = requests_of(change.state)[found.id]
            requests.end(change, request.asked, verdict)
            return _view(change.state, request, verdict)

        return decide

    def _is_taken(self, id: str) -> bool:
        """Return whether a request ever had this id, so that a late answer reaches no other."""
        return bool(self._store.history.keys_in_use([ApprovalEvent.key(id)]))

    def _owner(self, state: State, assistant: AssistantRef | None) -> str | None:
        return readable_filter(state, id_of(assistant), self._context.reach(state))

    def _own_view(
        self, state: State, now: datetime, id: str, assistant: AssistantRef | None
    ) -> ApprovalView:
        """Return a request. With `assistant`, another's is as if there were none."""
        owner, found = self._owner(state, assistant), self._view(state, now, tidy(id))
        if owner not in (None, found.assistant_id):
            raise _not_found(found.id)
        return found

    def _view(self, state: State, now: datetime, id: str) -> ApprovalView:
        if request := requests_of(state).get(id):
            return _view(state, request, _verdict(self._store, state, request, now))
        match [*self._store.history.find(ApprovalEvent, ApprovalEvent.key(id))]:
            case [ApprovalEnded() as ended, *_, ApprovalAsked() as asked]:
                return _view(state, Request(asked, asked.until), ended.verdict)
        raise _not_found(id)


def _not_found(id: str) -> NotFound:
    return NotFound(f"there is no request {id!r}", "`pactive approve` lists those that wait.")


def waiting(store: Store, state: State, now: datetime) -> Iterator[ApprovalView]:
    """Yield the requests that a person can still answer."""
    for request in requests_of(state).values():
        if not _verdict(store, state, request, now):
            yield _view(state, request, None)


def _verdict(store: Store, state: State, request: Request, now: datetime) -> Verdict | None:
    """Return how the request has ended, also by the death of its own process or its turn's."""
    if verdict := requests.verdict_by_now(state, request, now):
        return verdict
    if not state.machines.is_ours(request.asked):
        return None  # Only its own machine sees its processes.
    claim, is_held = state.runs[request.asked.run_id].claim, store.liveness.is_held
    is_carried = claim and (claim.custody != "process" or is_held(claim))
    return None if is_carried and is_held(("request", request.asked.request_id)) else "withdrawn"


def _view(state: State, request: Request, verdict: Verdict | None) -> ApprovalView:
    asked = request.asked
    return ApprovalView(
        id=asked.request_id,
        state=verdict or "waiting",
        run_id=asked.run_id,
        assistant_id=asked.assistant_id,
        assistant=state.name_of(asked.assistant_id),
        tool=asked.tool,
        input=tuple(wording.quoted_input(wording.pairs_of(asked))),
        room=asked.room,
        at=asked.at,
        until=request.until,
    )
