"""Replaces the whole log: for the step from format 1, a repair or an erasure."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pactive_core.ledger import checksum, codec, progress
from pactive_core.ledger.integrity import watermark
from pactive_core.ledger.storage import Log, Storage
from pactive_core.model.events.root import FORMAT, Created
from pactive_core.model.schema import Schema


def replace_log(
    storage: Storage, schema: Schema, blocks: Iterable[bytes], original: str | None = None
) -> None:
    """Put these blocks of lines, which have no checksums yet, in the log's place, under the lock.

    With `original`, the old log is kept under that name. A crash leaves one log or the other.
    """
    storage.replace_log(_sealed(blocks), original)
    watermark.follow_its_line(storage, schema)


def upgrade(storage: Storage, schema: Schema) -> None:
    """Rewrite a log of format 1 as one of today's format, under the lock.

    Each line keeps its number and its bytes, and gains a checksum. Line 1 names the new format, so
    that an older pactive refuses the log before it reads on.
    """
    if storage.identity.origin().sent_seq == 0:  # Else this log was restored over a later one.
        storage.identity.renew(0)
    with storage.open_log() as log:
        storage.replace_log(_upgraded(storage, schema, log), None)
    watermark.follow_its_line(storage, schema)


def _upgraded(storage: Storage, schema: Schema, log: Log) -> Iterator[bytes]:
    first = log.first_line()
    created, end = codec.decode(schema, first), len(first)
    assert isinstance(created, Created)
    yield (sealed := checksum.seal(codec.encode([replace(created, format=FORMAT)]), b""))
    for block in progress.blocks(storage, log, end, "upgrading the ledger"):
        end += len(block)
        yield (sealed := checksum.seal(block, sealed))
    yield log.read(end, log.size - end)  # A torn line, which the next change sets aside.


def _sealed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    sealed = b""
    for block in filter(None, blocks):
        yield (sealed := checksum.seal(block, sealed))
