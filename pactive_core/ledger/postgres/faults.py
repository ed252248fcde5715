"""Turns what libpq and the server report into errors that name the cause and the next step."""

import re

from pactive_core.errors import LedgerBusy, LedgerError, LedgerUnreachable

OLDEST_SERVER = 14
"""The first with `idle_session_timeout`, which frees the lock of a frozen process."""

_PASSWORD = "Give the right one in the URL, or in libpq's passfile (~/.pgpass, with mode 0600)."
_NEXT_STEPS_AT_LOGIN = {
    "password authentication failed": _PASSWORD,
    "no password supplied": _PASSWORD,
    "does not exist": "Create it, or correct the URL. pactive creates only its tables.",
    "pg_hba.conf": "Let this user in from this machine, in the server's pg_hba.conf.",
    "permission denied": "Grant this user CONNECT on the database.",
    "invalid": "Correct the URL.",
}
_IN_ANY_LANGUAGE = "Check the URL's user, password and database, and the server's pg_hba.conf."
# libpq gives no SQLSTATE for a failed login, and the server may speak any language. But a refusal
# that lasts quotes the name or the value at fault, and one that passes ("starting up") quotes none.
_LASTS = r'[^\s:]+ ?:  .*["«»„“”「]|fe_sendauth: no password|(.*: )?invalid [\w" ]*value:? "'
_PASSES = r"too many connections|not currently accepting"
_NEXT_STEPS = {
    "42501": "The user needs CREATE on the schema for the first write, and then SELECT, INSERT,"
    " UPDATE and DELETE on the tables pactive_*.",
    "25006": "The database or this user is set to be read-only. Nothing was written.",
    "53100": "Free some space on the server, and try again. Nothing was written.",
}
_NO_TABLE, _LOCK_TIMEOUT, _DOUBLE_KEY = "42P01", "55P03", "23505"


class NoTables(LedgerError):
    """A table is missing, as all are before the first write."""


class Silent(LedgerUnreachable):
    """The server did not answer in time. Its end of the connection may still be open."""


def at_login(url: str, message: str, *, timed_out: bool) -> LedgerError:
    """Return the error for a failed connection. One that waiting may mend is unreachable."""
    reason = message.partition("\n")[0].rpartition("failed: ")[2]
    cause = f"cannot connect to {url}: {reason.removeprefix('FATAL:').strip()}"
    if re.match(_LASTS, reason) and not re.search(_PASSES, reason):
        steps = (step for words, step in _NEXT_STEPS_AT_LOGIN.items() if words in reason)
        return LedgerError(cause, next(steps, _IN_ANY_LANGUAGE))
    kind = Silent if timed_out else LedgerUnreachable
    return kind(cause, "Check the URL, the network, and that the server runs.")


def lost(url: str, reason: str, *, in_doubt: bool, timed_out: bool) -> LedgerUnreachable:
    """Return the error for a connection that has ended."""
    error = (Silent if timed_out else LedgerUnreachable)(
        f"lost the connection to {url}: {reason}",
        "The change may or may not have been recorded: look before you make it again."
        if in_doubt
        else "The ledger is as it was. Try again.",
    )
    error.in_doubt = in_doubt
    return error


def refused(url: str, code: str, message: str) -> LedgerError:
    """Return the error for a statement that the server refused, by its SQLSTATE."""
    cause = f"{url} refused: {message}"
    if code == _NO_TABLE:
        return NoTables(cause, "If a restore is under way, wait for its end.")
    if code == _LOCK_TIMEOUT:
        return LedgerBusy(cause, "Another session has locked a table. Nothing was written.")
    if code == _DOUBLE_KEY:
        return LedgerBusy(
            f"another process wrote to {url} without the lock",
            "Nothing was written. If a pooler is in between, it must be in session mode.",
        )
    return LedgerError(cause, _NEXT_STEPS.get(code, "The ledger is as it was."))
