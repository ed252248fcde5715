"""What the author of an adapter needs besides the names in `pactive_core`.

The names are listed in `adapter.pyi`. Each loads only the module that defines it.
"""

from pactive_core import _Exports

_exports = _Exports(__file__)
__all__ = _exports.public
__getattr__ = _exports.load
