"""Base classes for targets that start a host for one turn and read its events."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from typing import IO, Any, Generic, Literal, TypeVar

from msgspec.structs import replace

from pactive_adapters.bindings import first_option, keys_in
from pactive_adapters.command import CommandTarget, failure_of
from pactive_adapters.json_lines import decoded
from pactive_adapters.long_lines import GAP, shortened
from pactive_adapters.plugin_files import bridge_variable
from pactive_adapters.steering import Route, Steerer, Steers
from pactive_core import (
    Answer,
    Arrived,
    Binding,
    Ended,
    Handover,
    Host,
    Limited,
    NotSent,
    Receipt,
    RunSettings,
    StoredCommand,
    WindowUsed,
)
from pactive_core.adapter import Entry, Finished, Meter, Stop, Turn, environment, without_reasoning

E = TypeVar("E")

_TOO_LONG_MEMO = "(too long)"
"""Kept in place of a conversation that has become too long for the model."""
_TOO_LONG_NOW = "the conversation is too long for the model, so the next run starts a new one"
_TOO_LONG_BEFORE = "it began a new conversation, since the last one was too long for the model"
_NOT_OPENED = "the host did not open the conversation {}, so the next run starts a new one"
# Providers have no common code for this error, and hosts pass on only its message.
_TOO_LONG_ERROR = (
    r"(prompt|input|conversation) (is )?too long|request_too_large|^413\b"
    r"|context[ _-]?(length|window|size|limit)|(maximum|max|range of) (prompt|input) length"
    r"|prompt exceeds|input token count|model token limit|reduce the length of the messages"
)


class TurnReader(Turn, ABC, Generic[E]):
    """What a host's events have shown of a turn so far. Each host has a subclass."""

    stop: Stop | None = None
    """How the turn ended. Once it is set, the host has a few seconds to exit."""
    detail: str | None = None
    conversation: str | None = None
    """What the host needs to go on with this conversation. Set it by the time of `arrived`."""
    limit: Limited | None = None
    """Set if the model's service has ended the turn, or the host would only wait and try again.
    The turn is then over, and the host is stopped if it does not exit."""
    too_long = False
    """The host said that the conversation no longer fits the model. Providers' usual error
    messages are recognized without it."""

    has_worked = False
    """The model has said something or called a tool, so the prompt must never go out again."""
    estimates_cost = False
    """Use list prices where the host gave no cost. A turn that was cut short always does."""
    model: str | None = None
    """The model that `note_model` was last told of."""
    has_no_tools = False
    """The host's tools were withheld, so a call that it refused is no failure."""

    def __init__(self, event_type: type[E], access: str | None = None) -> None:
        super().__init__()
        self.access = access
        self.meter = Meter()
        self.denied_tools: list[str] = []
        """The tools that the host refused to run. They fail the turn, unless it may only read."""
        self.notes: list[str] = []
        """What a person should know of the turn, however it ends. It goes into the detail."""
        self.entries: list[Entry] = []
        self.windows: list[WindowUsed] = []
        """This and `entries` are passed on, and emptied, after each event."""
        self.steers = Steers()
        self._event_type = event_type

    @abstractmethod
    def read(self, event: E) -> None:
        """Take in one of the host's events."""

    @abstractmethod
    def answer_in(self, event: E) -> str:
        """Return the text of the event that may become the answer, and so must not be cut."""

    @property
    def is_over(self) -> bool:
        return bool(self.stop or self.limit)

    @property
    def failing_denials(self) -> tuple[str, ...]:
        """The refused tools that fail the turn, however it goes on."""
        is_expected = self.has_no_tools or self.access == "read"
        return () if is_expected else tuple(dict.fromkeys(self.denied_tools))

    def note_model(self, model: str | None) -> None:
        """Add the model to the transcript, if it is another than the last."""
        if model and model != self.model:
            self.model = model
            self.entries.append(Entry("model", model))

    def note_steer(self, run_id: str, answer: str = "") -> None:
        """Note that a later message is in the turn, after `answer` if the model had finished."""
        self.steers.arrive(run_id, answer)
        # Only this conversation has the message, so a limit must not make the turn start anew.
        self.text, self.has_worked = "", True

    def read_line(self, line: bytes) -> None:
        if (event := decoded(line, self._event_type)) is not None:
            self.read(event)

    def shorten(self, line: IO[bytes]) -> bytes:
        """Return a long line with its long texts cut, or whole if one of them may be the answer."""
        event = decoded(short := shortened(line), self._event_type)
        return line.read() if event is not None and GAP in self.answer_in(event) else short

    def last_receipt(self, finished: Finished) -> Receipt:
        """How the turn ended, by its events if they say so, and else by how its process did."""
        said = finished.stderr.strip()
        if not (denied := self.failing_denials):
            who = "a turn that a stranger woke was" if self.has_no_tools else "--access read"
            self.notes += (f"{who} refused {tool}" for tool in dict.fromkeys(self.denied_tools))
        if self.limit:
            has_worked = self.has_worked or self.limit.has_worked
            return replace(self.limit, has_worked=has_worked, usage=self.meter.usage(estimate=True))
        if self.stop is None:
            failure = failure_of(finished, said) or Ended("failed", "cut-off", said)
            if isinstance(failure, NotSent):
                return failure
            return replace(failure, usage=self.meter.usage(estimate=True))
        self.usage = self.meter.usage(estimate=self.estimates_cost)
        last = self.ending(self.stop, self.detail)
        if isinstance(last, Answer) and denied:
            return replace(last, denied_tools=denied)
        if isinstance(last, Answer) and not without_reasoning(last.text).strip():
            return Ended("failed", "empty", said or "the host gave no answer", self.usage)
        return last


class EventTarget(CommandTarget):
    """A target that judges a turn by the host's events, since hosts exit 0 after errors too."""

    access_levels: tuple[Literal["read", "ask", "write"], ...] = ()  # Each host has its own.
    reports_usage = True
    continues = takes_model = resumes = True
    reports_on_interrupt = False
    """The host reports the turn's whole usage at SIGINT, which it does not at SIGTERM."""

    def warnings(self, binding: Binding) -> list[str]:
        return []

    @abstractmethod
    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[Any]]:
        """Return the command for a headless turn with pactive's tools, and a reader of its events.

        The handover has a memo only if the turn is to go on with the conversation that its first
        line names.
        """

    def route_into(self, seen: TurnReader[Any]) -> Route | None:
        """Return the way for later messages into this turn, if the host has one."""
        return None

    def deliver(self, handover: Handover) -> list[Receipt]:
        stored, continues = handover.binding.command, bool(handover.binding.options.get("continue"))
        assert stored
        stored = replace(stored, env=stored.env | bridge_variable())
        starts_anew = handover.memo == _TOO_LONG_MEMO
        kept = (handover.memo or "").partition("\n")[0] if continues else None
        if handover.conversation and handover.conversation != kept:
            # The turn goes on where its run left off, which is not where the binding's memo is.
            handover, starts_anew = replace(handover, memo=handover.conversation), False
            continues = False
        elif starts_anew or not continues:
            handover = replace(handover, memo=None)
        command, seen = self.prepare(stored, handover, continues)
        seen.has_no_tools = handover.withhold_tools and self.can_withhold_tools(handover.binding)
        run = partial(
            handover.run_command, interrupt=self.reports_on_interrupt, shorten=seen.shorten
        )
        if route := handover.steering and self.route_into(seen):
            finished, last = _run_steered(run, command, handover, seen, route)
        else:
            finished = run(command, handover.prompt, partial(_pass_on, handover, seen))
            last = seen.last_receipt(finished)
        too_long = seen.too_long or _says_too_long(last)
        for note in [_TOO_LONG_BEFORE, *seen.notes] if starts_anew else seen.notes:
            last = with_detail(last, note)
        if continues and too_long:
            last = replace(with_detail(last, _TOO_LONG_NOW), memo=_TOO_LONG_MEMO)
        elif isinstance(last, Limited) and not last.has_worked:
            pass  # The prompt goes out again, so a conversation that holds only that is not kept.
        elif continues and seen.conversation:
            last = replace(last, memo=seen.conversation)
        elif continues and handover.memo and not finished.cut:
            # A conversation that the host would not open is given up, or every run would fail.
            last = replace(with_detail(last, _NOT_OPENED.format(kept)), memo="")
        return [last]


class HeadlessTarget(EventTarget):
    """A target that starts its host's own program."""

    host: Host
    default_home: str
    """The host's home under the user's, unless the first of `home_variables` names another."""
    model_options: Collection[str] = ("--model",)

    def command(self, args: Sequence[str]) -> Sequence[str]:
        return [self.host.binary(), *args]

    def access_options(self, level: str) -> Collection[str]:
        """Return the host's options that would undo that `--access`."""
        return ()

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        stored, access = binding.command, settings.access
        assert stored
        if settings.model and (option := first_option(stored, self.model_options)):
            return f"the argument {option} conflicts with pactive's --model"
        if access and (option := first_option(stored, self.access_options(access))):
            return f"the argument {option} conflicts with --access {access}"
        return None

    def credentials(self, binding: Binding) -> list[str]:
        assert binding.command
        return [self.home(binding.command), *keys_in(environment(binding.command))]

    def home(self, stored: StoredCommand) -> str:
        """Return the folder in which that command's host keeps its settings and its login."""
        env = environment(stored)
        users = env.get("HOME") or os.path.expanduser("~")
        named = env.get(self.home_variables[0]) or f"~/{self.default_home}"
        home = re.sub("^~(?=/|$)", lambda _: users, named)
        return os.path.realpath(os.path.join(stored.cwd, home))


def with_detail(receipt: Receipt, more: str) -> Receipt:
    """Return the receipt with `more` at the end of its detail, if it ends a turn."""
    if not isinstance(receipt, Answer | Ended | Limited):
        return receipt
    return replace(receipt, detail=f"{receipt.detail}; {more}" if receipt.detail else more)


def _pass_on(handover: Handover, seen: TurnReader[Any], line: bytes) -> bool:
    """Read one line, report what is new, and return whether the turn is over."""
    before, had_arrived = seen.meter.usage(), seen.arrived
    seen.read_line(line)
    if seen.arrived and not had_arrived:
        handover.report(Arrived(conversation=seen.conversation))
    while seen.entries:
        handover.transcribe(seen.entries.pop(0))
    while seen.windows:
        handover.report(seen.windows.pop(0))
    if seen.meter.usage() != before:
        handover.note_usage(seen.meter)
    return seen.is_over


def _run_steered(
    run: Callable[..., Finished],
    command: StoredCommand,
    handover: Handover,
    seen: TurnReader[Any],
    route: Route,
) -> tuple[Finished, Receipt]:
    """Run a turn that later messages may join. Returns how its process and how the turn ended."""

    def read_line(line: bytes) -> bool:
        _pass_on(handover, seen, line)
        route.read_line(line)
        steerer.report_news(seen.conversation)
        return seen.is_over and not route.expects_more

    with closing(Steerer(handover, route, seen.steers)) as steerer:
        more_input = lambda: steerer.more_input(seen.is_over)  # noqa: E731
        finished = run(*route.start(command, handover.prompt), read_line, more_input=more_input)
    return finished, steerer.whole(seen.last_receipt(finished), seen.failing_denials)


def _says_too_long(receipt: Receipt) -> bool:
    """Whether the model said that its input is too long. Other details may quote the agent."""
    if not (isinstance(receipt, Ended) and receipt.reason == "model-error"):
        return False
    return bool(re.search(_TOO_LONG_ERROR, receipt.detail or "", re.IGNORECASE))
