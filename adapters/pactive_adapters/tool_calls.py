"""What the headless targets share about tools: their entries, and their refusals."""

from typing import Any

import msgspec

from pactive_core.adapter import Entry

READ_ONLY = "[pactive] This run may only read."
"""What the plugins answer to a call that `--access read` forbids."""

_WRITING_TOOLS = ("write", "edit", "multiedit", "notebookedit")
_PATH_KEYS = ("file_path", "path", "notebook_path")


def call_entry(tool: str, arguments: Any) -> Entry:
    """Return the entry for a call. The model may have given any JSON as its arguments."""
    named = arguments if isinstance(arguments, dict) else {}
    command, path = named.get("command"), next(filter(None, map(named.get, _PATH_KEYS)), None)
    is_shell = tool.lower() == "bash" and isinstance(command, str)
    text = str(command) if is_shell else msgspec.json.encode(arguments).decode()
    files = (path,) if tool.lower() in _WRITING_TOOLS and isinstance(path, str) else ()
    return Entry("call", text, tool, files)
