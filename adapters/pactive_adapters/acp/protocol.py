"""What the target asks of the ACP client, and what the client prints, one JSON line at a time."""

from typing import Literal

from msgspec import Struct

from pactive_adapters.service_errors import ServiceError
from pactive_core.adapter import Entry, Meter, Stop


class Totals(Struct, array_like=True):
    """What a whole conversation has used, as its agent last reported it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0


class Request(Struct, frozen=True):
    agent: str
    """The adapter's name, which picks the dialect."""
    permissions: Literal["refuse", "ask", "allow"]
    """What to do when the agent asks for one."""
    model: str | None
    has_model_argument: bool
    """The agent's command names the model already, so the protocol need not."""
    conversation: str
    """The session to go on with, or nothing for a new one."""
    totals: Totals | None
    must_continue: bool
    """The prompt makes no sense in a new conversation."""
    withhold_tools: bool = False
    attachments: tuple[str, ...] = ()


class Update(Struct, omit_defaults=True, forbid_unknown_fields=True):
    memo: str | None = None
    """For the next run under `--continue`: the session's id, and on a second line its `Totals`."""
    conversation: str | None = None
    """The session's id, if the agent can go on with it later."""
    meter: Meter | None = None
    """The turn's usage so far."""
    arrived: bool = False
    worked: bool = False
    """The model has said something or called a tool."""
    entry: Entry | None = None
    refused: str | None = None
    """The tool call for which a permission was refused."""
    denied: bool = False
    """The person said no to a call."""
    note: str | None = None
    error: ServiceError | None = None
    """What ended the turn, or kept it from starting."""
    unsent: str | None = None
    """Why the prompt was held back: the agent cannot run it as the run asks."""
    stop: Stop | None = None
    text: str = ""
    detail: str | None = None
