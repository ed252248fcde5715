"""Checks the arguments of the library's public methods against their annotations."""

import os
from collections.abc import Callable, Sequence
from functools import cache, wraps
from importlib import import_module
from types import FunctionType, UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    ForwardRef,
    Literal,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    Union,
    get_args,
    get_origin,
    is_typeddict,
    overload,
)

from pactive_core import audience
from pactive_core.errors import InvalidValue
from pactive_core.model.records import View
from pactive_core.runtime.api.wording import worded

if TYPE_CHECKING:
    from pactive_core.model.explain.views import AssistantView, RunView, TaskView
    from pactive_core.model.runs.delivery import Delivery
    from pactive_core.runtime.api.sessions import SessionView


class QueuedRun(View, frozen=True):
    """The base of a feature's result that the library takes wherever it takes a run."""

    id: str


# A name, an id, or an object that the library returned for the thing.
AssistantRef: TypeAlias = Union[str, "AssistantView"]
RunRef: TypeAlias = Union[str, "RunView", "Delivery", QueuedRun]
SessionRef: TypeAlias = Union[str, "SessionView"]
TaskRef: TypeAlias = Union[str, "TaskView"]

Command = str | Sequence[str]
Path = str | os.PathLike[str]


class SettingOptions(TypedDict, total=False):
    """The keywords that a binding and a task share. `pactive schedule --help` explains each."""

    access: Literal["read", "ask", "write"] | None
    model: str | None
    max_tokens: int | str | None
    max_cost: float | str | None
    worktree: bool | None
    in_place: bool | None
    base: str | None
    setup: Command | None


Class = TypeVar("Class", bound=type)
Method = TypeVar("Method", bound=Callable[..., Any])

_MODULE_OF = {
    "Target": "pactive_core",
    **dict.fromkeys(("Callable", "Mapping", "Sequence"), "collections.abc"),
    "Duration": "pactive_core.model.time.durations",
    "When": "pactive_core.model.time.when",
}
"""The types that annotations may name without importing them, since that would slow start-up."""
_SAY_WHO = frozenset(("assistant", "from_", "run_id", "session_id"))
"""The parameters for which a blank must not pass for None, since that widens a call."""
_HAS_VAR_KEYWORDS = 0x08  # inspect.CO_VARKEYWORDS; that module is slow to import.
_IN_WORDS = {
    "str": "text",
    "Literal": "text",
    "int": "a whole number",
    "float": "a number",
    "Sequence": "a list of words",
    "Mapping": "a dict",
    "NoneType": "None",
    "QueuedRun": "Sent",
}


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


@overload
def id_of(ref: str | _HasId) -> str: ...
@overload
def id_of(ref: None) -> None: ...
def id_of(ref: str | _HasId | None) -> str | None:
    """Return the id of an object. A name or an id is returned as it is."""
    return ref if ref is None or isinstance(ref, str) else ref.id


def checks_arguments(cls: Class) -> Class:
    """Make each public method of a class raise `InvalidValue` for an argument of a wrong type."""
    for name, member in [*vars(cls).items()]:
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(cls, name, checked(member))
    return cls


def checked(method: Method) -> Method:
    """Make one method raise `InvalidValue` for an argument of a wrong type, and be `worded`."""
    positional = method.__code__.co_varnames[: method.__code__.co_argcount]
    accepted: set[tuple[str, type]] = set()

    @wraps(method)
    def checking(*args: object, **kwargs: object) -> object:
        for name, value in (*zip(positional, args, strict=False), *kwargs.items()):
            if name in _SAY_WHO and isinstance(value, str):
                require_exact(value, name)
            if (name, type(value)) not in accepted:
                _require(_annotation_of(method, name), value, name)
                if not isinstance(value, list | tuple):  # Its items differ from call to call.
                    accepted.add((name, type(value)))
        return method(*args, **kwargs)

    return worded(checking)  # type: ignore[return-value]


def require_exact(text: str, name: str) -> None:
    """Refuse a blank name, and a program's that is padded, which may be another user's id."""
    if not text.strip():
        raise InvalidValue(f"`{name}` is empty")
    if text != text.strip() and not audience.is_command_line:
        raise InvalidValue(f"`{name}` has a space before or after it: {text!r:.80}")


def _require(annotation: Any, value: object, name: str) -> None:
    is_union = get_origin(annotation) in (Union, UnionType)
    kinds = get_args(annotation) if is_union else (annotation,)
    # Plain types first, so that text or None makes no import.
    plain_first = sorted(kinds, key=lambda kind: isinstance(kind, ForwardRef))
    if not any(_is_a(kind, value) for kind in plain_first):
        expected = " or ".join(dict.fromkeys(map(_name_of, kinds)))
        given = type(value).__name__ if "://" in repr(value) else f"{value!r:.80}"  # A password?
        raise InvalidValue(f"`{name}` takes {expected}, not {given}")


def _is_a(kind: Any, value: object) -> bool:
    if isinstance(kind, ForwardRef):
        return isinstance(value, _imported(kind.__forward_arg__))
    if kind is Any:
        return True
    if kind in (int, float):
        return isinstance(value, int | kind) and not isinstance(value, bool)
    if get_origin(kind) is Literal:
        return isinstance(value, str)  # The method knows better what to say of a wrong word.
    if get_origin(kind) is Sequence and get_origin(get_args(kind)[0]) is Literal:
        kind = Sequence[str]
    if kind == Sequence[str] and isinstance(value, Sequence):
        return all(isinstance(word, str | os.PathLike) for word in value)
    return isinstance(value, get_origin(kind) or kind)


def _name_of(kind: Any) -> str:
    if isinstance(kind, ForwardRef):
        return kind.__forward_arg__
    name: str = kind.__name__
    return _IN_WORDS.get(name, name)


@cache
def _annotation_of(method: Callable[..., object], name: str) -> Any:
    """Return the type of a parameter, or of a key of the TypedDict behind `**options`."""
    annotations = method.__annotations__
    if name not in annotations and method.__code__.co_flags & _HAS_VAR_KEYWORDS:
        *_, unpacked = (each for key, each in annotations.items() if key != "return")
        for typed_dict in filter(is_typeddict, get_args(_evaluated(unpacked, method))):
            annotations = typed_dict.__annotations__
    # The call itself refuses a name that it does not know.
    return _evaluated(annotations.get(name, Any), method)


def _evaluated(annotation: Any, method: Callable[..., object]) -> Any:
    """Resolve one annotation. `typing.get_type_hints` would import the types of all the others."""
    source = annotation.__forward_arg__ if isinstance(annotation, ForwardRef) else annotation
    if not isinstance(source, str):
        return annotation
    code = compile(source, method.__qualname__, "eval")
    late = {each: _imported(each) for each in code.co_names if each in _MODULE_OF}
    home = getattr(annotation, "__forward_module__", None)  # That of a TypedDict's key.
    return eval(code, vars(import_module(home)) if home else method.__globals__, late)


def _imported(name: str) -> Any:
    """Import a type. One that `_MODULE_OF` does not list is among the library's public names."""
    return getattr(import_module(_MODULE_OF.get(name, "pactive_core")), name)
