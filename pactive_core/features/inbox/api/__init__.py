"""`Pactive.inbox` and `Pactive.sources`."""

from typing import TYPE_CHECKING, TypeAlias, Union

if TYPE_CHECKING:
    from pactive_core.features.inbox.api.sources import SourceView

SourceRef: TypeAlias = Union[str, "SourceView"]
