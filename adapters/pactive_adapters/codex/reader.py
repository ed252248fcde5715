"""Reads a turn from the lines that `client.py` passes on."""

from contextlib import suppress

import msgspec

from pactive_adapters.codex import limits
from pactive_adapters.codex.calls import Calls, is_call
from pactive_adapters.codex.events import Error, Event, Item, Params, SavedRequest, Tokens, Turn
from pactive_adapters.codex.usage import TokenCounter
from pactive_adapters.headless import TurnReader
from pactive_core import Ended, Limited, NotSent, Receipt, WindowUsed
from pactive_core.adapter import Entry, Finished

_NOT_THE_MODELS = ("userMessage", "hookPrompt", "contextCompaction")
_HOW_TO_ALLOW = {
    None: "To let it edit and run commands in its folder, bind with --access write",
    "write": "To let it write elsewhere, use the network or call other MCP tools, change"
    " sandbox_workspace_write or mcp_servers in Codex's config.toml",
}


class CodexReader(TurnReader[Event]):
    estimates_cost = True

    def __init__(self, access: str | None, resumed: str | None) -> None:
        super().__init__(Event, access)
        self._resumed = resumed
        self._calls, self._tokens = Calls(self.entries), TokenCounter(self.meter)
        self._turns: dict[str, str] = {}
        """The latest turn of each thread, of those that began in this run."""
        self._last_limit: Limited | None = None
        self._last_windows: list[WindowUsed] = []
        self._reset_minute: float | None = None
        self._refusal: str | None = None
        self._final_parts: list[str] = []
        """The model's latest messages in a row, less those that it has marked as remarks."""
        self._has_failed = False
        """Codex then still saves the messages that waited, though no request has had them."""

    def read(self, event: Event) -> None:
        method, params = event.method, event.params
        if not method:
            self._read_saved(event)
        elif event.id is not None:
            self._calls.refused[method] = None  # The client refuses whatever Codex asks.
        elif method.startswith("pactive/"):
            self._read_client(method, params)
        elif params.item:
            self._read_item(method, params.item, params.thread_id == self.conversation)
        elif params.turn:
            self._read_turn(method, params.turn, params.thread_id)
        elif method == "error" and params.error:
            self.entries.append(Entry("note", _described(params.error)))
            if params.thread_id == self.conversation:
                self._has_failed = not params.will_retry
                self._note_limit(params.error)
        else:
            self._read_usage(params)

    def answer_in(self, event: Event) -> str:
        item = event.params.item
        return item.text if item and item.type == "agentMessage" else ""

    def last_receipt(self, finished: Finished) -> Receipt:
        if self._refusal and not self.arrived:
            return self._refused(self._refusal)
        if finished.cut == "lingered" and self.stop == "aborted":
            # Codex may have got through just as it was being stopped for waiting.
            self.limit = self._last_limit
        self.denied_tools = list(self._calls.refused)
        if self.denied_tools and self.access != "read":
            self.notes.append(_HOW_TO_ALLOW[self.access])
        return super().last_receipt(finished)

    def _refused(self, why: str) -> Receipt:
        if "active writer" in why:
            self.conversation = self._resumed
            return NotSent("its conversation is open in another Codex")
        what = "continue the conversation" if self._resumed else "start the turn"
        return Ended("failed", "host-error", f"Codex could not {what}: {why}")

    def _read_client(self, method: str, params: Params) -> None:
        if method == "pactive/starting":
            self.meter.load_prices()  # Codex gives no cost, and says nothing while it starts.
        elif method == "pactive/refused":
            self._refusal = params.message
        elif method == "pactive/unsteered" and params.message:
            self.steers.refuse(params.message)
        elif method == "pactive/reset":
            self._reset_minute = params.minute
        elif params.sandbox and params.model:
            self.conversation, self._calls.sandbox = params.thread_id, params.sandbox
            if not self._resumed:
                self._tokens.start_from(params.thread_id, Tokens())
            self._use_model(params.thread_id, params.model)
            self.notes += filter(None, [params.message])

    def _read_turn(self, method: str, turn: Turn, thread_id: str) -> None:
        if method == "turn/started":
            self._turns[thread_id] = turn.id
            self.arrived |= thread_id == self.conversation
        elif method == "turn/completed" and thread_id == self.conversation:
            self._end(turn)

    def _read_usage(self, params: Params) -> None:
        thread_id = params.thread_id
        if params.usage:
            self._tokens.add_request(thread_id, params.usage)
        elif params.token_usage and params.turn_id == self._turns.get(thread_id):
            self._tokens.add_total(thread_id, params.token_usage)
        elif params.token_usage:  # A resumed thread repeats its total, under an earlier turn's id.
            self._tokens.start_from(thread_id, params.token_usage.total)
        elif params.rate_limits:
            self._last_windows = limits.windows_of(params.rate_limits)
            self.windows += self._last_windows
        elif params.to_model:
            self._use_model(thread_id, params.to_model)

    def _use_model(self, thread_id: str, model: str) -> None:
        self._tokens.models[thread_id] = model
        self.note_model(model)

    def _read_item(self, method: str, item: Item, is_own: bool) -> None:
        if is_own and is_call(item) and method != "item/completed":
            self.text = ""  # What the model says before a call is not its answer.
        if method == "rawResponseItem/completed":
            self._read_raw(item)
            return
        if item.client_id and is_own and method == "item/completed" and not self._has_failed:
            self.note_steer(item.client_id, self.text)
        if is_own and item.type not in ("agentMessage", "reasoning"):
            self._final_parts = []
        if item.type in _NOT_THE_MODELS:
            return
        self.has_worked |= item.type != "reasoning"
        if method == "item/started":
            self.limit = None if is_own else self.limit
            self._calls.start(item)
        elif item.type == "agentMessage":
            self.entries.append(Entry("text", item.text))
            if is_own:
                self._final_parts += [item.text] if item.phase != "commentary" else []
                self.text = "\n\n".join(self._final_parts) or item.text
        else:
            self._calls.finish(item)
        if item.model:
            threads = filter(None, (item.agent_thread_id, *item.receiver_thread_ids))
            self._tokens.models |= dict.fromkeys(threads, item.model)

    def _read_raw(self, item: Item) -> None:
        if item.call_id:
            self.has_worked = True
            self._calls.read_raw(item)

    def _read_saved(self, event: Event) -> None:
        with suppress(msgspec.DecodeError):
            if event.type == "response_item":
                self._read_raw(msgspec.json.decode(event.payload, type=Item))
            elif event.type == "token_usage_record" and self.conversation:
                request = msgspec.json.decode(event.payload, type=SavedRequest)
                self._tokens.add_request(self.conversation, request.usage)

    def _note_limit(self, error: Error) -> None:
        """Set the limit. If Codex tries again and gets through within moments, it is lifted."""
        reason = limits.reason_of(error)
        is_timed = reason == "usage-limit"
        resets_at = limits.reset_of(self._last_windows, self._reset_minute) if is_timed else None
        self.limit = reason and Limited(reason, self.has_worked, resets_at, _described(error))
        self._last_limit = self.limit or self._last_limit

    def _end(self, turn: Turn) -> None:
        if turn.status == "interrupted":
            self.stop = "aborted"
        elif turn.status == "completed":
            self.stop, self.limit = "completed", None
        else:
            error = turn.error or Error()
            self._note_limit(error)
            self.detail = _described(error) or None
            self.stop = "cut-off" if error.message.startswith("Incomplete response") else "error"
            self.too_long = error.codex_error_info == "contextWindowExceeded"


def _described(error: Error) -> str:
    return ": ".join(filter(None, (error.message, error.additional_details)))
