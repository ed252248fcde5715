"""Decides what a host shows its person: the notice, the footer, the bell and folded turns."""

from collections.abc import Callable

from pactive_adapters.bridge import protocol
from pactive_core import Delivery, Overview, Pactive
from pactive_core.adapter import says_nothing


class Display:
    """Sends the messages of one session, of those types that its host can show."""

    def __init__(
        self, pactive: Pactive, opening: protocol.Open, send: Callable[[dict[str, object]], None]
    ) -> None:
        self._pactive, self._send = pactive, send
        self._session_id, self._shows = opening.session, opening.shows
        self._footer: str | None = None
        self._delivery: Delivery | None = None
        self._answer: str | None = None
        """The latest reply in pactive's turn, or None while no such turn is under way."""

    def start(self) -> None:
        """Say what is overdue or held. The session's first round would send some of it."""
        if "notice" in self._shows and (notice := self._overview().notice):
            self._tell("notice", text=notice)

    def update_footer(self) -> None:
        if "footer" in self._shows:
            self._show_footer(self._overview().footer)

    def end(self) -> None:
        self._show_footer(None)

    def offered(self, delivery: Delivery) -> None:
        self._delivery, self._answer = delivery, None

    def follow(self, message: protocol.InSession) -> None:
        """Ring as a reminder arrives. Any other turn rings or is folded once its answer is in."""
        if (delivery := self._delivery) is None:
            return
        if isinstance(message, protocol.Delivered):
            if not delivery.may_be_silent and self._answer is None:
                self._tell("bell", text=delivery.summary)
            self._answer = ""
        elif self._answer is None:
            return
        elif isinstance(message, protocol.Replied):
            self._answer = message.text
        elif isinstance(message, protocol.Prompted):
            self._delivery = None
        elif isinstance(message, protocol.Settled):
            self._delivery = None
            if delivery.may_be_silent and message.stop == "completed":
                self._ring_or_fold(delivery, self._answer)

    def _ring_or_fold(self, delivery: Delivery, answer: str) -> None:
        if says_nothing(answer):
            self._tell("fold", run=delivery.id)
        else:
            self._tell("bell", text=delivery.summary)

    def _overview(self) -> Overview:
        return self._pactive.slash_commands.overview(self._session_id)

    def _show_footer(self, footer: str | None) -> None:
        if footer != self._footer:
            self._footer = footer
            self._tell("footer", text=footer)

    def _tell(self, kind: str, **fields: object) -> None:
        if kind in self._shows:
            self._send({"type": kind, "session": self._session_id, **fields})
