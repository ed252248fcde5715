"""`Target`, the interface through which prompts reach an agent, and what its methods are given."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Custody, Refusal
from pactive_core.model.events.settings import NO_SETTINGS, Access, RunSettings, StoredCommand
from pactive_core.model.round import Delivery
from pactive_core.model.runs.receipts import Receipt

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Finished
    from pactive_core.runtime.adapters.metering import Meter
    from pactive_core.runtime.adapters.transcript import Entry
    from pactive_core.runtime.process.lines import Shorten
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
        shorten: "Shorten | None" = None,
        more_input: Callable[[], bytes | None] | None = None,
    ) -> "Finished": ...


class Steering(Protocol):
    """The owner's messages that may join a running turn. Those not taken get their own turns."""

    def take(self) -> tuple[str, str] | None:
        """Claim the next one, if any is due, and return its run's id and the text to send.

        It never waits. None is due before the turn's own `Arrived`.
        """

    def report(self, run_id: str, receipt: Receipt) -> None:
        """Record `Arrived` once the host shows the text in the turn, or `NotSent` if it never will.

        With neither, the run closes as `unknown`. The turn's own answer and usage cover it.
        """


class NotReady(Struct, frozen=True):
    """Why a target cannot take a prompt now."""

    detail: str
    reason: Refusal | Literal["no-session"] = "unreachable"
    patience: float | None = None
    """The seconds after which a late run is sent anyway. Set it if the reason is only a hint."""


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
    transcribe: "Callable[[Entry], None]" = lambda entry: None
    """Adds an entry to the run's transcript."""
    settings: RunSettings = NO_SETTINGS
    """The task's, over the binding's. The target applies `access` and `model`."""
    conversation: str | None = None
    """The conversation in which the turn must go on, as an earlier `Arrived` named it."""
    withhold_tools: bool = False
    """A stranger woke the turn. If the target `can_withhold_tools`, it offers only pactive's."""
    attachments: tuple[str, ...] = ()
    """The folders of the files that came with the prompt, which the agent must be able to read."""
    steering: Steering | None = None
    """Set if later messages may join the turn. A target that cannot do that ignores it."""


class BaseTarget:
    """What a `Target` and an `AsyncTarget` share: all that needs no I/O."""

    custody: Custody = "process"
    """Who ends a turn: `deliver` itself, a later `poll`, or its deadline."""
    reports_usage = False
    reports_cost = True
    """Whether its usage, if it reports any, has a cost."""
    needs_command = False
    continues = False
    """Whether it can keep one conversation, if the binding's option `continue` is set."""
    in_pane = False
    """Whether its agent is in a pane of the fleet: one conversation, which no file declares."""
    home_variables: tuple[str, ...] = ()
    """The variables that name its host's home, which a stored command keeps."""
    access_levels: tuple[Access, ...] = ()
    """The values of `--access` that it can enforce."""
    takes_model = False
    """Whether it applies `--model`."""
    resumes = False
    """Whether it can go on with a `Handover.conversation`."""

    def command(self, args: Sequence[str]) -> Sequence[str] | None:
        """The command to store, for a target that starts its own program with the user's `args`."""
        return None

    def warnings(self, binding: Binding) -> Iterable[str]:
        """What to tell the person who makes this binding."""
        return ()

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        """Say what in the binding conflicts with `settings.access` or `settings.model`."""
        return None

    def can_withhold_tools(self, binding: Binding) -> bool:
        """Whether it can run a turn with none of its host's tools, whatever the binding allows."""
        return False

    def credentials(self, binding: Binding) -> Iterable[str]:
        """Whatever tells this binding's login from others with this host: its home, and its keys.

        A usage limit holds all runs with the same. Only a digest is stored.
        """
        return ()

    def terminal_command(
        self, binding: Binding, conversation: str, settings: RunSettings
    ) -> StoredCommand | None:
        """The command that opens a conversation in the host's own terminal, if it has one."""
        return None


class Target(BaseTarget, ABC):
    """Delivers prompts to one kind of agent. It never touches the ledger.

    `ready`, `deliver` and `poll` are called on threads of their own, with no lock held.
    """

    def ready(self, binding: Binding) -> NotReady | None:
        """Say why not to send now, if so. It is asked before the claim, and must send nothing."""
        return None

    @abstractmethod
    def deliver(self, handover: Handover) -> Iterable[Receipt]:
        """Send the prompt, once. Receipts that a generator yields are recorded as they come.

        An exception closes the run as `unknown`.
        """

    def poll(self, binding: Binding, run_id: str, memo: str | None) -> Iterable[Receipt]:
        """Return a turn's new receipts. Under `poll` custody, rounds ask until its deadline."""
        return ()


Receipts = Awaitable[Iterable[Receipt]] | AsyncIterable[Receipt]


class AsyncTarget(BaseTarget, ABC):
    """A target for `AsyncPactive`, whose `ready`, `deliver` and `poll` run on the caller's loop."""

    async def ready(self, binding: Binding) -> NotReady | None:
        """Say why not to send now, if so. It is asked before the claim, and must send nothing."""
        return None

    @abstractmethod
    def deliver(self, handover: Handover) -> Receipts:
        """Send the prompt, once. Write it as a coroutine or as an async generator.

        Its task is cancelled when the run is stopped or times out.
        """

    async def poll(self, binding: Binding, run_id: str, memo: str | None) -> Iterable[Receipt]:
        """Return a turn's new receipts. Under `poll` custody, rounds ask until its deadline."""
        return ()
