"""The jobs that ask a target, and send nothing: whether it is ready, and how a turn went."""

import time
from collections.abc import Callable, Hashable

from pactive_core.ledger.store import Commit
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed
from pactive_core.model.runs.receipts import MaybeSent
from pactive_core.model.scopes import Readiness
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.reporting import commit_receipts
from pactive_core.runtime.dispatch.workers import Job

ANSWER_SECONDS = 30
"""How long a target has to say whether it is ready, or how a turn went."""


class ReadinessJob(Job):
    """Asks an assistant's target whether it is ready, and gives the answer to `on_answer`."""

    timeout = ANSWER_SECONDS

    def __init__(
        self,
        context: Context,
        assistant_id: str,
        binding: Binding,
        on_answer: Callable[[Readiness], object],
    ) -> None:
        self.assistant_id, self.asked_at = assistant_id, time.monotonic()
        self._context, self._binding, self._on_answer = context, binding, on_answer

    @property
    def key(self) -> Hashable:
        return self.assistant_id, repr(self._binding)

    def run(self) -> None:
        self._on_answer(targets.probe(self._context, self.assistant_id, self._binding))

    def on_timeout(self) -> None:
        self._on_answer(targets.unreachable(self._binding, "it does not answer"))


class PollJob(Job):
    """Asks a target for news of a turn. If that fails, the run stays open until its deadline."""

    timeout = ANSWER_SECONDS

    def __init__(
        self, context: Context, commit: Commit, claim: Claimed, binding: Binding, memo: str | None
    ) -> None:
        self._context, self._commit = context, commit
        self._claim, self._binding, self._memo = claim, binding, memo

    @property
    def key(self) -> Hashable:
        return self._claim

    def run(self) -> None:
        try:
            target = targets.adapter_named(self._context, self._binding.adapter, remember=True)
            news = list(target.poll(self._binding, self._claim.run_id, self._memo))
        except targets.FAULTS as error:
            news = [MaybeSent(f"its target could not be asked: {targets.described(error)}")]
        if news:
            commit_receipts(self._context, self._commit, self._claim, news, polled=True)
