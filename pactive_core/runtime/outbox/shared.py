"""Gives the threads that use one store the same object, for as long as any of them holds it."""

import os
from typing import Any, Self
from weakref import WeakValueDictionary

from pactive_core.ledger.store import Store

_IN_USE: WeakValueDictionary[tuple[type, Store], Any] = WeakValueDictionary()
os.register_at_fork(after_in_child=_IN_USE.clear)


class Shared:
    """Something of one store that saves work by being shared. A second one would do no harm."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @classmethod
    def of(cls, store: Store) -> Self:
        found: Self = _IN_USE.get((cls, store)) or _IN_USE.setdefault((cls, store), cls(store))
        return found
