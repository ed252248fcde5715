"""`Session`: one live conversation with a person, served by this process.

What only a run needs is imported late, since a hook loads this at each of a person's prompts.
"""

import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import msgspec

from pactive_core.errors import LedgerUnreachable, WrongState
from pactive_core.model import sessions
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Custody, Refusal
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.usage import UsageLike, checked_usage
from pactive_core.model.idle import Presence
from pactive_core.model.runs.receipts import (
    Answer,
    Arrived,
    Ended,
    Limited,
    NotSent,
    Receipt,
    Stop,
    Turn,
    WindowUsed,
)
from pactive_core.runtime.api.arguments import RunRef, checks_arguments, id_of
from pactive_core.runtime.context import Context
from pactive_core.runtime.in_flight import InFlight
from pactive_core.runtime.session_record import SessionRecord

if TYPE_CHECKING:
    from pactive_core.model.round import Delivery
    from pactive_core.runtime.adapters.tools import ToolSet

# A change of presence leaves no trace in the ledger, so `wait` has to look for it.
_PRESENCE_SECONDS = 0.25


@checks_arguments
class Session(SessionRecord):
    """A live conversation. The host tells it what happens there, and takes prompts from it.

    Threads may share it. A call that raises has changed nothing, and can be made again.
    """

    def __init__(
        self, context: Context, id: str, host: str, folder: str, assistant: str | None
    ) -> None:
        super().__init__(context, id, host, folder, assistant)
        self.wake_at: datetime | None = None
        """After `take`: when to call it again, unless the ledger changes first."""
        self._run: InFlight | None = None
        self._stopped: InFlight | None = None
        """A run that `run_to_stop` has closed, until the host has ended its turn."""
        self._cut_short: dict[str, InFlight] = {}
        """The runs that closed while their model worked, and may still get a whole report."""
        self._mutex = threading.RLock()
        self._custody: Custody = "process"
        self._runs_jobs = True

    def open(self) -> Self:
        try:
            self._change(lambda change, session: None, take_over=True)
        except BaseException:
            self._release_holder()
            raise
        return self

    @cached_property
    def tools(self) -> "ToolSet":
        """The model's tools, with the rights of an agent in this session."""
        agent = Actor("agent", self._assistant or self._context.usual_assistant, None, self.id)
        context = self._context.acting_as(agent)
        # Once this session has closed, another of a program's users may open its id.
        own = self._assistant if context.is_a_programs_model else None
        return context.make_tools(msgspec.structs.replace(context, only_for=own))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def prompted(self, *, by_person: bool = True) -> None:
        """Report a prompt that is not pactive's. It interrupts a turn of ours."""
        with self._mutex:
            self._stopped = None
            if self._run and self._run.turn.arrived:
                self._cut_run(Ended("interrupted", "typed-into"))
            if by_person:
                self._change(sessions.prompted, take_over=True)

    def settled(self, stop: Stop = "completed", detail: str | None = None) -> None:
        """Report that a turn has ended, whoever started it, and the person has control again."""
        with self._mutex:
            self._stopped = None
            if self._run and (self._run.turn.sent or self._run.turn.arrived):
                self._end_run(self._run.turn.ending(stop, detail))
            self._change(partial(sessions.settled, went_through=stop == "completed"))

    def compacted(self) -> None:
        """Report that the conversation was summarized, so that memory is sent to it again."""
        with self._mutex:
            self._change(sessions.compacted)

    def show(self, *, busy: bool = False, input_pending: bool = False) -> None:
        """Report what only the host sees: other work (`busy`), or a draft or a dialog."""
        with self._mutex:
            if (busy, input_pending) != (self._presence.busy, self._presence.input_pending):
                self._presence = Presence(busy, input_pending, self._store.now())
                self._note_presence()

    def take(self) -> "Delivery | None":
        """Run a round, and claim the next prompt if the session is free for it.

        Send it now, and end it with `answer` or `fail`, or tell its turn step by step.
        """
        from pactive_core.model.next_wake import session_wake
        from pactive_core.model.round import run_round
        from pactive_core.model.runs.outbox import undo_claim
        from pactive_core.model.scopes import SessionScope
        from pactive_core.runtime.dispatch import jobs, orphans
        from pactive_core.runtime.installation import keep_code

        if self._runs_jobs:  # It is no hook, and may outlast an upgrade.
            keep_code()
        seen = orphans.observe(self._store)
        self._store.note_round()
        claimed: list[InFlight] = []

        def decide(change: Change, session: SessionState) -> "tuple[InFlight, Delivery] | None":
            if change.state.holds or change.state.fills:
                self._note_login(change, session)
            scope = SessionScope(
                capacity=0 if self._run else 1,
                session_id=self.id,
                presence=self._presence_in(session, change.now),
                custody=self._custody,
                runs_checks=self._runs_jobs,
            )
            result = run_round(change, scope, seen)
            taken = None
            for claim, delivery in result.deliveries:
                with self._store.writing():
                    lock = self._store.liveness.hold(claim) if self._custody == "process" else None
                claimed.append(InFlight(claim, lock, Turn()))
                taken = claimed[-1], delivery
            if self._runs_jobs:
                pending.extend(jobs.due(self._context, change, result.reservations))
            ours = taken[0] if taken else self._run
            self.wake_at = session_wake(change, result.idle_at, ours.claim if ours else None)
            return taken

        with self._mutex:
            self.wake_at = None
            try:
                with jobs.in_background(self._context) as pending:
                    # A host closes a session that raises, and would not report the turn's rest.
                    taken = self._change(decide, needs_assistant=not (self._run or self._stopped))
            except BaseException:
                for each in claimed:
                    self._store.undos.add(partial(undo_claim, each.claim), each.release)
                raise
            if taken is None:
                return None
            self._run, delivery = taken
            return delivery

    def wait(self, timeout: float | None = None) -> "Delivery | None":
        """Block until `take` has a prompt, and return that. Return None after `timeout` seconds.

        A database that is lost is waited for.
        """
        from pactive_core.runtime.waiting import Waiter

        until = time.monotonic() + (3e9 if timeout is None else timeout)
        with closing(Waiter(self._store)) as watch:
            while True:
                watch.mark()
                presence = self._presence
                delivery = None
                with suppress(LedgerUnreachable):  # The watch wakes when it is back.
                    delivery = self.take()
                left = until - time.monotonic()
                if delivery or left <= 0 or self._closed:
                    return delivery
                was_held = presence.wait_reason or presence is not self._presence
                watch.wait(min(left, _PRESENCE_SECONDS if was_held else self.seconds_to_wake()))

    def seconds_to_wake(self) -> float:
        """Return how long a loop may sleep after `take`, unless the ledger changes."""
        from pactive_core.runtime.waiting import seconds_until

        return min(seconds_until(self._store, self.wake_at), 3600) if self.wake_at else 30

    def answer(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> None:
        """Report a whole turn at once: the prompt arrived, and this is its answer."""
        self._whole_turn(run, Answer(text, checked_usage(usage)))

    def fail(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> None:
        """Report a whole turn at once as failed, with what went wrong."""
        self._whole_turn(run, Ended("failed", "reported", text, checked_usage(usage)))

    def refused(self, run: RunRef, reason: Refusal = "busy") -> None:
        """Report that the session was no longer free, so the prompt was not sent."""
        with self._mutex:
            self._in_flight(run)
            self._end_run(NotSent("the session was not free at the moment of sending", reason))

    def release(self, run: RunRef) -> None:
        """Give back a prompt that was not sent. It is offered again at once."""
        from pactive_core.model.runs import outbox

        with self._mutex:
            ours = self._in_flight(run)
            self._store.change(lambda change: outbox.release(change, ours.claim))
            ours.release()
            self._run = None

    def sent(self, run: RunRef) -> None:
        """Report that the host took the prompt, so the next turn to end is that prompt's."""
        self._in_flight(run).turn.sent = True

    def arrived(self, run: RunRef) -> None:
        """Report that the prompt is in the conversation."""
        with self._mutex:
            ours = self._in_flight(run)
            self._report(ours, Arrived())
            ours.turn.arrived = True

    def replied(self, text: str, usage: UsageLike | None = None) -> None:
        """Report one reply of the model. Outside a turn of ours it is ignored, and not stored."""
        with self._mutex:
            if self._run and self._run.turn.arrived:
                self._run.turn.add_reply(text, usage)
                self._run.note_usage()
            elif usage:
                self.used(usage)

    def used(self, usage: UsageLike) -> None:
        """Count usage that comes with no reply, such as a sub-agent's, toward a turn of ours."""
        with self._mutex:
            if self._run and self._run.turn.arrived:
                self._run.turn.add_usage(usage)
                self._run.note_usage()
            elif self._stopped and (more := checked_usage(usage)):
                claim, turn = self._stopped.claim, self._stopped.turn
                total = turn.usage + more if turn.usage else more
                self._report(InFlight(claim, None, turn), Ended("interrupted", usage=total))
                turn.usage = total

    def limited(self, limit: Limited) -> None:
        """Report that the model's service ended a turn of ours. Call `settled` afterwards."""
        with self._mutex:
            if (ours := self._run) and (ours.turn.sent or ours.turn.arrived):
                has_worked = limit.has_worked or bool(ours.turn.text)
                self._change(self._note_login)
                self._end_run(msgspec.structs.replace(limit, has_worked=has_worked))

    def window_used(self, window: WindowUsed) -> None:
        """Report how full a window of the subscription is, in anyone's turn."""
        from pactive_core.model.runs import deferral, logins
        from pactive_core.runtime.dispatch import reporting

        def decide(change: Change, session: SessionState) -> None:
            self._note_login(change, session)
            deferral.note_window(change, logins.login_of_session(session), window)

        reporting.validated([window], self._store.secrets.mask)
        with self._mutex:
            self._change(decide)

    def run_to_stop(self) -> str | None:
        """Close our run if it is cancelled or overdue, and return its id for the host to stop."""
        with self._mutex:
            if (ours := self._run) is None:
                return None
            with self._store.read() as (state, now):
                run = state.runs.get(ours.claim.run_id)
                timed_out = bool(run and run.deadline and run.deadline <= now)
                if run and not (timed_out or run.stopping):
                    return None
            end = Ended("failed", "timeout") if timed_out else Ended("interrupted", "stopped")
            self._cut_run(end if ours.turn.arrived else Ended("unknown", end.reason))
            self._stopped = ours if ours.turn.arrived else None
            return ours.claim.run_id

    def close(self) -> None:
        """Close the session. A turn of ours that has not ended is closed as `unknown`."""
        with self._mutex:
            if self._closed:
                return
            try:
                if self._run:
                    self._cut_run(Ended("unknown", "session-closed"))
                self._store.change(self._close)
            finally:
                self._closed = True
                self._release_holder()
                if self._run:
                    self._run.release()

    def _in_flight(self, run: RunRef) -> InFlight:
        if self._run is None or self._run.claim.run_id != id_of(run):
            raise WrongState(f"{id_of(run)} is not in flight in this session")
        return self._run

    def _whole_turn(self, run: RunRef, receipt: Receipt) -> None:
        with self._mutex:
            if late := self._cut_short.get(id_of(run)):
                self._report(InFlight(late.claim, None, late.turn), receipt)
                del self._cut_short[late.claim.run_id]
                self._stopped = None if self._stopped is late else self._stopped
                return
            self._in_flight(run)
            self._end_run(receipt)
            with suppress(LedgerUnreachable):  # The turn is already on record.
                self._change(sessions.settled)

    def _report(self, ours: InFlight, receipt: Receipt) -> None:
        from pactive_core.runtime.dispatch import jobs, reporting

        def decide(change: Change) -> None:
            reporting.record(self._store, change, ours.claim, checked)
            if self._runs_jobs:
                pending.extend(jobs.due(self._context, change))

        with ours.reporting(self._store, receipt) as commit:
            [checked] = reporting.validate_and_spill(self._store, ours.claim.run_id, [receipt])
            with jobs.in_background(self._context) as pending:
                commit(decide)

    def _cut_run(self, end: Ended) -> None:
        ours = self._run
        assert ours
        self._end_run(end)
        self._cut_short[ours.claim.run_id] = ours

    def _end_run(self, receipt: Receipt) -> None:
        """Record our turn's last receipt. With no usage of its own, it gets that of the steps."""
        assert self._run
        if isinstance(receipt, Answer | Ended | Limited) and receipt.usage is None:
            receipt = msgspec.structs.replace(receipt, usage=self._run.turn.usage)
        self._report(self._run, receipt)
        self._run.release()
        self._run = None
