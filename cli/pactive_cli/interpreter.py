"""Tunes Python for one short command, most of whose time is start-up and exit."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tuned() -> Iterator[None]:
    """Run a command with no garbage collection until `imports_done`, and none at its exit."""
    gc.disable()
    atexit.register(_skip_teardown)  # Registered first, it runs after an adapter's own handlers.
    _import_msgspec_alone()
    try:
        yield
    except BaseException:
        atexit.unregister(_skip_teardown)
        raise
    finally:
        gc.freeze()


def _import_msgspec_alone() -> None:
    """Keep msgspec from loading `typing_extensions`, which is optional, and a tenth of a tick."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]


def skip_translations() -> None:
    """Call before click is imported, or it searches for translations, and pactive has none."""
    import gettext

    gettext.gettext = str  # type: ignore[assignment]


def imports_done() -> None:
    """Turn the garbage collector on again. Imports make many objects and no garbage."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def keep_small() -> None:
    """Collect often, in a process that stays. A chat SDK's requests would pile up to 8 MiB."""
    gc.set_threshold(2000)


def _skip_teardown() -> None:
    """Exit with success, once threads have ended. Freeing every module would add 2 ms."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(0)
