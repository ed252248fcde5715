"""The entries of a transcript, which have one form for all hosts."""

from typing import Literal

from msgspec import Struct


class Entry(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One thing that happened in a turn."""

    kind: Literal["prompt", "model", "text", "call", "result", "note"]
    """`model` names the model that answers from here on. `text` is what it said, `call` is its use
    of a tool, and `result` what came of that. A `note` is the host's own word, such as an error."""
    text: str = ""
    """For a call, its command or its arguments."""
    tool: str | None = None
    files: tuple[str, ...] = ()
    """For a call, the files that it writes, as far as the host says."""
    failed: bool = False
    """For a result, whether the call failed or was refused."""
