"""Reads the errors of an ACP agent. The protocol has a code only for a missing login."""

import re

import acp
from pydantic import ValidationError

from pactive_adapters.service_errors import ServiceError

_AUTH_REQUIRED = -32000


class CannotRun(Exception):
    """The agent cannot run the turn as the run asks, so it must not get the prompt."""


def service_error(error: Exception) -> ServiceError | None:
    """Return the error as that of a request to the model, which it may have been."""
    if not isinstance(error, acp.RequestError):
        return None
    details = error.data.get("details") if isinstance(error.data, dict) else None
    message = details if isinstance(details, str) else str(error).removeprefix("Internal error: ")
    # Some agents use that code for any error of their own.
    if error.code == _AUTH_REQUIRED and re.search(r"(?i)auth|log ?in|api.key", message):
        return ServiceError(message, 401)
    # Gemini CLI gives the status as the code, and 500 for an error that has none.
    is_status = 400 <= error.code < 600 and error.code != 500
    return ServiceError(message, status_in(message) or (error.code if is_status else None))


def status_in(message: str) -> int | None:
    """Return the status in the body of an error from Google, which gives 400 for a bad key."""
    found = re.search(r'"code\\?": ?([45]\d\d)\b', message)
    return 401 if "API_KEY_INVALID" in message else int(found[1]) if found else None


def described(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return f"its reply is not understood at {where}: {first['input']!r:.200}"
    data = getattr(error, "data", None)
    return f"{error} ({data})" if data else str(error)
