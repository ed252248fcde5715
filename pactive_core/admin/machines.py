"""Lists the machines for `status`, and finds those that work waits for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from pactive_core.admin.findings import MachineView
from pactive_core.features.ownership import set_up, under_way
from pactive_core.ledger.storage import Machine
from pactive_core.model.events.machines import Owned
from pactive_core.model.explain.machines import AWAY_AFTER, Attendance
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line

_THINGS_NAMED = 5


def machine_views(state: State, now: datetime, seen: Sequence[Machine]) -> Iterator[MachineView]:
    """Yield this machine, and those that own something or are making rounds. A file has none."""
    here, known, owned = state.machines.here, {each.id: each for each in seen}, _by_machine(state)
    if here is None or not (state.machines.reader_id or owned.keys() - {here}):
        return
    present = {m.id for m in seen if m.last_round_at and now - m.last_round_at <= AWAY_AFTER}
    for key in (here, *sorted((present | owned.keys()) - {here})):
        _, last, has_daemon = known.get(key) or Machine(key, None, False)
        is_away = key != here and key not in present
        yield MachineView(key, key == here, is_away, last, has_daemon, (*owned.get(key, ()),))


def away_findings(attendance: Attendance) -> Iterator[Finding]:
    """Yield a warning for each machine that is away, and has something that only it runs."""
    state = attendance.state
    for things in _by_machine(state).values():
        if absence := attendance.absence(next(iter(things.values()))):
            named = ", ".join([*things][:_THINGS_NAMED]) + ", ..." * (len(things) > _THINGS_NAMED)
            whose = (getattr(each, "assistant_id", None) for each in things.values())
            stuck = next(filter(None, whose), None)  # A session or a run has a way out.
            action = command_line("why", state.name_of(stuck)) if stuck else None
            yield Finding("warn", "machine-away", f"{absence}, has {named}", action)


def _by_machine(state: State) -> dict[str, dict[str, Owned]]:
    found = defaultdict[str, dict[str, Owned]](dict)
    for name, thing in (*set_up(state), *under_way(state)):
        found[state.machines.owner(thing) or ""][name] = thing
    return found
