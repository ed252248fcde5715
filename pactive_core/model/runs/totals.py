"""What turns used, in a form that can be summed by period."""

from collections.abc import Iterable
from typing import NamedTuple

from pactive_core.model.events.usage import Usage

_COST_UNITS = 10**12


class Totals(NamedTuple):
    """What some turns used. All are whole numbers, so a sum is the same in any order."""

    turns: int = 0
    with_usage: int = 0
    with_cost: int = 0
    with_estimate: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cost_units: int = 0

    @property
    def cost(self) -> float | None:
        return round(self.cost_units / _COST_UNITS, 9) if self.with_cost else None

    @classmethod
    def of(cls, parts: Iterable[tuple[int, ...]]) -> "Totals":
        return cls(*map(sum, zip(*parts, strict=True)))

    @classmethod
    def of_turn(cls, usage: Usage | None) -> "Totals":
        if usage is None:
            return cls(1)
        counts = 1, 1, int(usage.cost is not None), int(usage.cost_estimated)
        tokens = usage.input_tokens, usage.output_tokens, usage.total_tokens
        return cls(*counts, *tokens, round((usage.cost or 0) * _COST_UNITS))
