"""Decides what is a secret: in a variable, in a text and in a command.

All three read `name=value` pairs and URLs in the same way. They differ in how much they ask of a
value: a text may be source code, so there it must also look like a secret.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, json

from pactive_core.model.text import shapes
from pactive_core.model.text.shapes import SHORTEST_WORD, has_token, is_plain, looks_random

_SHORTEST = 6
_SHORTEST_LITERAL = 12

_SECRET_ENDINGS = (
    *("PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "CREDENTIAL", "CREDENTIALS", "PASS"),
    *("APIKEY", "API_KEY", "ACCESSKEY", "ACCESS_KEY", "SECRETKEY", "SECRET_KEY", "ACCOUNTKEY"),
    *("PRIVATEKEY", "PRIVATE_KEY", "_PWD", "_PW", "_PAT", "APPRISE_URLS"),
    *("AUTHORIZATION", "BEARER", "COOKIE"),
)
_SECRET_WORDS = {"KEY", "KEYS", "AUTH", "SALT", "SECRETS"}
# The last words of names whose values often look random, and are public.
_PUBLIC_ENDINGS = {
    *("ID", "IDS", "UUID", "SESSION", "CHAT", "ROOM", "CHANNEL", "USER", "NAME", "HOSTNAME"),
    *("SHA", "SHA1", "SHA256", "HASH", "DIGEST", "COMMIT", "REV", "REVISION", "REF", "BRANCH"),
    *("VERSION", "MODEL", "PROJECT", "BUCKET", "FILE", "PATH", "DIR", "SOCK", "PANE"),
    *("HOME", "PWD", "OLDPWD", "TMPDIR", "DIRS", "LOGNAME"),
}
# Words that make a name such as `SECRET_STORE` or `SORT_KEY` that of a setting.
_SETTING_WORDS = {
    *("STORE", "VAULT", "BACKEND", "PROVIDER", "MANAGER", "SOURCE", "REGION", "DOMAIN", "HOST"),
    *("URL", "URI", "ENDPOINT", "TYPE", "MODE", "METHOD", "FORMAT", "ALGORITHM", "POLICY"),
    *("BUDGET", "LIMIT", "TTL", "EXPIRY", "TIMEOUT", "HEADER", "PREFIX", "FIELD", "SCOPE"),
    *("ISSUER", "AUDIENCE", "NAME", "FILE", "PATH", "DIR", "ID", "VERSION", "COMMAND", "HELPER"),
}
_LOOKUP_KEYS = ("SORT_KEY", "PARTITION_KEY", "CACHE_KEY", "PROJECT_KEY", "CONFIG_KEY", "PUBLIC_KEY")
_PLACEHOLDERS = {
    *("password", "changeme", "disabled", "required", "optional", "undefined"),
    *("production", "development", "postgres", "postgresql"),
}
# Apprise's URLs have their tokens where others have a host and a path.
_APPRISE_SCHEMES = {
    *("tgram", "slack", "discord", "msteams", "gchat", "pover", "pbul", "prowl", "ntfy", "gotify"),
    *("wecombot", "feishu", "lark", "dingtalk", "bark", "schan", "pushplus", "pagerduty"),
}

_NAME_HINTS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "bearer", "_pat")
_NAME = r"(?<![\w-])([\w-]++)(\\?[\"']?[ \t]{0,40}(?!==|::|://)[=:][ \t]{0,40}|(?<=\w) (?=\S))"
_SCHEME = r"(?i:(?:bearer|basic|token|bot) +)?+"
_VALUE = (
    rf"{_SCHEME}(?:\\?\"{_SCHEME}([^\"\n]*?)\\?\"|'{_SCHEME}([^'\n]*)'"
    # A separator ends the value only before the next pair, since a password may have one too.
    r"|[\"']?(?!\w{1,20}://)"
    r"((?:(?![\"'`]|</|\\[nrt\"]|[&;,](?:[\w ]{1,24}=|[\s\"'&]|$))[!-~\xa1-\xff])++))"
)
_REFERENCE = r"\$[A-Za-z_{(]|\$\d?$|%[s(]|%\w+%|[<{\[`…]|\*\*|\.\.\."
_URL = r"(?<![\w+-])([\w+-]++)://((?:(?!,[\w+-]{1,20}://)[^\s\"<>])++)"
# A password may have a slash, unless what precedes the slash is a port.
_URL_PASSWORD = (
    r"://[^\s:/\[\"'<>]{0,256}+:"
    r"([^\s/?#\"<>]{1,256}|(?!\d+[/?#])[^\s@\"<>]{1,256}+)@(?=[\w\[])"
)
_CURL_LOGIN = (
    r"\bcurl(?:\s++(?:'[^']*'|\"[^\"]*\"|[^\s;|&'\"])++)*?"
    r"\s++(?:-[A-Za-z]*u|--user)[ =]?['\"]?[\w.@$-]*:[^\s$`'\"]"
)


class Secret(Struct, frozen=True):
    """What is known of a secret. Its name takes its place in a text."""

    name: str
    is_sure: bool
    """False if only its look speaks for it, which a room's or a message's id may share."""


class Found(Struct, frozen=True, gc=False):
    """Where a text has a secret."""

    start: int
    end: int
    secret: Secret


class _Pair(Struct, frozen=True, gc=False):
    """A `name=value`, `name: value` or `--name value` whose name speaks of a secret."""

    name: str
    separator: str
    value: str
    start: int
    is_quoted: bool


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


def secrets_in_text(text: str) -> Iterator[Found]:
    """The secrets that are known by the name before them, or by their place in a URL."""
    for pair in filter(_looks_secret, _pairs(text)):
        secret = Secret("token" if _is_header(pair.name) else "secret", is_sure=True)
        yield Found(pair.start, pair.start + len(pair.value), secret)
    if "://" not in text:
        return
    for password in re.finditer(_URL_PASSWORD, text, re.ASCII):
        if not re.match(_REFERENCE, password[1]):
            yield Found(*password.span(1), Secret("password", is_sure=True))
    for url in re.finditer(_URL, text, re.ASCII):
        if _is_apprise(url[1], text[max(0, url.start() - 80) : url.start()]):
            for word in re.compile(r"[\w-]{16,}", re.ASCII).finditer(text, *url.span(2)):
                if has_token(word[0]):
                    yield Found(*word.span(), Secret("token", is_sure=True))


def login_in_command(argv: Sequence[str]) -> str | None:
    """The variable, option or header to which a command gives a secret, however short or plain."""
    import shlex

    line = " ".join(argv)
    for pair in _pairs(line):
        name, value = pair.name, pair.value
        is_option = name.startswith("--") and not name.startswith("--no-") and value[0] not in "-|"
        is_setting = pair.separator == "=" and (name.isupper() or name.lower() == "password")
        is_login = has_secret_name(name) and (is_option or is_setting or _is_header(name))
        is_harmless = value.lower() in ("0", "1", "true", "false") or shapes.is_path(value)
        if is_login and not (is_harmless or shapes.is_expression(value)):
            return name
    for name, _, value in (word.partition("=") for word in line.split()):
        if name.isupper() and name.isidentifier() and _is_random_secret(name, value.strip("'\"")):
            return name
    scripts = shlex.join(argv), *argv  # A script for `sh -c` is one argument.
    return "curl --user" if any(re.search(_CURL_LOGIN, each) for each in scripts) else None


def has_secret_name(name: str) -> bool:
    """Whether the name says that its value is a secret, as `DB_PASS` does and `PASS_RATE` not."""
    spelled = "_" + name.upper().replace("-", "_").rstrip("0123456789_")
    is_other_word = name == "PWD" or spelled.endswith(("BYPASS", "COMPASS", "ASKPASS"))
    return spelled.endswith(_SECRET_ENDINGS) and not is_other_word


def _secret_parts(name: str, value: str) -> Iterator[tuple[str, bool]]:
    """Each secret in a variable's value, and whether it surely is one."""
    if len(value) < _SHORTEST:
        return
    if is_named := _is_named_secret(name, value):
        yield value, has_secret_name(name) or not (is_plain(value) or _has_public_name(name))
        # A program may print one line of a key, one field of a login or one URL of several.
        parts = value.replace("\\n", " ").replace('"', " ").replace(",", " ").split()
        yield from ((p, True) for p in parts if p != value and (looks_random(p) or "://" in p))
    elif _is_random_secret(name, value):
        yield value, False
    for pair in _pairs(value):
        is_meant = has_secret_name(pair.name) or has_token(pair.value)
        is_named_secret = is_meant and _is_named_secret(pair.name, pair.value)
        if is_named_secret and not shapes.is_expression(pair.value):
            yield pair.value, True
    for url in re.finditer(_URL, value) if "://" in value else ():
        yield from ((password, True) for password in _passwords_in(value[url.start() :].split()[0]))
        tokens = _tokens_in(url[0], _is_apprise(url[1], name))
        yield from ((token, False) for token in tokens if not (is_named and token == url[0]))


def _is_named_secret(name: str, value: str) -> bool:
    """Whether a variable is a secret by its name. The value can only show that it is none."""
    if len(value) < _SHORTEST or not _mentions_secret(name) or shapes.is_path(value):
        return False
    if value.lower() in _PLACEHOLDERS or value.upper() in name.upper():
        return False
    if has_secret_name(name):
        return len(value) >= SHORTEST_WORD or not is_plain(value)
    words = name.upper().replace("-", "_").rstrip("0123456789_").split("_")
    if "_".join(words).endswith(_LOOKUP_KEYS) or shapes.is_host(value):
        return False
    if words[-1] in _SETTING_WORDS:
        is_label = words[-1] in _PUBLIC_ENDINGS and words[-1] != "ID"  # Vault's SECRET_ID is one.
        return has_token(value) and not is_label and "://" not in value
    may_be_words = any(word == "KEY" or has_secret_name(word) for word in words)
    return not is_plain(value) or (may_be_words and len(value) >= SHORTEST_WORD)


def _is_random_secret(name: str, value: str) -> bool:
    return not _has_public_name(name) and looks_random(value) and not shapes.is_path(value)


def _mentions_secret(name: str) -> bool:
    words = name.upper().replace("-", "_").split("_")
    return not _SECRET_WORDS.isdisjoint(words) or any(map(has_secret_name, (*words, name)))


def _has_public_name(name: str) -> bool:
    return name.upper().rpartition("_")[2] in _PUBLIC_ENDINGS


def _is_header(name: str) -> bool:
    return name.lower().endswith(("authorization", "api-key", "private-token", "auth-token"))


def _pairs(text: str) -> Iterator[_Pair]:
    """The pairs in a value, a text or a command. Most have none, and compile no pattern."""
    if not (("=" in text or ":" in text or "--" in text) and _has_hint(text)):
        return
    done = 0
    for match in re.finditer(_NAME, text, re.ASCII):
        name, separator = match.groups()
        if match.start() < done or (separator == " " and not name.startswith("--")):
            continue
        if not (_has_hint(name) and _mentions_secret(name)):
            continue
        if found := re.compile(_VALUE, re.ASCII).match(text, match.end()):
            group = found.lastindex or 0
            is_quoted = group < 3
            value = found[group] if is_quoted else found[group].rstrip(".:)]}>")
            done = match.end() if is_quoted else found.end()
            if value and not re.match(_REFERENCE, value):
                yield _Pair(name, separator, value, found.start(group), is_quoted)


def _has_hint(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _NAME_HINTS)


def _looks_secret(pair: _Pair) -> bool:
    """Whether a pair in a text is a secret, and neither prose nor source code."""
    name, value = pair.name, pair.value
    if len(value) < SHORTEST_WORD or is_plain(value) or not _is_named_secret(name, value):
        return False
    if not has_secret_name(name):
        is_query = name == "key" and pair.separator == "=" and "-" in value  # WeCom's webhook.
        return (name.isupper() and looks_random(value)) or (is_query and shapes.is_hash(value))
    is_variable = name.isupper() and pair.separator == "="
    if (pair.is_quoted or is_variable or _is_header(name)) and len(value) >= _SHORTEST_LITERAL:
        return not shapes.is_expression(value) and (" " not in value or has_token(value))
    is_prose = name.isalpha() and pair.separator.startswith(":") and shapes.is_hash(value)
    is_class = value.partition("(")[0].endswith(("Key", "Token"))
    is_code = is_class or shapes.is_expression(value) or shapes.reads_as_words(value)
    return has_token(value) and not (is_prose or is_code)


def _passwords_in(url: str) -> Iterator[str]:
    """The URL's password, or a token in the place of its user."""
    user, _, password = url.partition("://")[2].partition("/")[0].rpartition("@")[0].partition(":")
    if not password and (with_slash := re.search(_URL_PASSWORD, url)):
        password = with_slash[1]
    # A password that is also the user's name, as `postgres` often is, is no secret.
    is_own = url.count(password) == 1 and password.lower() not in _PLACEHOLDERS
    may_be_a_word = is_own and len(password) >= SHORTEST_WORD
    if may_be_a_word or (len(password) >= _SHORTEST and not is_plain(password)):
        yield password
        if "%" in password:
            from urllib.parse import unquote

            yield unquote(password)
    if len(user) >= SHORTEST_WORD and has_token(user) and is_plain(password):
        yield user


def _tokens_in(url: str, is_apprise: bool) -> Iterator[str]:
    """The URL's words that look like tokens, and the URL itself if it may be all the login."""
    scheme, _, rest = url.partition("://")
    is_web = scheme.startswith("http")
    host = re.split("[/?#]", rest)[0]
    start = len(host) if is_web or (not is_apprise and "." in host) else 0
    if is_apprise:
        yield url
    for match in re.compile(r"[\w-]{8,}" if is_apprise else r"[\w-]{16,}").finditer(rest, start):
        word, before = match[0], rest[: match.start()]
        if has_token(word) and (is_apprise or not shapes.is_hash(word)):
            yield word
        elif is_web and any(map(str.isdigit, word)) and not before.endswith("/commit/"):
            yield from (url, before + word)  # A ping's address is secret, and a bare UUID is not.


def _is_apprise(scheme: str, before: str) -> bool:
    is_web = scheme.startswith("http")
    return scheme in _APPRISE_SCHEMES or ("apprise" in before.lower() and not is_web)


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
