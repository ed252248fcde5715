"""Judges which variables hold secrets, by their names and by the look of their values."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from msgspec import Struct, json

_SHORTEST = 6
_SHORTEST_WORD = 8
_SHORTEST_RANDOM = 16

_SECRET_ENDINGS = (
    *("PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "CREDENTIAL", "CREDENTIALS"),
    *("APIKEY", "API_KEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY", "_PASS", "_PWD", "_PW"),
    *("_PAT", "APPRISE_URLS"),
)
_SECRET_WORDS = {"KEY", "KEYS", "AUTH", "COOKIE", "SALT", "SECRETS"}
_VARIANTS = {"PROD", "PRODUCTION", "STAGING", "DEV", "TEST", "OLD", "NEW"}
# The last words of names whose values often look random, and are public.
_PUBLIC_ENDINGS = {
    *("ID", "IDS", "UUID", "SESSION", "CHAT", "ROOM", "CHANNEL", "USER", "NAME", "HOSTNAME"),
    *("SHA", "SHA1", "SHA256", "HASH", "DIGEST", "COMMIT", "REV", "REVISION", "REF", "BRANCH"),
    *("VERSION", "MODEL", "PROJECT", "BUCKET", "FILE", "PATH", "DIR", "SOCK", "PANE"),
    *("HOME", "PWD", "OLDPWD", "TMPDIR", "DIRS", "LOGNAME"),
}
_PLACEHOLDERS = {"password", "changeme", "disabled", "required", "optional", "undefined"}


class Secret(Struct, frozen=True):
    """What is known of a secret. Its name takes its place in a text."""

    name: str
    is_sure: bool
    """False if only its look speaks for it, which a room's or a message's id may share."""


def secrets_in(variables: Mapping[str, str]) -> dict[str, Secret]:
    """The secrets among the values, under each spelling in which programs print them."""
    found: dict[str, Secret] = {}
    for name, given in variables.items():
        for value, is_sure in _secret_parts(name, given.strip()):
            found |= dict.fromkeys(_spellings(value), Secret(name, is_sure))
    return found


def is_secret(name: str, value: str) -> bool:
    """Whether the variable's value is a secret, or has one in it."""
    return any(_secret_parts(name, value.strip()))


def has_secret_name(name: str) -> bool:
    """Whether the name says that its value is a secret, as `DB_PASS` does and `PASS_RATE` not."""
    words = name.upper().rstrip("0123456789_").split("_")
    if words[-1] in _VARIANTS:
        words.pop()
    return "_".join(("", *words)).endswith(_SECRET_ENDINGS) and name != "PWD"


def is_plain(text: str) -> bool:
    """Whether the text is only words and short numbers, such as `us-east-1` or `YOUR_TOKEN`."""
    words = ("".join(letters) for is_word, letters in groupby(text, str.isalnum) if is_word)
    short_codes = 0
    for word in words:
        if not (_is_word(word) or (word.isdigit() and len(word) <= _SHORTEST_WORD)):
            short_codes += 1
            if len(word) > 5 or short_codes > 2:
                return False
    return True


def _is_word(word: str) -> bool:
    capitals = sum(map(str.isupper, word[1:16]))
    return word.isalpha() and len(word) < 16 and (word.isupper() or capitals <= 1)


def _secret_parts(name: str, value: str) -> Iterator[tuple[str, bool]]:
    """Each secret in the value, and whether it surely is one."""
    if len(value) < _SHORTEST or _is_path(value):
        return
    is_named = _is_named_secret(name, value)
    if is_named or (_looks_random(value) and not _has_public_name(name)):
        yield value, is_named
    if is_named and not value.isalnum():
        # A program may print one line of a key, or one field of a login.
        parts = value.replace("\\n", " ").replace('"', " ").replace(",", " ").split()
        yield from ((part, True) for part in parts if _looks_random(part))
    if "://" in value:
        for url in value.replace(",", " ").split():
            yield from [(url, True)] if is_named and "://" in url else []
            yield from _secrets_in_url(url)


def _is_named_secret(name: str, value: str) -> bool:
    if has_secret_name(name):
        is_default = value.lower() in _PLACEHOLDERS or value.upper() in name.upper()
        return not is_default and (len(value) >= _SHORTEST_WORD or not is_plain(value))
    words = name.upper().split("_")
    has_secret_word = any(word in _SECRET_WORDS or has_secret_name(word) for word in words)
    is_public = "://" in value or "PUBLIC" in words or _has_public_name(name)
    return has_secret_word and not (is_public or value.isdigit() or is_plain(value))


def _has_public_name(name: str) -> bool:
    return name.upper().rpartition("_")[2] in _PUBLIC_ENDINGS


def _is_path(value: str) -> bool:
    """Whether it names a file. Base64 may start with a slash too, but not with a plain word."""
    first, slash, _ = value.lstrip("~./").partition("/")
    if not (value.startswith(("~/", "./", "../")) or (value.startswith("/") and slash)):
        return False
    return is_plain(first) and (len(first) > 2 or not _looks_random(value))


def _looks_random(value: str) -> bool:
    """Whether it is one long token, and neither a commit's hash nor a UUID."""
    if len(value) < _SHORTEST_RANDOM or not value.isascii():
        return False
    words = value.translate(str.maketrans("+/=_.:-", " " * 7)).split()
    if " " in value or not "".join(words).isalnum():
        return False
    lengths = [*map(len, words)]
    if lengths in ([40], [8, 4, 4, 4, 12]) and not "".join(words).strip("0123456789abcdefABCDEF"):
        return False
    return any(len(word) >= 12 and _is_jumbled(word) for word in words)


def _is_jumbled(word: str) -> bool:
    """Whether digits, capitals and small letters take turns more often than they do in a name."""
    runs = sum(1 for _ in groupby(word, lambda each: (each.isdigit(), each.isupper())))
    return runs >= (len(word) / 2 if word.isalpha() else 4)


def _secrets_in_url(url: str) -> Iterator[tuple[str, bool]]:
    """Its password, and its words that look like tokens. Apprise puts those where a host goes."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    password = login.partition(":")[2] if ":" in login else login
    # A password that is also the user's name, as `postgres` often is, is no secret.
    is_own = url.count(password) == 1 and password.lower() not in _PLACEHOLDERS
    may_be_a_word = ":" in login and is_own and len(password) >= _SHORTEST_WORD
    if may_be_a_word or (len(password) >= _SHORTEST and not is_plain(password)):
        yield password, True
        if "%" in password:
            from urllib.parse import unquote

            yield unquote(password), True
    has_host = scheme.startswith("http") or "." in host
    token = "" if has_host else host.partition(":")[2]
    if len(token) >= _SHORTEST_WORD and not token.partition("?")[0].isdigit():
        yield token, True
    words, shortest = (path, _SHORTEST_RANDOM) if has_host else (f"{host}/{path}", _SHORTEST_WORD)
    for word in re.findall(r"[\w-]+", words):
        if len(word) >= shortest and not (is_plain(word) or word.lstrip("-").isdigit()):
            yield word, False


def _spellings(value: str) -> set[str]:
    """As it is, and as JSON, Python and a URL would quote it."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    quoted = [json.encode(value.encode(errors="replace").decode()).decode(), repr(value)]
    if not value.isascii():
        from json import dumps

        quoted.append(dumps(value))
    in_url = "".join(
        chr(byte) if byte < 128 and (chr(byte).isalnum() or byte in b"_.-~") else f"%{byte:02X}"
        for byte in value.encode(errors="replace")
    )
    return {value, in_url, *(each[1:-1] for each in quoted)}
