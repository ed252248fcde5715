"""Keeps usage that is reported after a run has closed from being counted twice."""

from msgspec.structs import replace

from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed, Usage, usage_in
from pactive_core.model.runs.receipts import Answer, Ended, Receipt, checked_usage


def uncounted(store: Store, change: Change, claim: Claimed, receipt: Receipt) -> Receipt:
    """The receipt, less the usage that its run has on record already."""
    if claim.run_id in change.state.runs or not isinstance(receipt, Answer | Ended):
        return receipt
    total = checked_usage(receipt.usage)
    found = total and store.history.run(claim.run_id)
    if not (total and found and (counted := usage_in(found[1]))):
        return receipt
    more = Usage(
        max(0, total.input_tokens - counted.input_tokens),
        max(0, total.output_tokens - counted.output_tokens),
        max(0, total.total_tokens - counted.total_tokens),
        total.cost and max(0.0, round(total.cost - (counted.cost or 0), 12)),
        total.cost_estimated,
    )
    return replace(receipt, usage=more if more.total_tokens or more.cost else None)
