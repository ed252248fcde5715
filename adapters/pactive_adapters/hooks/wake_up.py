"""A wake-up: one short line that starts a turn, and the prompt that a hook then adds to it.

The line holds none of the prompt. So until the hook adds that, provably nothing was sent.
"""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from pactive_adapters.hooks.files import write_private
from pactive_core import Pactive
from pactive_core.adapter import HookSession

if TYPE_CHECKING:
    from pactive_core import Delivery

_FOLDER = "prompts"
# The host gives the model at most 10,000 UTF-16 units of a hook's text.
_LONGEST_INLINE = 9000


class Heading(msgspec.Struct):
    """What the person is shown of a run, in place of its prompt."""

    text: str
    may_be_silent: bool


def line_for(run_id: str, *, may_be_silent: bool = True) -> str:
    otherwise = "answer exactly NO_REPLY" if may_be_silent else "do nothing"
    return f"[pactive {run_id}] A scheduled prompt follows. If none does, {otherwise}."


def run_in(notification: str) -> str | None:
    found = re.search(r"<event>\s*\[pactive (r-[0-9a-z]{10})\]", notification)
    return found[1] if found else None


def take(state_dir: str, session: HookSession) -> "Delivery | None":
    """Claim the next run, and keep its texts for `text_for` and `heading_for`."""
    if (delivery := session.take()) is None:
        return None
    summary = " ".join(delivery.summary.split())
    # An erasure deletes a file that holds the erased text, and a summary may hold only a part of
    # that. So the whole prompt goes into this file too.
    heading = f"{int(delivery.may_be_silent)}\n{summary}\n{delivery.prompt}"
    try:
        write_private(path_of(state_dir, delivery.id), delivery.prompt.encode())
        write_private(path_of(state_dir, delivery.id, "heading"), heading.encode())
        write_private(_answer_path(state_dir, delivery.id, session.pid), b"")
    except OSError:
        session.refused(delivery.id, "unreachable")
        raise
    return delivery


def heading_for(state_dir: str, run_id: str) -> Heading | None:
    """Return the heading of a run that is in flight, unless it has been erased."""
    try:
        with open(path_of(state_dir, run_id, "heading"), encoding="utf-8") as file:
            may_be_silent, summary = file.readline().strip() == "1", file.readline().strip()
    except OSError:
        return None
    return Heading(summary, may_be_silent)


def text_for(state_dir: str, run_id: str) -> str:
    """Return the prompt, or past the host's limit, its header and where to read the whole."""
    with open(path_of(state_dir, run_id), encoding="utf-8", newline="") as file:
        prompt = file.read()
    if len(prompt.encode("utf-16-le")) // 2 <= _LONGEST_INLINE:
        return prompt
    header = prompt.partition("\n")[0]
    return (
        f"{header}\n\nThe prompt is too long to show here. Read all of the file"
        f" {path_of(state_dir, run_id)} now, in parts if you must, and do what it says."
    )


def path_of(state_dir: str, run_id: str, suffix: str = "txt") -> str:
    """The file with the run's prompt, or another that is kept while the run is in flight."""
    return os.path.join(state_dir, _FOLDER, f"{run_id}.{suffix}")


def keep_answer(state_dir: str, pid: int, answer: str) -> None:
    """Keep the answer for a lost database, if the host has a run in flight that has none yet."""
    from glob import escape, glob  # A hook seldom needs it.

    for path in glob(_answer_path(escape(state_dir), "*", pid)):
        if not os.path.getsize(path):
            write_private(path, msgspec.json.encode(answer))


def kept_answer(state_dir: str, run_id: str, pid: int) -> str | None:
    with (
        suppress(OSError, msgspec.DecodeError),
        open(_answer_path(state_dir, run_id, pid), "rb") as file,
    ):
        return msgspec.json.decode(file.read(), type=str)
    return None


def _answer_path(state_dir: str, run_id: str, pid: int) -> str:
    return path_of(state_dir, run_id, f"answer-{pid}")


def tidy(pactive: Pactive) -> None:
    """Remove the files of runs that are over. A file is made after its claim, so list first."""
    folder = os.path.join(pactive.state_dir, _FOLDER)
    with suppress(OSError):
        if names := os.listdir(folder):
            in_flight = set(pactive.sessions.run_ids())
            for name in names:
                if name.partition(".")[0] not in in_flight:
                    os.unlink(os.path.join(folder, name))
