"""Lets a result or an event be a plain dict, a pydantic field or a FastAPI response."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, to_builtins


class Plain:
    """The base of the structs that callers get. pydantic is imported only once it calls here."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Return a new dict of JSON's own types, keyed by attribute. Times are ISO 8601."""
        fields: dict[str, Any] = _plain(self)
        return fields

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Let `dict(result)` work, which is what FastAPI tries on a route with no annotation."""
        return iter(self.to_dict().items())

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pactive_core.model.pydantic_schema import schema_of

        return schema_of(cls, handler)

    @property
    def __pydantic_serializer__(self) -> Any:
        """What pydantic asks an object for where the annotation is `Any`, as in a plain `dict`."""
        try:
            from pactive_core.model.pydantic_schema import SERIALIZER
        except ImportError as missing:  # A debugger looks at every attribute.
            raise AttributeError("__pydantic_serializer__") from missing
        return SERIALIZER


def _plain(value: Any) -> Any:
    if isinstance(value, Struct):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | {name: _plain(getattr(value, name)) for name in value.__struct_fields__}
    if isinstance(value, dict):
        return {to_builtins(key): _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else to_builtins(value)
