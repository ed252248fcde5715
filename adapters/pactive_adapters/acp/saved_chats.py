"""Moves a conversation that Gemini CLI or Qwen Code has saved to another working folder.

Both look for a conversation only under the folder in which it began, and each run may have a
worktree of its own. Their files are internal, so what is not understood is left as it is.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from glob import escape
from pathlib import Path

_NOT_UNDERSTOOD = (OSError, ValueError, LookupError, TypeError)


def bring_geminis(conversation: str, cwd: str, env: Mapping[str, str]) -> Path | None:
    """Move Gemini CLI's conversation to `cwd`. Returns its file, if that must stay where it is."""
    home = Path(cwd, env.get("GEMINI_CLI_HOME") or env.get("HOME", ""), ".gemini")
    files = list(home.glob(f"tmp/*/chats/session-*-{escape(conversation[:8])}.jsonl"))
    try:
        # It names a folder's store when it first starts there.
        name = json.loads((home / "projects.json").read_bytes())["projects"][os.path.realpath(cwd)]
        (chats := home / "tmp" / name / "chats").mkdir(parents=True, exist_ok=True)
        for file in files:
            file.rename(chats / file.name)
    except _NOT_UNDERSTOOD:
        return max(files, default=None)
    return None


def qwens_file(conversation: str, cwd: str, env: Mapping[str, str]) -> Path:
    """Return the file in which Qwen Code keeps a conversation of `cwd`."""
    home = env.get("QWEN_RUNTIME_DIR") or env.get("QWEN_HOME") or "~/.qwen"
    home = re.sub("^~", lambda _: env.get("HOME", "~"), home)
    as_utf16 = re.sub("[^\0-\uffff]", "--", os.path.realpath(cwd))  # It counts as JavaScript does.
    name = re.sub("[^a-zA-Z0-9]", "-", as_utf16)
    return Path(cwd, home, "projects", name, "chats", f"{conversation}.jsonl")


def bring_qwens(conversation: str, cwd: str, env: Mapping[str, str]) -> None:
    """Move Qwen Code's conversation to `cwd`, which its records must name too."""
    here = qwens_file(conversation, cwd, env)
    found = next(here.parents[2].glob(f"*/chats/{escape(here.name)}"), None)
    if here.exists() or not found:
        return
    draft, moved = here.with_suffix(".draft"), {"cwd": os.path.realpath(cwd)}
    with suppress(*_NOT_UNDERSTOOD):
        here.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600)
        with found.open("rb") as old, draft.open("w") as new:
            for line in old:
                with suppress(ValueError):  # A kill can leave half a record.
                    print(json.dumps(json.loads(line) | moved), file=new)
        draft.rename(here)
        found.unlink()
