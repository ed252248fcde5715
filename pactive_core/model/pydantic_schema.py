"""Describes a struct to pydantic as the dict that `to_dict` makes."""

from contextvars import ContextVar
from typing import Any

from msgspec.structs import fields
from pydantic_core import SchemaSerializer, core_schema

_AS_DICT = core_schema.plain_serializer_function_ser_schema(lambda value: value.to_dict())
SERIALIZER = SchemaSerializer(core_schema.any_schema(serialization=_AS_DICT))

_outer: ContextVar[tuple[type, ...]] = ContextVar("outer", default=())
"""The structs whose schemas are being made, since one may hold its own kind."""


def schema_of(kind: Any, handler: Any) -> core_schema.CoreSchema:
    """Return a schema that lets the struct pass as it is, and makes one from such a dict."""
    ref = f"{kind.__module__}.{kind.__qualname__}:{id(kind)}"
    if kind in _outer.get():
        return core_schema.definition_reference_schema(ref)
    token = _outer.set((*_outer.get(), kind))
    try:
        parts = {field.name: handler.generate_schema(field.type) for field in fields(kind)}
    finally:
        _outer.reset(token)
    if tag_field := (config := kind.__struct_config__).tag_field:
        is_base = bool(kind.__subclasses__())
        tag = core_schema.str_schema() if is_base else core_schema.literal_schema([config.tag])
        parts = {tag_field: tag, **parts}

    def validate(value: object, as_dict: core_schema.ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, kind):
            return value
        given = as_dict(value)
        return kind(**{name: given[name] for name in kind.__struct_fields__})

    keys = {name: core_schema.typed_dict_field(schema) for name, schema in parts.items()}
    return core_schema.no_info_wrap_validator_function(
        validate,
        core_schema.typed_dict_schema(keys, cls=kind),
        ref=ref,
        serialization=_AS_DICT,
    )
