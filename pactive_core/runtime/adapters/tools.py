"""The interface through which a host offers pactive's tools to its model."""

import builtins
from collections.abc import Mapping
from typing import Any, Protocol

from pactive_core.errors import PactiveError
from pactive_core.model.records import View


class Tool(View, frozen=True):
    """A tool's definition, as a host gives it to a model."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class ToolReply(View, frozen=True):
    """The text that a tool call returns to the model."""

    text: str
    is_error: bool = False

    @classmethod
    def of(cls, error: PactiveError) -> "ToolReply":
        return cls(f"{error.code}: {error}", is_error=True)


class ToolSet(Protocol):
    """The tools of one caller. `tools/` implements this, above the features that it calls."""

    def list(self, *, compact: bool = False) -> builtins.list[Tool]: ...

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolReply: ...
