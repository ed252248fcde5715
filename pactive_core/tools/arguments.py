"""Checks a tool call against the table, and takes what models really send as they meant it."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import did_you_mean
from pactive_core.tools.table import CALL, TOOLS, Definition

HELP = "pactive_help"

_TOOLS = {tool.name: tool for tool in (*TOOLS, CALL)}
_OTHER_NAMES = {
    "task": ("id", "task_id", "name"),
    "id": ("task", "task_id", "run", "run_id", "name"),
    "prompt": ("text", "message"),
    "text": ("message", "prompt", "content"),
    "timezone": ("tz", "time_zone"),
    "tool": ("name",),
    "arguments": ("args",),
}
"""For an argument, the names under which it is taken if the tool has no argument of that name."""
_IN_SECONDS = ("grace",)


def resolved(name: str, given: object) -> tuple[str, dict[str, Any]]:
    """Return the tool that a call is for, also by way of `pactive_call`, and its arguments."""
    arguments = _as_object(name, given)
    if name == CALL.name:
        outer = _renamed(CALL, arguments) if "tool" not in arguments else dict(arguments)
        inner = _as_object(name, outer.pop("arguments", None) or outer.pop("args", None))
        name = str(outer.pop("tool", None) or "help").strip()
        name = name if name in _TOOLS or name == HELP else f"pactive_{name}"
        arguments = {**outer, **inner}
    if name == HELP:
        return name, {}
    if name not in _TOOLS or name == CALL.name:
        known = [tool.name for tool in TOOLS]
        advice = did_you_mean(name, known) or f"There are: {', '.join(known)}."
        raise InvalidValue(f"there is no tool {name!r:.80}", advice)
    return name, _checked(_TOOLS[name], arguments)


def usage(tool: Definition) -> str:
    """Describe a tool and its arguments, for a model that has not been given its schema."""
    required = tool.parameters.get("required", ())
    arguments = (
        f"  {key}{' (required)' * (key in required)}: {each.get('description', each['type'])}"
        for key, each in tool.parameters["properties"].items()
    )
    return "\n".join((f"{tool.name}: {tool.description}", *arguments))


def _as_object(name: str, given: object) -> Mapping[str, Any]:
    try:
        given = msgspec.json.decode(given) if isinstance(given, str) and given else given
    except (ValueError, RecursionError):
        raise InvalidValue(f"the arguments of {name} are no JSON object") from None
    if given and not isinstance(given, Mapping):
        raise InvalidValue(f"the arguments of {name} are an object")
    return given if isinstance(given, Mapping) else {}


def _checked(tool: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    arguments = _renamed(tool, {k: v for k, v in given.items() if v not in (None, "")})
    properties = tool.parameters["properties"]
    if unknown := [key for key in arguments if key not in properties]:
        takes = ", ".join(properties) or "no arguments"
        raise InvalidValue(f"{tool.name} has no argument {unknown[0]!r:.80}", f"It takes: {takes}.")
    for key in tool.parameters.get("required", ()):
        if key not in arguments:
            raise InvalidValue(f"{tool.name} needs the argument {key!r}", usage(tool))
    return {key: _as_type(key, properties[key]["type"], value) for key, value in arguments.items()}


def _renamed(tool: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments under the tool's own names. One that is given twice must agree."""
    properties = tool.parameters["properties"]
    meant = {other: key for key in properties for other in _OTHER_NAMES.get(key, ())}
    arguments: dict[str, Any] = {}
    for name, value in given.items():
        key = re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()
        key = key if key in properties else meant.get(key, name)
        if arguments.setdefault(key, value) is not value and arguments[key] != value:
            raise InvalidValue(f"{tool.name} was given two values for {key!r}")
    return arguments


def _as_type(key: str, kind: str, value: Any) -> Any:
    if kind == "string":
        return _as_text(key, value)
    text = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if kind == "boolean" and text in ("true", "false", "1", "0"):
        return text in ("true", "1")
    if kind == "number" and re.fullmatch(r"-?(\d{1,18}(\.\d*)?|\.\d+)(e-\d+)?", text):
        return float(text)
    if kind == "integer" and re.fullmatch(r"-?\d{1,18}(\.0*)?", text):
        return int(text.partition(".")[0])
    if kind == "integer" and text == "none":
        return text
    wanted = {"boolean": "true or false", "number": "a number"}.get(kind, "a whole number")
    raise InvalidValue(f"{key} takes {wanted}, not {value!r:.80}")


def _as_text(key: str, value: Any) -> str:
    if key in ("tags", "slugs") and isinstance(value, list):
        return ",".join(_as_text(f"each of {key}", each) for each in value)
    if key in _IN_SECONDS and type(value) in (int, float):
        return f"{value}s"
    if key == "value" and isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    if not isinstance(value, str):
        raise InvalidValue(f"{key} takes text, not {value!r:.80}")
    return value
