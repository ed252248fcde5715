"""What the ACP client prints for the target, one JSON line at a time."""

from msgspec import Struct

from pactive_core.adapter import Meter, Stop


class Totals(Struct, array_like=True):
    """What a whole conversation has used, as its agent last reported it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0


class Update(Struct, omit_defaults=True, forbid_unknown_fields=True):
    conversation: str | None = None
    """The memo for the next run: the session's id, and on a second line its `Totals`."""
    meter: Meter | None = None
    """The turn's usage so far."""
    arrived: bool = False
    refused: str | None = None
    """The tool call for which a permission was refused."""
    note: str | None = None
    stop: Stop | None = None
    text: str = ""
    detail: str | None = None
