"""The points at which the core's decisions call into features, which the core does not import."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.model.events.runs import Outcome, Run, Status
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.model.change import Change


class Hooks(Struct, frozen=True):
    """Lists of plain functions, each called in order. `features/wiring.py` fills them in.

    No safety rule is a hook: permissions, guards and quoting hold with all of these lists empty.
    """

    before_outcome: Sequence[Callable[["Change", Run, Status, str | None], None]] = ()
    """Pass on a closing run's answer, which a torn write could lose if it followed the outcome."""
    after_outcome: Sequence[Callable[["Change", Run, Task | None, Outcome], None]] = ()
    """React to an outcome. The task is the run's own, even if the outcome has ended it."""
    each_round: Sequence[Callable[["Change", bool], None]] = ()
    """Record what time has brought about. The flag says whether dispatch has been tried yet."""
    wake_times: Sequence[Callable[[State, datetime], Iterable[datetime]]] = ()
    """Return the times at which a round will have work for the feature."""
    has_backlog: Sequence[Callable[[State], bool]] = ()
    """Return whether work is ready now that another process may be doing, so loops must poll."""
    prompt_parts: Sequence[Callable[[State, Run], Iterable[str]]] = ()
    """Return paragraphs for a run's prompt, which follow the assistant's role."""
