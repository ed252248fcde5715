"""A database's URL, split into the part that may be shown and the secrets that may not."""

import os
import re
from contextlib import suppress
from hashlib import blake2b
from urllib.parse import quote, urlencode

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from pactive_core.errors import InvalidValue

_SECRETS = "password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"
_SERVER = "host", "hostaddr", "port", "dbname", "user", "options"
_PLACE = "service", *_SERVER
"""What may decide which ledger is meant. The user and the options decide the `search_path`."""
_FILES = "passfile", "sslcert", "sslkey", "sslrootcert"
_VARIABLES = {name: f"PG{name.upper()}" for name in (*_PLACE, *_FILES, "sslmode")}
_VARIABLES["dbname"] = "PGDATABASE"


class Address:
    """Where a database is. It takes a URL, or libpq's `name=value` pairs.

    One that `is_stored` is complete, so libpq's variables add nothing to it.
    """

    def __init__(self, text: str, *, is_stored: bool = False) -> None:
        given = _parse(text)
        self._secrets = {name: given.pop(name) for name in _SECRETS if name in given}
        self._public = given if is_stored else _with_environment(given)
        self.url = _as_url(self._public)
        """The URL without any secret."""
        place = {"port": "5432"} | self._public
        self.key = blake2b(repr([*map(place.get, _PLACE)]).encode(), digest_size=8).hexdigest()
        """A word that is the same for all URLs that differ only in how they connect."""
        self.usual_passfile: str | None = None
        """The passfile to read if the URL names none."""
        self.schema: str | None = None
        """The schema in which this machine has seen the ledger, whatever the `search_path`."""
        self.password_used = ""
        """The one with which libpq last logged in, wherever it found that."""

    def __repr__(self) -> str:
        return f"Address({self.url!r})"

    def parameters(self, *, with_secrets: bool = True) -> dict[str, str]:
        """Return libpq's parameters. An empty one keeps it from using its variable."""
        usual = dict.fromkeys(_SERVER, "") | {"passfile": self.usual_passfile or ""}
        if "service" in self._public:
            usual = {}
        return usual | self._public | (self._secrets if with_secrets else {"password": ""})

    def borrow_secrets(self, other: "Address") -> None:
        """Take another URL's secrets, if that gives them to the same server for the same user."""
        login = "service", "host", "hostaddr", "port", "user"
        if all(self._public.get(name) == other._public.get(name) for name in login):
            self._secrets = other._secrets

    def secrets(self) -> dict[str, str]:
        """Return the secrets, under the names that take their place in stored text.

        One that the public URL has too, as its user's name, is none: masking it would show it.
        """
        known = {"password": self.password_used} | self._secrets
        return {f"DATABASE_{k.upper()}": v for k, v in known.items() if v not in self.url}

    def passfile_line(self) -> str:
        """Return the line for libpq's passfile, with PASSWORD where the password goes."""
        fields = (self._public.get(name, "*") for name in ("host", "port", "dbname", "user"))
        # libpq looks up each of several hosts by itself, and may call a socket's folder localhost.
        fields = ("*" if "," in each or each.startswith("/") else each for each in fields)
        return ":".join([*(re.sub(r"[\\:]", r"\\\g<0>", each) for each in fields), "PASSWORD"])

    def without_secrets(self, text: str) -> str:
        """Return a message of libpq's or the server's, which may quote what it was given."""
        for secret in self.secrets().values():
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text


def _parse(text: str) -> dict[str, str]:
    """Return the parameters. No error quotes the text, as those of libpq do."""
    found = None
    with suppress(ProgrammingError, UnicodeError):
        found = {name: str(value) for name, value in conninfo_to_dict(text).items()}
    after_user = re.match(r"postgres(?:ql)?://(?:[^/@]*@)?([^?]*)", text)
    if found is None or not text.strip() or "\0" in text:
        fault = "is not one that PostgreSQL can read"
    elif after_user and "@" in after_user[1]:  # Part of a password would count as the host.
        fault = "has an @ or a / in the wrong place"
    elif not re.fullmatch(r"[0-9,]*", found.get("port", "")):
        fault = "has a port that is no number"
    else:
        return {name: value for name, value in found.items() if value}
    raise InvalidValue(
        f"the database's URL {fault}",
        "Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, with any of @ / % in the password"
        " percent-encoded.",
    )


def _with_environment(given: dict[str, str]) -> dict[str, str]:
    """Add what libpq takes from variables, since a child or a service will not have those."""
    found = {name: value for name, var in _VARIABLES.items() if (value := os.environ.get(var))}
    if service := (found | given).get("service"):
        found = {"service": service}  # Its file goes before the variables.
    whole = found | given
    for name in _FILES:
        if whole.get(name, "system") != "system":
            whole[name] = os.path.abspath(whole[name])
    return whole


def _as_url(parameters: dict[str, str]) -> str:
    rest = dict(parameters)
    user = f"{quote(rest.pop('user'), safe='')}@" if "user" in rest else ""
    host = rest.pop("host") if re.fullmatch(r"[\w.-]+", rest.get("host", "")) else ""
    port = f":{rest.pop('port')}" if host and rest.get("port", "").isdecimal() else ""
    name = quote(rest.pop("dbname", ""), safe="")
    query = f"?{urlencode(sorted(rest.items()), quote_via=quote)}" if rest else ""
    return f"postgresql://{user}{host}{port}/{name}{query}"
