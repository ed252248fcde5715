"""Gets what a run takes from outside the ledger: its prompt file, and what it watches."""

import os
import stat

from pactive_core.errors import InvalidValue, PactiveError
from pactive_core.model.runs.finished import Finished
from pactive_core.model.text.limits import TEXT_BYTES, checked_text, too_long
from pactive_core.model.text.mask import Mask


def prompt_path(given: str | os.PathLike[str], mask: Mask) -> str:
    """Return a prompt file's path as it is stored, or raise if it has no prompt now."""
    path = os.path.abspath(os.path.expanduser(checked_text(os.fspath(given), "prompt file's name")))
    mask.refuse_secret(path, "prompt file's name")
    if fault := read_prompt(path).stderr:
        raise InvalidValue(fault)
    return path


def read_prompt(path: str) -> Finished:
    """Read a prompt file. The result is that of a command that prints it, or fails."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # A pipe would block.
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return _fault(path, "it is no regular file")
            content = file.read(TEXT_BYTES + 4)
        if len(content) > TEXT_BYTES + 3:
            raise too_long("prompt", TEXT_BYTES)
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        return Finished(0, checked_text(text, "prompt").rstrip("\n"))
    except OSError as error:
        return _fault(path, error.strerror or str(error))
    except UnicodeDecodeError as error:
        return _fault(path, f"it is not valid UTF-8 (byte {error.start})")
    except PactiveError as error:
        return _fault(path, error.cause)
    except ValueError:
        return _fault(repr(path), "no file can have that name")


def _fault(path: str, cause: str) -> Finished:
    return Finished(None, stderr=f"the prompt file {path} cannot be used: {cause}")


def within_limit(watched: Finished) -> Finished:
    """Fail an `--on-change` command whose output is too long to be kept for the next run."""
    if watched.exit_code != 0 or len(watched.stdout.encode()) <= TEXT_BYTES:
        return watched
    cause = f"it printed over {TEXT_BYTES // 1024} KiB. Print less, or a checksum"
    return Finished(None, stderr=cause, cut="output-limit")
