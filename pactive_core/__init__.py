"""pactive decides when a coding agent should speak unasked, and records what came of it.

The public names are listed in `__init__.pyi`. Each loads its own module on first use, since
imports are most of a command's time.
"""


class _Exports:
    """The names that a module's stub imports. An idle tick makes one, so it uses no library."""

    def __init__(self, source_file: str) -> None:
        with open(source_file.rpartition(".")[0] + ".pyi", encoding="utf-8") as stub:
            imports = [line.split() for line in stub if line.startswith("from ")]
        self._modules = {name: module for _, module, _, name, *_ in imports}
        self.public = [name for name in self._modules if not name.startswith("_")]

    def load(self, name: str) -> object:
        if name not in self._modules:
            raise AttributeError(f"{name!r} is not a public name of pactive_core")
        return getattr(__import__(self._modules[name], fromlist=[name]), name)


_exports = _Exports(__file__)
__all__ = _exports.public


def __getattr__(name: str) -> object:
    if name in ("adapter", "errors", "events", "testing"):
        return __import__(f"pactive_core.{name}", fromlist=[name])
    return _exports.load(name)
