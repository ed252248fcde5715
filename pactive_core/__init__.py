"""pactive decides when a coding agent should speak unasked, and records what came of it."""

from pactive_core.version import __version__ as __version__

# Names load on first use, so that a tick with nothing to do does not pay for the library.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pactive_core._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        if name in ("errors", "testing"):
            return import_module(f"pactive_core.{name}")
        home = {"Pactive": "pactive", "PactiveError": "errors"}.get(name, "_api")
        return getattr(import_module(f"pactive_core.{home}"), name)
