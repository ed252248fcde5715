"""Opens the library for a command."""

from collections.abc import Callable

from pactive_cli import output
from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import ClockStepped
from pactive_core.model.events.root import HOW_TO_GO_ON, RESTORED_IN_WORDS, Restored, SetAside
from pactive_core.model.time.durations import spoken
from pactive_core.pactive import Pactive

_opened: Pactive | None = None


def library(also: Callable[[Event], None] | None = None) -> Pactive:
    """Return the command's state root, which the first call opens.

    That call's `also` is given each appended event that is not warned of here.
    """
    global _opened

    def on_event(event: Event) -> None:
        if isinstance(event, SetAside):
            output.warn([f"the ledger's last line was torn, and is set aside in {event.file}"])
        elif isinstance(event, Restored):
            output.warn([f"{RESTORED_IN_WORDS}. {HOW_TO_GO_ON}"])
        elif isinstance(event, ClockStepped):
            step = spoken((event.before - event.at).total_seconds())
            output.warn([f"the clock was set back by {step}; tasks go on from the new time"])
        elif also:
            also(event)

    _opened = _opened or Pactive(on_event=on_event)
    return _opened
