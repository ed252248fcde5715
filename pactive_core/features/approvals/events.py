"""A turn's requests to use a tool, and how each ended."""

from collections.abc import Callable
from datetime import datetime
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from pactive_core.model.events.clock import Move
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.records import Instant
from pactive_core.model.state import State

Verdict = Literal["approved", "denied", "lapsed", "withdrawn"]
"""A person's yes or no; no answer in time; or the end of the turn or the call that waited."""
UNANSWERED = "unanswered requests"
"""The history key of the requests that no person ended."""


class Request(Struct):
    """A request that has not ended."""

    asked: "ApprovalAsked"
    until: datetime
    """When silence refuses it. Unlike the event's time, it moves with a set clock."""


requests_of: Callable[[State], dict[str, Request]] = attrgetter("requests")


class ApprovalEvent(RunEvent, frozen=True, kw_only=True):
    request_id: str
    tool: str

    @staticmethod
    def key(request_id: str) -> str:
        return f"request {request_id}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (self.key(self.request_id),)


class ApprovalAsked(ApprovalEvent, frozen=True, kw_only=True):
    """A turn waits for permission to use a tool."""

    phases = ("claimed", "delivered")
    until: Instant
    parameters: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """These two are the tool's whole input, pair by pair."""
    room: Room | None = None
    """Where the request is posted."""
    machine_id: str | None = None

    @staticmethod
    def post_id_of(request_id: str) -> str:
        """Return the id of the post or the alert that shows a request."""
        return f"request-{request_id}"

    @property
    def post_id(self) -> str:
        return self.post_id_of(self.request_id)

    def apply(self, state: State) -> None:
        requests_of(state)[self.request_id] = Request(self, self.until)


class ApprovalEnded(ApprovalEvent, frozen=True, kw_only=True):
    """A request ended. Only if it was approved may its tool run, and only that once."""

    phases = ()
    verdict: Verdict

    @property
    def history_keys(self) -> tuple[str, ...]:
        unanswered = (UNANSWERED,) if self.verdict in ("lapsed", "withdrawn") else ()
        return (self.key(self.request_id), *unanswered)

    def apply(self, state: State) -> None:
        requests_of(state).pop(self.request_id, None)


def on_clock_set(state: State, move: Move) -> None:
    for request in requests_of(state).values():
        request.until = move(request.until)


EVENTS = ApprovalAsked | ApprovalEnded
