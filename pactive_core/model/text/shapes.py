"""Tells values apart by their look: words, source code, paths, hashes and random tokens."""

import re
from itertools import groupby

SHORTEST_WORD = 8
_SHORTEST_RANDOM = 16
_ROOT_FOLDERS = ("/home/", "/Users/", "/root/", "/etc/", "/run/", "/var/", "/tmp/", "/private/")
_KEY_FILES = (".pem", ".json", "id_rsa", "id_ed25519")


def is_plain(text: str) -> bool:
    """Whether the text is only words and short numbers, such as `us-east-1` or `YOUR_TOKEN`."""
    short_codes = 0
    for word in _words(text):
        if not (_is_word(word) or (word.isdigit() and len(word) <= SHORTEST_WORD)):
            short_codes += 1
            if len(word) > 5 or short_codes > 2:
                return False
    return True


def _is_word(word: str) -> bool:
    capitals = sum(map(str.isupper, word[1:16]))
    return word.isalpha() and len(word) < 16 and (word.isupper() or capitals <= 1)


def is_expression(value: str) -> bool:
    """Whether it is source code such as `settings.API_KEY` or `get_token(request)`."""
    head = re.match(r"[A-Za-z_][\w.]*+(?=[(\[])|[A-Za-z_]\w*+\.[A-Za-z_][\w.]*+$", value)
    return head is not None and (is_plain(head[0]) or reads_as_words(head[0]))


def reads_as_words(value: str) -> bool:
    """Whether most of it is words, as in `oauth2AccessToken`."""
    words = re.findall(r"[A-Z]?[a-z]{3,}|(?<![^\W_])[A-Z]{3,}(?![^\W_])", value)
    letters = sum(len(word) for word in words if len(word) < _SHORTEST_RANDOM)
    return letters >= 0.6 * sum(map(str.isalnum, value))


def is_path(value: str) -> bool:
    """Whether it names a file. A password or base64 may start with a slash too."""
    if value.startswith(_ROOT_FOLDERS) or (value.endswith(_KEY_FILES) and "://" not in value):
        return True
    if not (value.startswith(("~/", "./", "../")) or (value[:1] == "/" and "/" in value[1:])):
        return False
    has_token = any(_is_token(word) and not _is_hex(word) for word in _words(value))
    return not has_token and set(value).isdisjoint("!#$%^&*+=?")


def is_host(value: str) -> bool:
    name, dot, ending = value.partition(":")[0].partition("/")[0].rpartition(".")
    return bool(dot) and name.islower() and ending in ("com", "net", "org", "io", "dev", "internal")


def is_hash(value: str) -> bool:
    """Whether it is a commit's hash or a UUID."""
    lengths = [*map(len, value.split("-"))]
    is_commit = len(lengths) == 1 and (len(value) <= 12 or len(value) == 40)
    return (is_commit or lengths == [8, 4, 4, 4, 12]) and _is_hex(value.replace("-", ""))


def _is_hex(word: str) -> bool:
    return not word.strip("0123456789abcdefABCDEF")


def looks_random(value: str) -> bool:
    """Whether it is one long token or generated password, and no hash, UUID, URL or host name."""
    if len(value) < _SHORTEST_RANDOM or not (value.isascii() and value.isprintable()):
        return False
    if " " in value or "://" in value or "sha256:" in value or is_host(value):
        return False
    words = _words(value)
    if not value.translate(str.maketrans("", "", "+/=_.:-")).isalnum():
        letters = "".join(words)
        is_mixed = letters not in (letters.lower(), letters.upper()) and not letters.isalpha()
        return is_mixed and len(value) <= 64 and _turns(letters) > len(letters) / 2
    return any(len(word) >= 12 and _is_jumbled(word) and not is_hash(word) for word in words)


def has_token(value: str) -> bool:
    """Whether a part of it is made by a machine. `deploy01` and `analytics2026` are not."""
    return any(map(_is_token, _words(value)))


def _is_token(word: str) -> bool:
    if _is_word(word) or word.isdigit():
        return False
    return _is_jumbled(word) or (len(word) >= _SHORTEST_RANDOM and not _is_camel_case(word))


def _is_camel_case(word: str) -> bool:
    return word.isalpha() and reads_as_words(word)


def _is_jumbled(word: str) -> bool:
    """Whether digits, capitals and small letters take turns more often than they do in a name."""
    return _turns(word) >= (len(word) / 2 if word.isalpha() else 4)


def _turns(word: str) -> int:
    return sum(1 for _ in groupby(word, lambda each: (each.isdigit(), each.isupper())))


def _words(text: str) -> list[str]:
    return ["".join(letters) for is_word, letters in groupby(text, str.isalnum) if is_word]
