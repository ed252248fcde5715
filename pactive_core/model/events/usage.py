"""Usage: the tokens that a turn took, and their cost."""

from collections.abc import Mapping

from msgspec import ValidationError, convert
from msgspec.structs import asdict, replace

from pactive_core.errors import InvalidValue
from pactive_core.model.records import Record


class Usage(Record, frozen=True, omit_defaults=False):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cost: float | None = None
    cost_estimated: bool = False
    """Whether the host gave no cost, so some of it comes from the model's list price."""

    def __add__(self, more: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, more.cost) if cost is not None]
        return Usage(
            self.input_tokens + more.input_tokens,
            self.output_tokens + more.output_tokens,
            self.total_tokens + more.total_tokens,
            round(sum(costs), 12) if costs else None,
            self.cost_estimated or more.cost_estimated,
        )

    def beyond(self, counted: "Usage") -> "Usage | None":
        """Return what this total has on top of a part that is counted already, if anything."""
        more = Usage(
            max(0, self.input_tokens - counted.input_tokens),
            max(0, self.output_tokens - counted.output_tokens),
            max(0, self.total_tokens - counted.total_tokens),
            self.cost and max(0.0, round(self.cost - (counted.cost or 0), 12)),
            self.cost_estimated,
        )
        return more if more.total_tokens or more.cost else None


UsageLike = Usage | Mapping[str, float | None]


def checked_usage(given: UsageLike | None) -> Usage | None:
    """Validate usage that is a struct, or a mapping with keys in snake or camel case."""
    if given is None:
        return None
    camel = dict(zip(Usage.__struct_fields__, Usage.__struct_encode_fields__, strict=True))
    fields = asdict(given) if isinstance(given, Usage) else given
    if not isinstance(fields, Mapping):
        raise InvalidValue(f"usage is a Usage or a mapping, not {given!r:.200}")
    try:
        usage = convert({camel.get(key, key): value for key, value in fields.items()}, Usage)
    except ValidationError as error:
        keys = ", ".join(camel)
        raise InvalidValue(
            f"bad usage: {error}", f"Its keys are {keys}, also in camel case."
        ) from None
    numbers = (usage.input_tokens, usage.output_tokens, usage.total_tokens, usage.cost or 0)
    if not all(0 <= number < 2**53 for number in numbers):
        raise InvalidValue("usage takes numbers from 0 up")
    parts = usage.input_tokens + usage.output_tokens
    return replace(usage, total_tokens=usage.total_tokens or parts)
