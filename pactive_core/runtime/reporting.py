"""Puts receipts into the ledger."""

from collections.abc import Sequence
from typing import get_args

from pactive_core.errors import InvalidValue
from pactive_core.ledger import files
from pactive_core.ledger.store import Store, random_text
from pactive_core.model import receipts
from pactive_core.model.receipts import Answer, LongAnswer, NotSent, Receipt
from pactive_core.model.slices.runs import Refusal

INLINE_ANSWER_BYTES = 64 * 1024
_HEAD_CHARACTERS = 2000


def fitted(store: Store, run_id: str, given: Sequence[Receipt]) -> list[Receipt]:
    """The receipts, with each long answer moved to a file of its own."""
    for receipt in given:
        _check(receipt)
    return [_fit(store, run_id, each) if isinstance(each, Answer) else each for each in given]


def _check(receipt: object) -> None:
    """Receipts come from foreign code, and a struct does not check its fields when it is made."""
    if not isinstance(receipt, Receipt):
        raise InvalidValue(f"{receipt!r:.200} is not a receipt")
    if isinstance(receipt, Answer) and not isinstance(receipt.text, str):
        raise InvalidValue(f"an answer is text, not {receipt.text!r:.200}")
    if isinstance(receipt, NotSent) and receipt.reason not in get_args(Refusal):
        raise InvalidValue(f"{receipt.reason!r:.200} is no reason for sending nothing")
    for field in ("reason", "detail", "memo", "pane_id"):
        if not isinstance(value := getattr(receipt, field, None), str | None):
            raise InvalidValue(f"a {field} is text, not {value!r:.200}")


def _fit(store: Store, run_id: str, answer: Answer) -> Answer:
    text = receipts.storable(answer.text)
    content = text.encode()
    if len(content) <= INLINE_ANSWER_BYTES:
        return answer
    name = f"answers/{run_id}-{random_text(4)}.txt"
    with store.writing():
        files.keep(store.root, name, content)
    silent = receipts.is_silent(text)
    return LongAnswer(
        text[:_HEAD_CHARACTERS],
        answer.usage,
        answer.detail,
        answer.denied_tools,
        file=name,
        silent=silent,
        memo=answer.memo,
    )
