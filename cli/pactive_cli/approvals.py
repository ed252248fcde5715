"""Shows a turn's requests for approval in a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pactive_cli import output
from pactive_cli.library import library
from pactive_core.errors import PactiveError

if TYPE_CHECKING:
    from pactive_core.features.approvals.api import ApprovalView

_LOOK_SECONDS = 0.5


def in_words(request: "ApprovalView") -> str:
    """Return the request with its whole input, and while it waits the commands that answer it."""
    from pactive_cli.formatting import dates

    what = f"Request {request.id}: {request.assistant} asks to use {request.tool}"
    lines = [f"{what}, in {request.run_id}.", *(f"  {line}" for line in request.input)]
    if request.state != "waiting":
        return "\n".join((*lines, f"It has ended: {request.state}."))
    how = f"pactive approve {request.id} --confirm, or --deny"
    return "\n".join((*lines, f"Answer by {dates().show(request.until)} with: {how}"))


@contextmanager
def telling_of_requests() -> Iterator[None]:
    """Print each request on stderr as it comes, while the block waits for a turn."""
    pactive, is_over, told = library(), threading.Event(), set[str]()

    def look() -> None:
        while not is_over.wait(_LOOK_SECONDS):
            with suppress(PactiveError):  # An agent sees none, and the block reports other faults.
                for request in pactive.approvals.list():
                    if request.id not in told:
                        told.add(request.id)
                        output.tell(in_words(request))

    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
