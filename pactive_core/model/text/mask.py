"""The mask: replaces the secrets in a text by their names, as in `[GITHUB_PAT]`.

Every `schedule` passes here, and compiling all the patterns would slow it by milliseconds. So a
pattern is compiled only when a text has its hint.
"""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping

from pactive_core.errors import InvalidValue
from pactive_core.model.text.secrets import Found, Secret, secrets_in_text
from pactive_core.model.text.shapes import is_plain

_TAIL = r"[\w-]{16,}+"
# The start of each service's keys, and the pattern of the rest. A start that also occurs inside
# words or base64 looks behind itself. No pattern can fail after a long match, so time is linear.
_KEYS = {
    "sk-": r"(?:(?<![A-Za-z]sk-)|(?<=\\[nrt]sk-)|(?<=\dmsk-)|(?=(?:ant-[a-z]{3,5}\d\d|or-v1)-))"
    + _TAIL,
    "AKIA": r"(?<![A-Za-z0-9+/]AKIA)[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "ASIA": r"(?<![A-Za-z0-9+/]ASIA)[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "AIza": r"(?<![A-Za-z0-9+]AIza)[\w-]{35}(?![\w+-])",
    "eyJ": r"(?:(?<![\w-]eyJ)|(?<=\\[nrt]eyJ))[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}+",
    ":AA": r"(?<=\d{6}:AA)[\w-]{30,}+",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "AGE-SECRET-KEY-": _TAIL,
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z0-9]{20,}+"),
    **dict.fromkeys(("hf_", "npm_", "gsk_", "xai-", "pplx-"), r"[A-Za-z0-9]{30,}+"),
    **dict.fromkeys(("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-1-"), _TAIL),
    **dict.fromkeys(("sk_live_", "sk_test_", "rk_live_", "whsec_"), r"[A-Za-z0-9]{16,}+"),
    **dict.fromkeys(("github_pat_", "glpat-", "pypi-AgE", "ya29.", "GOCSPX-", "dop_v1_"), _TAIL),
}
_KEY_CHARACTERS = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-.:"
_AS_RUNS = bytes(byte in _KEY_CHARACTERS for byte in range(256))
_SHORTEST_KEY = b"\1" * 16

_PRIVATE_KEY = (
    r"(-----BEGIN[ A-Z0-9]{0,20} PRIVATE KEY(?: BLOCK)?-----"
    r"(?=(?s:.){0,200}?[A-Za-z0-9+/]{20})"
    r"(?:[^-]*+(?:-(?!----)[^-]*+){0,200}?-----END[ A-Z0-9]{0,40}-----"
    r"|(?:\s|\\[nr]){0,40}(?:[A-Za-z0-9+/=]{16,}+(?:\s|\\[nr]){0,40}){1,200}))"
)
_LONGEST_SECRET = 16 * 1024
_BLOCK_BYTES = 256 * 1024
_WEBHOOKS = ("hooks.slack.com/services/", "/api/webhooks/", "/bot/v2/hook/")
# A hint, the secret's name, and a pattern whose one group is the secret.
_SHAPES = {
    "PRIVATE KEY": ("private key", _PRIVATE_KEY),
    **{start: ("token", rf"{re.escape(start)}([\w/-]{{20,}}+)") for start in _WEBHOOKS},
}


class Mask:
    """Knows some secrets by their values, and the well-known shapes of all others."""

    def __init__(self, known: Mapping[str, Secret]) -> None:
        self._known = known

    def __call__(self, text: str) -> str:
        """The text without its secrets. Mask a text before it is cut or respelled."""
        return replaced(text, self.find(text))

    def start_of(self, text: str, size: int) -> str:
        """Mask the first `size` characters, and a secret that they end in, and drop the rest."""
        found = self.find(text[: size + _LONGEST_SECRET])
        return replaced(text[:size], (each for each in found if each.start < size))

    def settled(self, text: str) -> str:
        """Return the lines of a growing text that can be masked now, since no secret goes on."""
        end, earliest = text.rfind("\n") + 1, max(0, len(text) - _LONGEST_SECRET)
        while starts := [at for at in _cut_secrets(text, end, self._known) if at >= earliest]:
            end = text.rfind("\n", 0, min(starts)) + 1  # That line may end another secret.
        return text[:end]

    def find(self, text: str) -> list[Found]:
        """Find all secrets in order. They may overlap, so that no part of one is left over."""
        found = [*self._values_in(text), *_keys_in(text), *_shapes_in(text), *secrets_in_text(text)]
        return sorted(found, key=lambda each: each.start)

    def secret_in_file(self, content: bytes) -> str | None:
        """Name a secret in a file, also if it is binary, since a database may hold text.

        It is searched in overlapping pieces, as a search takes many times the memory of its text.
        """
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        blocks = (content[at : at + _BLOCK_BYTES] for at in range(0, len(content), _BLOCK_BYTES))
        text = ""
        for block in codecs.iterdecode(blocks, "utf-16" if is_wide else "utf-8", "replace"):
            text = text[-_LONGEST_SECRET:] + block
            if found := self.find(text):
                return found[0].secret.name
        return None

    def sure_secret_in(self, text: str) -> str | None:
        """The name of a secret in an id, a name or a command, which masking would break."""
        return next((each.secret.name for each in self.find(text) if each.secret.is_sure), None)

    def refuse_secret(self, text: str, what: str, next_step: str = "Leave it out.") -> None:
        """Raise if an id, a name or a command holds a secret."""
        if name := self.sure_secret_in(text):
            raise InvalidValue(
                f"the {what} holds a secret ({name}), which would be stored", next_step
            )

    def _values_in(self, text: str) -> Iterator[Found]:
        for value, secret in self._known.items():
            start = text.find(value)
            while start >= 0:
                yield Found(start, start + len(value), secret)
                start = text.find(value, start + len(value))


def replaced(text: str, found: Iterable[Found]) -> str:
    """The text with each secret's name in its place. `found` is in order."""
    parts, done = list[str](), 0
    for each in found:
        if each.start >= done:
            parts += text[done : each.start], f"[{each.secret.name}]"
        done = max(done, each.end)
    return "".join((*parts, text[done:]))


def _cut_secrets(text: str, end: int, values: Iterable[str]) -> Iterator[int]:
    """Yield the start of each secret of which some lines, and not all, come before `end`."""
    for value in values:
        lengths = (match.end() for match in re.finditer("\n", value[:-1]))
        yield from (end - n for n in lengths if text.endswith(value[:n], 0, end))
    if "-----END" not in text[(key := text.rfind("-----BEGIN", 0, end)) : end]:
        yield key


def _keys_in(text: str) -> Iterator[Found]:
    words = " ".join(_long_words(text))
    for start in _hints_in(words, _KEYS) if words else ():
        for match in re.finditer(f"{re.escape(start)}({_KEYS[start]})", text, re.ASCII):
            if not is_plain(match[1]):
                yield Found(*match.span(), Secret("key", is_sure=True))


def _long_words(text: str) -> Iterator[str]:
    """The words that could be keys. A pattern would find them ten times as slowly."""
    runs, end = text.encode("ascii", errors="replace").translate(_AS_RUNS) + b"\0", 0
    while (start := runs.find(_SHORTEST_KEY, end)) >= 0:
        end = runs.index(b"\0", start)
        yield text[start:end]


def _hints_in(text: str, hints: Iterable[str]) -> list[str]:
    """The hints that the text has. A search for one character is far faster, so goes first."""
    return [hint for hint in hints if hint[-1] in text and hint[0] in text and hint in text]


def _shapes_in(text: str) -> Iterator[Found]:
    for hint in _hints_in(text, _SHAPES):
        name, pattern = _SHAPES[hint]
        for match in re.finditer(pattern, text, re.ASCII):
            if not is_plain(match[1]):
                yield Found(*match.span(1), Secret(name, is_sure=True))
