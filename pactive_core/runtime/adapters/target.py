"""What an adapter implements, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from pactive_core.model.events.assistants import Binding, StoredCommand
from pactive_core.model.events.runs import Custody, Refusal
from pactive_core.model.round import Delivery
from pactive_core.model.runs.receipts import Receipt

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Finished
    from pactive_core.runtime.adapters.metering import Meter
    from pactive_core.runtime.process.runner import LineReader


class RunCommand(Protocol):
    def __call__(
        self,
        command: StoredCommand,
        stdin: str,
        read_line: "LineReader | None" = None,
        /,
        *,
        interrupt: bool = False,
    ) -> "Finished": ...


class NotReady(Struct, frozen=True):
    detail: str
    reason: Refusal | Literal["no-session"] = "unreachable"
    patience: float | None = None
    """For a mere hint: a run that is this many seconds late goes all the same."""


class Handover(Delivery, frozen=True):
    """A claimed prompt, with what a target needs to send it."""

    binding: Binding
    memo: str | None
    """What this target's last receipt with a `memo` said."""
    run_command: RunCommand
    """Runs a command with the text on its stdin. It is stopped at its timeout, when the run is
    cancelled, and by the next round if this process dies."""
    report: Callable[[Receipt], None]
    """Records a receipt at once, for a target that learns of it while a command runs."""
    note_usage: "Callable[[Meter], None]"
    """Keeps the turn's usage so far, so that it is counted even if this process dies."""


class Target(ABC):
    """Carries prompts to one kind of agent. It never touches the ledger.

    Its methods are called on threads of their own, with no lock held.
    """

    custody: Custody = "process"
    """Who ends a turn: `deliver` itself, a later `poll`, or its deadline."""
    reports_usage = False
    reports_cost = True
    """Its usage, if it reports any, has a cost."""
    needs_command = False
    continues = False
    """It can keep one conversation, if the binding's option `continue` is set."""
    home_variables: tuple[str, ...] = ()
    """The variables that name its host's home, which a stored command keeps."""

    def command(self, args: Sequence[str]) -> Sequence[str] | None:
        """The command to store, for a target that starts its own program with the user's `args`."""
        return None

    def ready(self, binding: Binding) -> NotReady | None:
        """Asked after the guards and before the claim. It must send nothing."""
        return None

    @abstractmethod
    def deliver(self, handover: Handover) -> Iterable[Receipt]:
        """Send the prompt, once. Receipts that a generator yields are recorded as they come.

        An exception closes the run as `unknown`.
        """

    def poll(self, binding: Binding, run_id: str, memo: str | None) -> Iterable[Receipt]:
        """Under `poll` custody, each round asks for news of a turn until its deadline."""
        return ()
