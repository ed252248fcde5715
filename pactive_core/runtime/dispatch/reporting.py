"""Puts receipts into the ledger: checked, masked, and with no usage counted twice."""

from collections.abc import Callable, Sequence
from datetime import datetime
from math import isfinite
from typing import TYPE_CHECKING, TypeVar, get_args

from msgspec.structs import replace

from pactive_core.errors import (
    InvalidValue,
    LedgerDamaged,
    LedgerError,
    LedgerGone,
    LedgerUnreachable,
    LedgerUnsupported,
)
from pactive_core.ledger.outage import for_seconds, when_back
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Claimed, LimitReason, Refusal, RunEvent
from pactive_core.model.events.usage import Usage, checked_usage
from pactive_core.model.explain.steps import usage_in
from pactive_core.model.runs import receipts
from pactive_core.model.runs.receipts import (
    Answer,
    Ended,
    Limited,
    LongAnswer,
    NotSent,
    Receipt,
    WindowUsed,
)
from pactive_core.model.text.answers import is_silent, split_reasoning
from pactive_core.runtime.context import Context

if TYPE_CHECKING:
    from pactive_core.model.text.mask import Mask

T = TypeVar("T")

RETRY_SECONDS = 60.0
"""An answer is paid for, so it waits this long for the lock, or for space on the disk."""
INLINE_ANSWER_BYTES = 64 * 1024
_HEAD_CHARACTERS = 2000
_SHORT_CHARACTERS = INLINE_ANSWER_BYTES // 8
_TEXT_FIELDS = ("text", "reason", "detail", "memo", "pane_id", "conversation")


def commit_receipts(
    context: Context,
    commit: Commit,
    claim: Claimed,
    given: Sequence[Receipt],
    *,
    polled: bool = False,
    noted: Callable[[], Usage | None] = lambda: None,
) -> None:
    """Check a target's receipts and write them, waiting for the lock or for space if need be.

    A lost database is the caller's to wait for, since a turn must go on meanwhile. A malformed
    receipt ends the turn, with the usage that was `noted`.
    """
    store = context.store

    def decide(change: Change) -> None:
        run = change.state.runs.get(claim.run_id)
        target = context.adapters.get(run.target.adapter) if run and run.target else None
        # Racing rounds may all poll the same news, which is not late evidence.
        if not polled or run:
            for receipt in batch:
                record(store, change, claim, receipt, bool(target and target.resumes))

    try:
        batch = with_retries(lambda: validate_and_spill(store, claim.run_id, given))
        with_retries(lambda: commit(decide))
    except InvalidValue as error:
        shown = store.secrets.mask()(repr(given))
        batch = [Ended("unknown", "adapter-error", f"{shown:.2000}: {error}", noted())]
        with_retries(lambda: commit(decide))


def validate_and_spill(
    store: Store, run_id: str, given: Sequence[Receipt], mask_of: "Callable[[], Mask] | None" = None
) -> list[Receipt]:
    """Return the receipts masked, with no reasoning in an answer, and a long one in a file."""
    masked = validated(given, mask_of or store.secrets.mask)
    return [_spill(store, run_id, each) if isinstance(each, Answer) else each for each in masked]


def validated(given: Sequence[Receipt], mask_of: "Callable[[], Mask]") -> list[Receipt]:
    """Return the receipts masked, or raise `InvalidValue`."""
    for receipt in given:
        _check(receipt)
    return [_masked(mask_of, each) for each in given]


def is_long(receipt: Receipt) -> bool:
    """Whether a receipt may need a file, and takes too long to mask under the ledger's lock."""
    texts = (getattr(receipt, field, None) for field in _TEXT_FIELDS)
    return any(isinstance(text, str) and len(text) > _SHORT_CHARACTERS for text in texts)


def record(
    store: Store, change: Change, claim: Claimed, receipt: Receipt, resumes: bool = False
) -> None:
    """Record a receipt that `validate_and_spill` has returned."""
    if isinstance(receipt, Answer | Ended | Limited) and not change.state.run_under(claim):
        receipt = _less_counted_usage(store, change, claim, receipt)
    if change.state.holds or isinstance(receipt, Limited | WindowUsed):
        from pactive_core.model.runs import deferral  # Few turns meet a limit.

        deferral.report(change, claim, receipt, resumes)
    else:
        receipts.report(change, claim, receipt)


def _less_counted_usage(
    store: Store, change: Change, claim: Claimed, receipt: Answer | Ended | Limited
) -> Receipt:
    """Return a late receipt, less the usage that its turn has on record already."""
    if not (total := checked_usage(receipt.usage)):
        return receipt
    steps = *store.history.steps(claim.run_id), *steps_of(claim.run_id, change.events)
    counted = usage_in([step for step in steps if step.seq > claim.seq])
    return replace(receipt, usage=total.beyond(counted)) if counted else receipt


def steps_of(run_id: str, events: Sequence[Event]) -> list[RunEvent]:
    return [each for each in events if isinstance(each, RunEvent) and each.run_id == run_id]


def _check(receipt: object) -> None:
    """Refuse a malformed receipt: it comes from foreign code, and a struct checks no fields."""
    if not isinstance(receipt, Receipt):
        raise InvalidValue(f"{type(receipt).__name__} is not a receipt")
    if isinstance(receipt, Answer) and not isinstance(receipt.text, str):
        raise InvalidValue(f"an answer is text, not {type(receipt.text).__name__}")
    if isinstance(receipt, NotSent) and receipt.reason not in get_args(Refusal):
        raise InvalidValue(f"{receipt.reason!r:.200} is no reason for sending nothing")
    if isinstance(receipt, Limited | WindowUsed):
        _check_limit(receipt)
    for field in _TEXT_FIELDS:
        if not isinstance(value := getattr(receipt, field, None), str | None):
            raise InvalidValue(f"a {field} is text, not {type(value).__name__}")


def _check_limit(receipt: Limited | WindowUsed) -> None:
    if isinstance(receipt, WindowUsed):
        is_number = isinstance(receipt.percent, int | float) and isfinite(receipt.percent)
        if not (is_number and isinstance(receipt.name, str) and receipt.resets_at):
            raise InvalidValue("a window has a name, a percentage and a reset time")
    elif receipt.reason not in (reasons := get_args(LimitReason)):
        choose = f"Choose from {', '.join(reasons)}."
        raise InvalidValue(f"{receipt.reason!r:.200} is no kind of limit", choose)
    elif not isinstance(receipt.has_worked, bool):
        raise InvalidValue(f"has_worked is True or False, not {receipt.has_worked!r:.200}")
    if (at := receipt.resets_at) is not None and not (isinstance(at, datetime) and at.tzinfo):
        raise InvalidValue(f"a reset is a datetime with a time zone, not {at!r:.200}")


def _masked(mask_of: "Callable[[], Mask]", receipt: Receipt) -> Receipt:
    """Mask a receipt's texts now: the ledger masks only after a detail or an answer is cut."""
    texts = {field: text for field in _TEXT_FIELDS if (text := getattr(receipt, field, None))}
    if isinstance(receipt, NotSent | Limited):
        del texts["reason"]  # One of a few fixed words.
    if not texts:
        return receipt
    mask = mask_of()
    return replace(receipt, **{field: mask(text) for field, text in texts.items()})


def _spill(store: Store, run_id: str, answer: Answer) -> Answer:
    presumed, text = split_reasoning(receipts.storable(answer.text))
    if presumed:  # It is kept where no one is sent it, in case that is wrong.
        kept = f"{presumed.strip()}\n(that was taken for the model's reasoning)"
        answer = replace(answer, detail="\n".join(filter(None, (kept, answer.detail))))
    content = text.encode()
    if len(content) <= INLINE_ANSWER_BYTES:
        return replace(answer, text=text)
    name = f"answers/{run_id}-{random_text(4)}.txt"
    with store.writing():
        store.storage.save_answer(name, content)
    return LongAnswer(
        text[:_HEAD_CHARACTERS],
        answer.usage,
        answer.detail,
        answer.denied_tools,
        file=name,
        silent=is_silent(text),
        memo=answer.memo,
    )


def with_retries(write: Callable[[], T]) -> T:
    """Call `write`, and again for a while if the ledger is busy or its disk is full."""

    def may_pass(fault: LedgerError) -> bool:
        return not isinstance(
            fault, LedgerDamaged | LedgerGone | LedgerUnsupported | LedgerUnreachable
        )

    return when_back(write, for_seconds(RETRY_SECONDS), may_pass, RETRY_SECONDS / 120)
