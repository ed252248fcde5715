"""Keeps a database's password from every program that pactive starts.

A child finds the database through its local folder, and the password in libpq's passfile.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from pactive_core.errors import PactiveError
from pactive_core.ledger.root import DATABASE_URL

PASSWORD = "PGPASSWORD"


def has_password(text: str) -> bool:
    """Return whether the text has a database's URL, or libpq's pairs, with a password."""
    return bool(re.search(r"postgres[\w+]*://[^/@]*:[^@]*@|password\s*=", text))


def without_database_url(variables: Mapping[str, str], stored_url: str = "") -> dict[str, str]:
    """Return the variables for a user's own program: all but pactive's URL and its password.

    `stored_url` is that of the local folder, if the variables name one in place of a URL.
    """
    url = variables.get(DATABASE_URL) or stored_url
    given = _password_in(url) if has_password(url) else ""
    password = given or (variables.get(PASSWORD, "") if url else "")
    return {
        name: value
        for name, value in variables.items()
        if name != DATABASE_URL
        and not (has_password(url) and url in value)
        and not (password and _holds(name, value, password))
    }


def child_environment() -> dict[str, str]:
    """Return this process's variables for a tool that pactive needs, with no database's password.

    A program may have taken its `database=` from a variable of any name.
    """
    variables = without_database_url(os.environ).items()
    return {
        name: value for name, value in variables if not (name == PASSWORD or has_password(value))
    }


def _password_in(url: str) -> str:
    from pactive_core.ledger.opening import address_of

    with suppress(PactiveError):  # Then pactive does not log in with it.
        return address_of(url).parameters().get("password", "")
    return ""


def _holds(name: str, value: str, password: str) -> bool:
    """Return whether a variable has the password as a secret, and not as a word in a path."""
    from pactive_core.model.text.secrets import has_secret_name, secrets_in

    return (value == password and has_secret_name(name)) or password in secrets_in({name: value})
