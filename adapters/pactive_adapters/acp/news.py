"""What the ACP client prints for the target, one JSON line at a time."""

from msgspec import Struct

from pactive_core.model.turn import Stop


class News(Struct, omit_defaults=True, forbid_unknown_fields=True):
    conversation: str | None = None
    arrived: bool = False
    refused: str | None = None
    """The tool call for which a permission was refused."""
    note: str | None = None
    stop: Stop | None = None
    text: str = ""
    detail: str | None = None
