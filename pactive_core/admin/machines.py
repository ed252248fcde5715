"""Lists the machines for `status`, and finds those that work waits for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from pactive_core.admin.findings import MachineView
from pactive_core.errors import LedgerError
from pactive_core.features.ownership import set_up, under_way
from pactive_core.ledger.reader import Reader
from pactive_core.ledger.storage import Machine, Storage
from pactive_core.model.events.machines import Owned
from pactive_core.model.explain.machines import AWAY_AFTER, OtherMachines
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, shell_word

_THINGS_NAMED = 5


def machine_views(state: State, now: datetime, seen: Sequence[Machine]) -> Iterator[MachineView]:
    """Yield this machine, and those that own something or are making rounds. A file has none."""
    here, known, owned = state.machines.here, {each.id: each for each in seen}, _by_machine(state)
    if here is None or not (state.machines.reader_id or owned.keys() - {here}):
        return
    present = {m.id for m in seen if m.last_round_at and now - m.last_round_at <= AWAY_AFTER}
    for key in (here, *sorted((present | owned.keys()) - {here})):
        _, last, has_daemon, *_ = known.get(key) or Machine(key, None, False)
        is_away = key != here and key not in present
        yield MachineView(key, key == here, is_away, last, has_daemon, (*owned.get(key, ()),))


def away_findings(
    state: State, now: datetime, seen: Sequence[Machine], *, only_if_ours: bool = False
) -> Iterator[Finding]:
    """Yield a warning for each machine that is away, and has something that only it runs.

    If it may be this machine under another id, the warning says how to get that id back.
    """
    other_machines = OtherMachines(state, now, {each.id: each.last_round_at for each in seen})
    known = {each.id: each for each in seen}
    for key, things in _by_machine(state).items():
        absence, other = other_machines.absence(next(iter(things.values()))), known.get(key)
        named = ", ".join([*things][:_THINGS_NAMED]) + ", ..." * (len(things) > _THINGS_NAMED)
        whose = (getattr(each, "assistant_id", None) for each in things.values())
        stuck = next(filter(None, whose), None)  # A session or a run has a way out.
        action = command_line("why", state.name_of(stuck)) if stuck else None
        if other and other.take_over:
            absence = f"the machine {key}, which had this folder before a copy or a change of host"
            way_back, action = f"stop pactive here and run: {other.take_over}", other.take_over
        elif other and absence and _host_of(key) == _host_of(state.machines.here or ""):
            way_back = f"set PACTIVE_STATE_DIR={shell_word(other.folder)}"
        elif absence and not only_if_ours:
            way_back = ""
        else:
            continue
        advice = way_back and f". If that is this machine, {way_back}"
        yield Finding("warn", "machine-away", f"{absence}, has {named}{advice}", action)


def daemon_findings(storage: Storage, seen: Sequence[Machine]) -> Iterator[Finding]:
    """Yield a failure if this machine's daemon runs, but the database does not see it."""
    is_unseen = any(each.id == storage.machine and not each.has_daemon for each in seen)
    if is_unseen and storage.has_daemon():
        detail = (
            "this machine's daemon has no connection to the database, so it sends and records"
            " nothing. Its log says why. Stopping it loses the turns that it has yet to record"
        )
        yield Finding("fail", "ledger-unreachable", detail)


def tick_warnings(store: Reader) -> tuple[str, ...]:
    """Return a warning for each machine whose work a tick leaves, though it may be this one."""
    with suppress(LedgerError), store.read() as (state, now):  # The tick itself has gone well.
        found = away_findings(state, now, store.storage.machines(), only_if_ours=True)
        return tuple(each.detail for each in found)
    return ()


def _host_of(machine_id: str) -> str:
    return machine_id.rpartition("#")[0]


def _by_machine(state: State) -> dict[str, dict[str, Owned]]:
    found = defaultdict[str, dict[str, Owned]](dict)
    for name, thing in (*set_up(state), *under_way(state)):
        found[state.machines.owner(thing) or ""][name] = thing
    return found
