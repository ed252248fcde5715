"""The classes of the ledger's events, and of the records in them.

The names are listed in `events.pyi`. Each loads only the module that defines it.
"""

from pactive_core import _Exports

_exports = _Exports(__file__)
__all__ = _exports.public
__getattr__ = _exports.load
