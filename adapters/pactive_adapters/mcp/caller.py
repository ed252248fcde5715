"""Runs an MCP client's calls, with the rights of the session or the run that it belongs to."""

import os
import threading
from typing import Any

import pactive_core
from pactive_core import LedgerError, PactiveError, adapter


class Caller:
    """Makes the calls of one client. The library loads when it is first needed."""

    def __init__(self, assistant: str | None) -> None:
        self._opening = threading.Lock()
        self._opened: pactive_core.Pactive | None = None
        self._assistant = assistant
        self._own_id = self._id_of(assistant)

    def call(self, name: str, arguments: dict[str, Any] | None) -> "pactive_core.ToolReply":
        try:
            pactive = self._library()
            # Asked at each call, since a server outlives the conversation in which it started.
            session = pactive.sessions.of_process(os.getppid())
            name_now = pactive.name_of(self._own_id) if self._own_id else self._assistant
        except PactiveError as error:
            return pactive_core.ToolReply.of(error)
        run_id = os.environ.get("PACTIVE_RUN_ID") or adapter.UNKNOWN_RUN
        caller = session or pactive.as_agent(run_id=run_id, assistant=name_now)
        return caller.tools.call(name, arguments)

    def _library(self) -> "pactive_core.Pactive":
        with self._opening:
            self._opened = self._opened or pactive_core.Pactive()
            return self._opened

    def _id_of(self, assistant: str | None) -> str | None:
        """Return the assistant's id, or refuse an unknown name. `default` is made on first use."""
        if assistant is None or assistant == "default":
            return None
        pactive = self._library()
        try:
            return pactive.assistants.get(assistant).id if pactive.prepare(wait=False) else None
        except LedgerError:
            return None  # Each call names the damage, and works again after the repair.
