"""Keeps the files that come with a message, in a folder of its own under the state root."""

import os
import re
import shutil
import time
from collections.abc import Iterable
from hashlib import sha256

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.api.channels import fault_in_words
from pactive_core.ledger import posix
from pactive_core.ledger.store import Store
from pactive_core.runtime.adapters.channel import Attachment, Message, Refused
from pactive_core.runtime.adapters.targets import FAULTS
from pactive_core.runtime.context import Context

FOLDER = "attachments"
LARGEST_BYTES = 20_000_000
"""For all the files of one message together."""
MOST_FILES = 10

_TRIES, _RETRY_SECONDS = 3, 1.0
_STEM_CHARACTERS, _SUFFIX_CHARACTERS = 50, 10
"""At four bytes to a character, a name stays within the 255 bytes that file systems allow."""
_TOO_LARGE = f"a message's files may have {LARGEST_BYTES // 10**6} MB in all"


def keep(context: Context, source_id: str, message: Message) -> tuple[str | None, list[str]]:
    """Fetch and sync the message's files. Return their folder, and a line of text for each."""
    store, left, lines, kept = context.store, LARGEST_BYTES, list[str](), set[str]()
    # A message that comes again after a crash finds its own folder, and leaves no second.
    folder = f"{FOLDER}/{short_id(source_id, message.id)}"
    for number, file in enumerate(message.attachments[:MOST_FILES], 1):
        name = _plain_name(store.secrets.mask()(file.full_name()))
        name = f"{number}-{name}" if name.casefold() in kept else name
        try:
            content = _fetched(context, file, left)
        except InvalidValue as fault:
            lines.append(f"[The attached file {name} was not kept: {fault.cause}]")
            continue
        with store.writing():
            store.root.folder(FOLDER)
            posix.write_durably(store.root, f"{folder}/{name}", content)
            posix.sync_folder(store.root.file(FOLDER))
        kept.add(name.casefold())
        left -= len(content)
        lines.append(f"[Attached, {len(content):,} bytes: {store.root.file(folder, name)}]")
    if message.attachments[MOST_FILES:]:
        lines.append(f"[Its other files were not kept: a message may have {MOST_FILES}]")
    return folder if kept else None, lines


def short_id(source_id: str, key: str) -> str:
    """Return a plain word that stands for a key of the source's, such as a message's id."""
    return sha256(f"{source_id} {key}".encode()).hexdigest()[:12]


def named_only(files: Iterable[Attachment]) -> list[str]:
    """Return a line for each file of a message whose turn has no tool to read it with."""
    return [f"[The attached file {_plain_name(each.name)} cannot be read here]" for each in files]


def remove(store: Store, folder: str) -> None:
    shutil.rmtree(store.root.file(folder), ignore_errors=True)


def _fetched(context: Context, file: Attachment, most: int) -> bytes:
    """Return the file's content, or raise `InvalidValue` with why it is not to be kept."""
    if (file.size or 0) > most:
        raise InvalidValue(_TOO_LARGE)
    for tries_left in reversed(range(_TRIES)):
        try:
            content = file.fetch(most)
            break
        except FAULTS as error:
            if not tries_left or (isinstance(error, Refused) and error.retry_after is None):
                said = fault_in_words(context, error)
                raise InvalidValue(f"it could not be fetched ({said:.200})") from None
            time.sleep(_RETRY_SECONDS)
    if len(content) > most:
        raise InvalidValue(_TOO_LARGE)
    if secret := context.store.secrets.mask().secret_in_file(content):
        raise InvalidValue(f"it holds a secret ({secret}), and those are not stored")
    return content


def _plain_name(name: str) -> str:
    """Return a name that is safe in a path, a shell and a prompt, with the file's extension."""
    stem, suffix = os.path.splitext(re.sub(r"[^\w.-]+", "_", os.path.basename(name)))
    return (stem.lstrip(".-")[:_STEM_CHARACTERS] or "file") + suffix[:_SUFFIX_CHARACTERS]
