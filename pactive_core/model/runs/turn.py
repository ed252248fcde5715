"""Collects what a host reports of a turn, step by step, into one receipt."""

from typing import Literal

from pactive_core.model.events.runs import Usage
from pactive_core.model.runs.receipts import Answer, Ended, Receipt, UsageLike, checked_usage

Stop = Literal["completed", "error", "cut-off", "refusal", "aborted"]


class Turn:
    """A turn that pactive started: its last reply and its usage so far."""

    def __init__(self) -> None:
        self.sent = False
        """The host accepted the prompt, which does not prove that it arrived."""
        self.arrived = False
        self.text = ""
        self.usage: Usage | None = None

    def add_reply(self, text: str, usage: UsageLike | None) -> None:
        """Add one reply of the model. The last is the answer, and the usage of all counts."""
        self.text = text
        self.add_usage(usage)

    def add_usage(self, usage: UsageLike | None) -> None:
        """Count more of what the turn has used."""
        if more := checked_usage(usage):
            self.usage = (self.usage or Usage()) + more  # Adding also rounds the cost.

    def ending(self, stop: Stop, detail: str | None = None) -> Receipt:
        """Return the receipt for a turn that stopped in this way."""
        if not self.arrived:
            detail = detail or "the turn ended, and the prompt was not seen in it"
            return Ended("unknown", "lost", detail)
        if stop == "completed":
            return Answer(self.text, self.usage, detail)
        if stop == "aborted":
            return Ended("interrupted", "aborted", detail, self.usage)
        reason = "model-error" if stop == "error" else stop
        return Ended("failed", reason, detail or self.text or None, self.usage)
