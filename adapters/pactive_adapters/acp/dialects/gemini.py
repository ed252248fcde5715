"""Gemini CLI, which reports usage only for a turn that ends well, and its retries as thoughts."""

import os
import re

from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.errors import status_in
from pactive_adapters.acp.listener import Listener
from pactive_adapters.acp.saved_chats import bring_geminis
from pactive_adapters.service_errors import ServiceError

_RETRY = r"(?s)\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d+)s\.\.\.\s*"
"""The thought that tells of a retry. The model's own cannot match, as they begin with `**`."""
_MOST_ATTEMPTS = 3
_LONGEST_BACK_OFF_SECONDS = 40
"""Its own longest wait between attempts. A longer one is the service's demand."""


class GeminiDialect(Dialect):
    def prepare(self) -> list[str]:
        # It refuses to read outside its workspace, and does not ask.
        folders = (f"--include-directories={each}" for each in self.request.attachments)
        return ["--allowed-tools=mcp_pactive_*", *folders]

    async def bring_here(self, session_id: str) -> None:
        bring_geminis(session_id, os.getcwd(), os.environ)

    def read_thought(self, text: str, listener: Listener) -> None:
        if not (retry := re.fullmatch(_RETRY, text)):
            return
        attempts, message, seconds = int(retry[1]), retry[2], int(retry[3])
        told = seconds * 1000 if seconds > _LONGEST_BACK_OFF_SECONDS else None
        code = "TRANSPORT" if "fetch failed" in message else None
        error = ServiceError(message, status_in(message), code, provider_retry_after_ms=told)
        listener.note_retry(error, gives_up=bool(told) or attempts >= _MOST_ATTEMPTS)

    def read_context_size(self, tokens: int, listener: Listener) -> None:
        # It comes after each request, and is that request's input and output in one number.
        listener.usage.by_dialect.add(listener.usage.model, input=tokens)
        listener.emit_usage()
