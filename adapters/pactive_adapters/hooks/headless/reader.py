"""Reads a headless turn of Claude Code from its `stream-json` events."""

from datetime import UTC, datetime, timedelta

from pactive_adapters import approvals
from pactive_adapters.headless import TurnReader, with_detail
from pactive_adapters.hooks.background import unfinished
from pactive_adapters.hooks.headless.access import WRITING_TOOLS, sandbox_note
from pactive_adapters.hooks.headless.stream import (
    AnyEvent,
    ApiEvent,
    Assistant,
    Block,
    Delta,
    Event,
    Message,
    Partial,
    RateLimitChange,
    Result,
    System,
    Tokens,
    User,
)
from pactive_adapters.hooks.headless.usage import UsageCount
from pactive_adapters.hooks.limits import reason_of
from pactive_adapters.service_errors import LONGEST_WAIT
from pactive_adapters.tool_calls import call_entry
from pactive_core import Answer, Limited, Receipt
from pactive_core.adapter import Entry, Finished, Stop, shell_word

_STOPS: dict[str | None, Stop] = {"max_tokens": "cut-off", "refusal": "refusal"}
# The host renews a login after one refusal, and turns to its fallback model after three.
_TRIES, _USUAL_TRIES = {"login": 2}, 4


class _Calls:
    """Makes the entries for calls of tools and for their results."""

    def __init__(self, entries: list[Entry]) -> None:
        self.offered: list[str] | None = None
        self.unoffered: dict[str, None] = {}
        """The tools that failed because the model did not have them, in order."""
        self.denied_by_person: set[str] = set()
        """The ids of the calls to which the person said no."""
        self._entries = entries
        self._running: dict[str, str] = {}

    def start(self, call: Block) -> None:
        self._running[call.id] = call.name
        self._entries.append(call_entry(call.name, call.input))

    def finish(self, blocks: list[Block]) -> None:
        for result in (block for block in blocks if block.type == "tool_result"):
            tool, said = self._running.pop(result.tool_use_id, None), result.content
            text = said if isinstance(said, str) else "\n".join(part.text for part in said)
            self._entries.append(Entry("result", text, tool, failed=result.is_error))
            if result.is_error and approvals.DENIED in text:
                self.denied_by_person.add(result.tool_use_id)
            if result.is_error and tool and self.offered and tool not in self.offered:
                self.unoffered[tool] = None


class ClaudeReader(TurnReader[AnyEvent]):
    """A headless turn. Background work that ends starts another, so results may be several."""

    estimates_cost = True

    def __init__(
        self,
        resumed: bool,
        access: str | None = None,
        sandbox_fault: str | None = None,
        is_saved: bool = True,
    ) -> None:
        super().__init__(AnyEvent, access)  # type: ignore[arg-type]
        self._sandbox_fault, self._is_saved = sandbox_fault, is_saved
        self._calls = _Calls(self.entries)
        self._resets_at: datetime | None = None
        self._error: Assistant | None = None
        """The error that is the main agent's latest message."""
        self._retried_limit: Limited | None = None
        self._count = UsageCount(resumed)
        self._has_background_work = False
        self._interim: Stop | None = None
        """How a turn ended whose background work is still running."""
        self._reply_id = self._reply = ""
        self._cut_off_replies = ""
        """The host has the model go on after its output limit, and gives only the last part."""

    def read(self, event: AnyEvent) -> None:
        match event:
            case System():
                self._read_system(event)
            case Assistant(error=None):
                self._read_message(event, event.message)
            case Assistant():
                self.entries.append(Entry("note", _text_of(event.message)))
                self._error = self._error if event.parent_tool_use_id else event
            case User() if isinstance(event.message.content, list):
                self._calls.finish(event.message.content)
            case RateLimitChange():
                self.windows += event.rate_limit_info.windows()
                self._resets_at = event.rate_limit_info.reset()
            case Partial(event=ApiEvent(message=Message() as message)):
                self._read_message(event, message)
            case Partial(event=ApiEvent(delta=Delta() as delta, usage=Tokens() as tokens)):
                self._read_end_of_reply(event.parent_tool_use_id, delta, tokens)
            case Result() if event.num_turns or not event.is_error:
                # An error with no turn is a failure to start, as for a conversation that is gone.
                self._read_result(event)

    def answer_in(self, event: AnyEvent) -> str:
        if isinstance(event, Assistant) and not event.parent_tool_use_id:
            return _text_of(event.message)
        return (event.result or "") if isinstance(event, Result) else ""

    def last_receipt(self, finished: Finished) -> Receipt:
        if finished.exit_code == 0:
            self.stop = self.stop or self._interim
        if finished.cut == "lingered" and not self.stop:
            # It may have got through just as it was being stopped for waiting.
            self.limit = self.limit or self._retried_limit
        if self.access == "read" or self.has_no_tools:
            self.denied_tools[:0] = self._calls.unoffered
        last = super().last_receipt(finished)
        if self._interim and not self.stop:
            last = with_detail(last, unfinished(self.text))
        if isinstance(last, Answer) and last.denied_tools:
            last = with_detail(last, self._advice(last.denied_tools))
        return last

    def _advice(self, denied: tuple[str, ...]) -> str:
        if self.access == "write" and all(tool in WRITING_TOOLS for tool in denied):
            return "it may change only its own folder, and only as the host's settings allow"
        if self.access == "ask":
            return approvals.UNANSWERED
        flag = shell_word(f"--allowedTools={','.join(denied)}")
        either = "" if self.access else "give it --access write, or "
        return f"To allow that, {either}bind it again and add {flag} after --"

    def _read_system(self, event: System) -> None:
        if event.subtype == "init":
            self.stop = self._interim = None
            self._calls.offered = event.tools
            if self.access == "write":
                note = sandbox_note(event.sandbox_enabled, self._sandbox_fault)
                self.notes = [note] if note else []
        elif event.subtype == "background_tasks_changed":
            self._has_background_work = not all(task.ambient for task in event.tasks)
        elif event.subtype == "api_retry":
            self._read_retry(event)

    def _read_retry(self, retry: System) -> None:
        """End a turn that would only wait. If the host gets through in a moment, it goes on."""
        status, wait = retry.error_status, timedelta(milliseconds=retry.retry_delay_ms)
        said = f"HTTP {status} ({retry.error})" if status else "no reply from the model's service"
        self.entries.append(Entry("note", f"try {retry.attempt} failed: {said}"))
        reason = reason_of(str(retry.error), status) or (None if status else "offline")
        if reason and (wait > LONGEST_WAIT or retry.attempt >= _TRIES.get(reason, _USUAL_TRIES)):
            asked = datetime.now(UTC) + wait if wait > LONGEST_WAIT else None
            resets_at = (self._resets_at or asked) if reason == "usage-limit" else None
            self.limit = self._retried_limit = Limited(reason, self.has_worked, resets_at, said)

    def _arrive(self, event: Event) -> None:
        self.arrived, self.conversation = True, event.session_id if self._is_saved else None

    def _read_message(self, event: Event, message: Message) -> None:
        self._arrive(event)
        self.has_worked |= any(block.text or block.name for block in message.content)
        self._count.add_message(event.parent_tool_use_id, message)
        self.meter, self.limit = self._count.meter(), None
        self.note_model(message.model)
        for block in message.content:
            if block.text:
                self.entries.append(Entry("text", block.text))
            elif block.name:
                self._calls.start(block)
        if event.parent_tool_use_id is None:
            so_far = self._reply if message.id == self._reply_id else ""
            self._reply_id, self._reply, self._error = message.id, so_far + _text_of(message), None

    def _read_end_of_reply(self, agent: str | None, delta: Delta, tokens: Tokens) -> None:
        self._count.update_latest(agent, tokens)
        self.meter = self._count.meter()
        if agent is None:
            if delta.stop_reason == "max_tokens":
                self._cut_off_replies += self._reply
            elif delta.stop_reason == "tool_use":
                self._cut_off_replies = ""
            self._reply = ""

    def _read_result(self, result: Result) -> None:
        self._count.add_result(result)
        self.meter = self._count.meter()
        for denial in result.permission_denials:
            if denial.tool_use_id not in self._calls.denied_by_person:
                self.denied_tools.append(denial.tool_name)
            elif (note := approvals.denied_note(denial.tool_name)) not in self.notes:
                self.notes.append(note)
        is_aborted = result.terminal_reason.startswith("aborted")
        if not is_aborted:
            self.limit = self._limit_in(result)
        if not self.limit:
            self._arrive(result)
        if is_aborted:
            return  # Only a signal does this, and whoever sent it knows why.
        self.text, self._cut_off_replies = self._cut_off_replies + (result.result or ""), ""
        self.too_long = result.terminal_reason in ("prompt_too_long", "blocking_limit")
        stop, self.detail = _STOPS.get(result.stop_reason, "completed"), None
        if result.is_error:
            stop = _STOPS.get(result.stop_reason, "error")
            self.detail = result.result or "; ".join(result.errors) or result.terminal_reason
        if stop == "completed" and self._has_background_work:
            self._interim = stop
        else:
            self.stop = stop

    def _limit_in(self, result: Result) -> Limited | None:
        if not (result.is_error and self._error):
            return None
        status = self._error.api_error_status or result.api_error_status
        reason = reason_of(self._error.error, status, result.result or "")
        resets_at = self._resets_at if reason == "usage-limit" else None
        return reason and Limited(reason, self.has_worked, resets_at, result.result)


def _text_of(message: Message) -> str:
    return "".join(block.text for block in message.content)
