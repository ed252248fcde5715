"""Puts the messages that leave the library into a program's terms: calls, and no shell commands."""

import os
from collections.abc import Callable, Generator, Iterable
from functools import cache, lru_cache, wraps
from types import GeneratorType
from typing import Any, ParamSpec, TypeVar

from msgspec.structs import replace

from pactive_core import audience
from pactive_core.errors import PactiveError, UnknownAssistant
from pactive_core.model.records import View

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
E = TypeVar("E", bound=PactiveError)

_FIELDS = ("warnings", "replaced", "next_action", "findings", "problems", "needs", "running")


def worded(method: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Reword a method's result and errors, unless its context is that of a tool or a chat."""

    @wraps(method)
    def rewording(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        context = getattr(args[0], "_context", None)
        if audience.is_command_line or (context and context.shows_commands):
            return method(*args, **kwargs)
        given = *args[1:], *kwargs.values()
        try:
            result: T = _reworded(method(*args, **kwargs), given)
        except PactiveError as error:
            worded_error(error, given)
            raise
        return result

    return rewording


def worded_error(error: E, given: Iterable[object] = ()) -> E:
    """Reword an error in place, and return it. The texts in the arguments `given` stay."""
    if not audience.is_command_line:
        if isinstance(error, UnknownAssistant) and (error.next_step or "").startswith("Did you"):
            error.next_step = "`pactive assistant ls` lists them."  # A near name is another user's.
        error.cause, error.next_step = (
            _reworded(error.cause, given, True),
            _reworded(error.next_step, given, True),
        )
        error.args = error.cause, error.next_step
    return error


def _reworded(value: Any, given: Iterable[object], is_message: bool = False) -> Any:
    if isinstance(value, View):
        for name in _message_fields(type(value)):
            if (old := getattr(value, name)) and (new := _reworded(old, given, True)) != old:
                value = replace(value, **{name: new})
        return value
    if is_message and type(value) is tuple and all(type(each) is str for each in value):
        return _messages(value, _like_commands(given))
    if type(value) in (list, tuple):
        return type(value)([_reworded(each, given, is_message) for each in value])
    if is_message and isinstance(value, str):
        return _messages((value,), _like_commands(given))[0]
    if isinstance(value, PactiveError):
        return worded_error(value, given)
    return _with_worded_errors(value) if isinstance(value, GeneratorType) else value


def _has_commands(text: str) -> bool:
    return "pactive " in text or "--" in text


def _like_commands(given: Iterable[object]) -> tuple[str, ...]:
    """Return the caller's texts that would be reworded. One that is only a flag may be ours too."""
    found: tuple[str, ...] = ()
    for each in given:
        if isinstance(each, dict | list | tuple):
            found += _like_commands(each.values() if isinstance(each, dict) else each)
        elif isinstance(each, str) or hasattr(each, "__fspath__"):
            text = os.fsdecode(each)
            if _has_commands(text) and not text.startswith(("--", "pactive ")):
                found += (text,)
    return found


@lru_cache(maxsize=256)  # Rewording takes as long as a change, and most messages recur.
def _messages(texts: tuple[str, ...], given: tuple[str, ...]) -> tuple[str, ...]:
    if not any(map(_has_commands, texts)):
        return texts
    from pactive_core.model.explain.for_programs import for_a_program

    return tuple(for_a_program(text, given) if _has_commands(text) else text for text in texts)


@cache
def _message_fields(kind: type[View]) -> tuple[str, ...]:
    """Name the fields in pactive's own words. A run's `detail` is a record, and may be anyone's."""
    fields = kind.__struct_fields__
    explains = "reason" in fields and "status" not in fields
    return tuple(name for name in fields if name in _FIELDS or (explains and name == "detail"))


def _with_worded_errors(items: Generator[T, None, None]) -> Generator[T, None, None]:
    try:
        yield from items
    except PactiveError as error:
        worded_error(error)
        raise
