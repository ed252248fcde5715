"""Keeps a database's password from every program that pactive starts.

A child finds the database through its local folder, and the password in libpq's passfile.
"""

import os
import re
from collections.abc import Mapping

from pactive_core.ledger.root import DATABASE_URL


def has_password(text: str) -> bool:
    """Return whether the text has a database's URL, or libpq's pairs, with a password."""
    return bool(re.search(r"postgres[\w+]*://[^/@]*:[^@]*@|password\s*=", text))


def without_database_url(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for a user's own program: all but those that have pactive's URL."""
    url = variables.get(DATABASE_URL, "")
    is_secret = url and has_password(url)
    return {
        name: value
        for name, value in variables.items()
        if name != DATABASE_URL and not (is_secret and url in value)
    }


def child_environment() -> dict[str, str]:
    """Return this process's variables for a tool that pactive needs, with no database's password.

    A program may have taken its `database=` from a variable of any name.
    """
    variables = without_database_url(os.environ).items()
    return {name: value for name, value in variables if not has_password(value)}
