"""Carries open runs to their targets, side by side, until each is done or held."""

import time
from collections.abc import Callable
from functools import partial

from pactive_core.ledger import custody
from pactive_core.model.change import Change
from pactive_core.model.round import Carrier, Observations, Readiness, hand_over
from pactive_core.model.slices.assistants import Binding
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.runs import Claimed, Stopping
from pactive_core.model.waiting import Backlog
from pactive_core.runtime import courier, orphans, targets
from pactive_core.runtime.context import Context
from pactive_core.runtime.courier import Courier
from pactive_core.runtime.errands import Errands

TURNS_AT_ONCE = 48
"""Each takes four file descriptors, and macOS gives a process 256."""

_ANSWER_PATIENCE_SECONDS = 30
_STOP_PATIENCE_SECONDS = 5
# Targets that say within this time whether they are ready have their runs claimed in order.
_ORDER_PATIENCE_SECONDS = 0.5


class Carrying:
    def __init__(self, context: Context, seen: Observations, carrier: Carrier) -> None:
        self.events: list[Event] = []
        """What was appended on the way."""
        self._context = context
        self._store = context.store
        self._seen = seen
        self._carrier = carrier
        self._errands = Errands()
        self._couriers: list[Courier] = []
        self._answers: dict[str, Readiness] = {}

    def begin(self, opening: Callable[[Change], None]) -> None:
        """`opening` settles and fires. It shares one change with the first hand-overs."""
        self._hand_over(opening)

    def finish(self) -> None:
        """Raises what kept anything from the ledger, but only once all turns have ended."""
        errands = self._errands
        try:
            while errands.open:
                self._wait()
                if not errands.faults:
                    errands.attempt(self._hand_over)
        except BaseException:
            self._interrupt()
            raise
        if errands.faults:
            raise errands.faults[0]

    def poll(self) -> None:
        """Ask for news of each turn that outlived the tick that started it."""
        with self._store.read() as (state, _):
            for run in state.runs_in_flight():
                if self._carrier.assistant_id not in (None, run.assistant_id):
                    continue
                claim, assistant = run.claim, state.assistants.get(run.assistant_id)
                if run.custody != "poll" or not (claim and run.target):
                    continue
                if not custody.is_carried(self._store.root, claim):
                    memo = assistant.memo if assistant else None
                    work = partial(
                        courier.poll, self._context, self._commit, claim, run.target, memo
                    )
                    self._errands.start(claim, work, _ANSWER_PATIENCE_SECONDS)
        self._wait_for(Claimed, _ANSWER_PATIENCE_SECONDS / 10)

    def _wait(self) -> None:
        self._errands.wait()
        self._wait_for(str, _ORDER_PATIENCE_SECONDS)

    def _wait_for(self, kind: type, seconds: float) -> None:
        """Errands are keyed by a claim (a poll), an assistant's id (readiness), or a courier."""
        until = time.monotonic() + seconds
        while any(isinstance(key, kind) for key in self._errands.open) and time.monotonic() < until:
            self._errands.wait(until - time.monotonic())

    def _hand_over(self, opening: Callable[[Change], None] | None = None) -> None:
        self._couriers = [each for each in self._couriers if each in self._errands.open]
        self._carrier.room = TURNS_AT_ONCE - len(self._couriers)
        self._seen.readiness = self._answers.copy()
        fresh: list[Courier] = []
        to_ask: dict[str, Binding] = {}

        def decide(change: Change) -> None:
            if opening:
                opening(change)
            result = hand_over(change, self._seen, self._carrier)
            to_ask.update(result.to_ask)
            if result.claimed and self._carrier.backlog is None:
                waiting = change.state.runs_of(self._carrier.assistant_id)
                self._carrier.backlog = Backlog(change.state, waiting)
            for claim, delivery in result.claimed:
                assistant = change.state.assistants[claim.assistant_id]
                with self._store.writing():
                    fresh.append(Courier(self._context, self._commit, claim, delivery, assistant))

        try:
            self._commit(decide)
            while fresh:
                self._send(fresh.pop(0))
        finally:
            for each in fresh:
                each.take_back()
        for assistant_id, binding in to_ask.items():
            if assistant_id not in self._errands.open:
                self._ask(assistant_id, binding)

    def _send(self, each: Courier) -> None:
        del self._answers[each.claim.assistant_id]
        self._carrier.by_hand = False  # If it is released, it backs off like any other run.
        self._couriers.append(each)
        hung = partial(each.give_up, "deadline", "the target did not return by the deadline")
        self._errands.start(each, each.deliver, each.timeout + _STOP_PATIENCE_SECONDS, hung)

    def _ask(self, assistant_id: str, binding: Binding) -> None:
        def ask() -> None:
            self._answers[assistant_id] = targets.ask(self._context, binding, remember=True)

        def silent() -> None:
            self._answers[assistant_id] = targets.unreachable(binding, "it does not answer")

        self._errands.start(assistant_id, ask, _ANSWER_PATIENCE_SECONDS, silent)

    def _interrupt(self) -> None:
        """The caller was interrupted, so its turns end now, and are recorded as that."""
        claims = [each.claim for each in self._couriers]

        def decide(change: Change) -> None:
            for run in change.state.runs_in_flight():
                if run.claim in claims and run.custody == "process" and not run.stopping:
                    change.step(run, Stopping, status="interrupted")
                    stopping.append(run.claim)

        stopping: list[Claimed] = []
        self._commit(decide)
        orphans.finish_stopping(self._store, stopping)

    def _commit(self, decide: Callable[[Change], None]) -> None:
        def decide_and_list(change: Change) -> list[Event]:
            decide(change)
            return change.news

        self.events += self._store.change(decide_and_list)
