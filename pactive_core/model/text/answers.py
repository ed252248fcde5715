"""Reads a model's final text: what of it is the answer, and whether that says nothing."""

import re

NO_REPLY = "NO_REPLY"

_TAG = "think|thinking|thought|reasoning"
_LEADING_REASONING = rf"(?is)(?:\s*<({_TAG})>.*?</\1>)+\s*"
_UNCLOSED_TAG = rf"(?i)\s*<(?:{_TAG})>(?! )"
_LONE_CLOSING_TAG = rf"(?im)^</(?:{_TAG})>[ \t\r]*$\s*"
_DECORATION = "*_`'\"“”‘’「」[]().!。！ \t"
_LAST_CHARACTERS = 200


def without_reasoning(text: str) -> str:
    """The text after the reasoning that some models put first, in tags such as `<think>`."""
    return split_reasoning(text)[1]


def split_reasoning(text: str) -> tuple[str | None, str]:
    """What is only presumed to be reasoning, if anything, and the answer.

    Some servers open the tag in the prompt, so that only its end is in the text, and a model may
    stop before it closes the tag. A tag that the answer merely talks about stays.
    """
    if leading := re.match(_LEADING_REASONING, text):
        return None, text[leading.end() :]
    if re.match(_UNCLOSED_TAG, text):
        return text, ""
    if "</" in text and (end := re.search(_LONE_CLOSING_TAG, text)):
        before = text[: end.start()]
        if "```" not in before and not re.search(f"(?i)<(?:{_TAG})>", before):
            return before, text[end.end() :]
    return None, text


def says_nothing(text: str) -> bool:
    """Whether a model's final text is silent, once its reasoning is left out."""
    return is_silent(without_reasoning(text))


def is_silent(text: str) -> bool:
    """Whether the answer is empty, or its last line is `NO_REPLY`, however that is decorated."""
    text = text.strip()
    fenced = re.fullmatch(r"```\w*\s+(\S+)\s+```", text) if len(text) < _LAST_CHARACTERS else None
    last_line = fenced[1] if fenced else text[-_LAST_CHARACTERS:].rpartition("\n")[2]
    is_list_item = re.match(r"\s*\* ", last_line)
    return not text or (
        not is_list_item and last_line.strip(_DECORATION).replace("\\_", "_") == NO_REPLY
    )
