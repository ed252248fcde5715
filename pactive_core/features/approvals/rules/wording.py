"""Shows a request to a person, so that no text of a model's can disguise what is approved.

An input is never cut. It is quoted line by line, in lines short enough for a phone, and with an
escape for each character that does not show.
"""

import re
from collections.abc import Iterator, Mapping

from msgspec import json

from pactive_core.errors import LimitExceeded, NotAllowed
from pactive_core.features.approvals.events import ApprovalAsked
from pactive_core.model.runs.receipts import storable
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.quoting import as_word
from pactive_core.model.time.durations import spoken

MOST_CHARACTERS = 100_000
_MOST_POSTED = 10_000
_LINE_CHARACTERS = 60
_TOOL_NAME = r"[A-Za-z][\w.:-]{0,127}"
_PLAIN_SECRET = r"[\w+/=.:@%~-]+"


def checked_input(tool: str, given: object, mask: Mask) -> tuple[str, list[tuple[str, str]]]:
    """Return the tool's name and its input in pairs, or raise if a person cannot be shown all."""
    try:
        pairs = [(storable(name), storable(value)) for name, value in _leaves("", given)]
    except RecursionError:
        raise LimitExceeded("the input is nested too deeply to be shown to the person") from None
    if not re.fullmatch(_TOOL_NAME, tool, re.ASCII):  # Some hosts give a title, which is a model's.
        tool, pairs = "tool", [("tool", storable(tool)), *pairs]
    texts = [tool, *(text for pair in pairs for text in pair)]
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise LimitExceeded(
            f"the input has over {MOST_CHARACTERS:,} characters, too many to show to the person",
            "Do it in smaller steps.",
        )
    # The quoted lines are masked again as they are stored, and may hold a secret only together.
    for text in (*texts, "\n".join(quoted_input([(mask(n), mask(v)) for n, v in pairs]))):
        for found in mask.find(text):
            if not re.fullmatch(_PLAIN_SECRET, text[found.start : found.end], re.ASCII):
                raise NotAllowed(
                    f"a part of the input looks like a secret ({found.secret.name}), and hiding"
                    " it would keep the person from seeing what they approve",
                    "Leave it out, or take it from a file or a variable.",
                )
    return tool, pairs


def _leaves(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Yield each value with its path. Text stays as it is, since JSON would respell a secret."""
    if isinstance(value, Mapping) and (value or not path):
        for key, each in value.items():
            yield from _leaves(f"{path}.{key}" if path else str(key), each)
    elif isinstance(value, list | tuple) and value:
        for number, each in enumerate(value):
            yield from _leaves(f"{path}[{number}]", each)
    else:
        yield path or "input", value if isinstance(value, str) else json.encode(value).decode()


def pairs_of(asked: ApprovalAsked) -> list[tuple[str, str]]:
    return list(zip(asked.parameters, asked.values, strict=False))


def quoted_input(pairs: list[tuple[str, str]]) -> Iterator[str]:
    """Yield an input's lines: `>` marks a name, `|` a line of its value, `+` the rest of either."""
    for name, value in pairs:
        yield from _folded(">", name)
        for line in value.split("\n"):
            yield from _folded("|", line)


def _folded(mark: str, line: str) -> Iterator[str]:
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    shown = shown.replace("```", r"\x60\x60\x60")  # These would end the code block.
    for start in range(0, len(shown) or 1, _LINE_CHARACTERS):
        yield f"{'+' if start else mark} {shown[start : start + _LINE_CHARACTERS]}"


def request_text(asked: ApprovalAsked, assistant: str, *, by_stranger: bool) -> str:
    """Return the post for a room, or with no room the alert."""
    number, shown, left_out = asked.request_id, list[str](), 0
    for pair in pairs_of(asked):
        lines = "\n".join(quoted_input([pair]))
        if sum(map(len, shown)) + len(lines) <= _MOST_POSTED:
            shown.append(lines)
        else:
            left_out += sum(map(len, pair))
    yes, no = f"/approve {number}", f"/deny {number}"
    if asked.room is None:
        yes, no = f"pactive approve {number} --confirm", f"pactive approve {number} --deny"
    paragraphs = (
        f"[pactive] Request {number}: {as_word(assistant)} asks to use `{asked.tool}`,"
        f" in {asked.run_id}." + " A stranger's message woke this turn." * by_stranger,
        shown and "\n".join(("```", *shown, "```")),
        left_out
        and f"THIS IS NOT ALL: {left_out:,} more characters do not fit here."
        f" Read them first, with `pactive approve {number}`.",
        f"`{yes}` allows it once, and `{no}` refuses it."
        f" So does no answer within {spoken((asked.until - asked.at).total_seconds())}.",
    )
    return "\n\n".join(each for each in paragraphs if isinstance(each, str))
