"""What people type: names, prompts and numbers, and the limits on them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from pactive_core.errors import InvalidValue, LimitExceeded

NAME_CHARACTERS = 64
LABEL_CHARACTERS = 256
TEXT_BYTES = 256 * 1024

# C0 and C1 controls, line separators, and the marks that reorder what a terminal shows.
CONTROLS = "\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"


def tidy(text: str) -> str:
    """The same words with full-width characters and extra spaces made plain."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def visible(text: str, keep: str = "") -> str:
    """Replace control characters by their escapes, but for those to `keep`."""
    if text.isprintable():
        return text
    return re.sub(f"[{CONTROLS}]", lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def harmless(text: str) -> str:
    """The text for a chat or a terminal, with no character that acts on either or reorders it."""
    text = re.sub("[\u061c\u200e\u200f]", "", text.replace("\r\n", "\n"))
    return visible(text, keep="\n\t")


def name_key(text: str) -> str:
    """The one spelling under which a name is stored and looked up."""
    return unicodedata.normalize("NFC", text).strip()


def is_run_id(text: str) -> bool:
    return re.fullmatch("r-[0-9a-z]{10}", text) is not None


def checked_name(text: str) -> str:
    """Return a name in its stored spelling, or raise if it cannot be one."""
    name = name_key(checked_text(text, "name"))
    if len(name) > NAME_CHARACTERS:
        raise LimitExceeded(f"a name has at most {NAME_CHARACTERS} characters, not {len(name)}")
    if "#" in name or re.search(f"[{CONTROLS}]", name):
        raise InvalidValue(f"the name {name!r} holds '#' or a control character")
    if name.startswith("-") or is_run_id(name):
        raise InvalidValue(
            f"the name {name!r} would be taken for an option or a run's id",
            f"Put a word before it, as in {'id' + name!r}.",
        )
    return name


def checked_thread_name(text: str) -> str:
    """Return the name of a thread of messages. It follows its peer's name after a slash."""
    if "/" in (name := checked_name(text)):
        raise InvalidValue(f"the name of a thread cannot hold '/': {name!r}")
    return name


def checked_label(text: str, what: str) -> str:
    """Check another system's name, and keep it exactly: a near miss is someone else."""
    label = checked_text(text, what)
    if len(label) > LABEL_CHARACTERS:
        raise LimitExceeded(f"the {what} has over {LABEL_CHARACTERS} characters")
    if "\0" in label:
        raise InvalidValue(f"the {what} holds a NUL")
    return label


def checked_text(text: str, what: str, limit: int = TEXT_BYTES) -> str:
    """Return the text unchanged, or raise if it cannot be stored."""
    if not isinstance(text, str):
        raise InvalidValue(f"the {what} must be text, not {type(text).__name__}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidValue(f"the {what} is not valid UTF-8") from None
    if size > limit:
        raise too_long(what, limit)
    if not text or text.isspace():
        raise InvalidValue(f"the {what} is empty")
    return text


def too_long(what: str, limit: int) -> LimitExceeded:
    return LimitExceeded(
        f"the {what} is over the limit of {limit // 1024} KiB",
        "Put the bulk in a file, and name that file instead.",
    )


def checked_number(value: object, what: str, low: int, high: int) -> int:
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d{1,18}|\d{1,3}(,\d{3}){1,5}", tidy(value)):
        value = int(tidy(value).replace(",", ""))
    if type(value) is not int or not low <= value <= high:
        raise InvalidValue(f"{what} takes a whole number from {low} to {high}, not {value!r}")
    return value


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1)
    return f"Did you mean {spellings[close[0]]!r}?" if close else None


def several(given: str | Iterable[object]) -> list[str]:
    """Return the items as a list. One string is one item, and not its characters."""
    return [given] if isinstance(given, str) else [*map(str, given)]


def shortened(text: str, most: int) -> str:
    """Return the text, cut to `most` characters with an ellipsis if it is longer."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def first_few(names: Collection[str], most: int) -> str:
    """Join the first names with commas, and count the rest."""
    more = len(names) - most
    return ", ".join([*names][:most]) + (f" and {more} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


@lru_cache(maxsize=64)
def command_line(*words: str) -> str:
    """A pactive command that is safe to paste into a shell."""
    return " ".join(map(shell_word, ("pactive", *words)))


def shell_word(word: str) -> str:
    """Quote a word so that it is safe both to print and to paste into a shell."""
    if word.replace("-", "").isalnum():
        return word
    if re.search(f"[{CONTROLS}]", word.replace("\n", "")):
        # Printed as it is, it would act on the terminal; made visible, it would be another word.
        escaped = (
            chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in word.encode()
        )
        return f"$'{''.join(escaped)}'"
    import shlex

    return shlex.quote(word)
