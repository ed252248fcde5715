"""`Pactive.status`: the model's findings, and those that need a look at the machine."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import cast, get_args

from pactive_core.admin.findings import Health, MachineView, examine
from pactive_core.admin.machines import away_findings, daemon_findings, machine_views
from pactive_core.errors import LedgerDamaged, LedgerError, LedgerUnsupported, ServiceError
from pactive_core.features.inbox.api.listener_health import listener_findings
from pactive_core.features.notices.rules.closed_rooms import room_findings
from pactive_core.features.service.api.service import Service, ServiceView, installed_at
from pactive_core.ledger.root import Root, default_path, path_in_home
from pactive_core.model.access import projects
from pactive_core.model.config import TIMEZONE
from pactive_core.model.explain.idleness import idle_findings
from pactive_core.model.explain.views import Finding, Level
from pactive_core.model.explain.warnings import TICK_OVERDUE
from pactive_core.model.literals import FindingReason
from pactive_core.model.state import State
from pactive_core.model.tasks.calendars import calendar_findings
from pactive_core.model.text.limits import command_line
from pactive_core.runtime.context import Context

_SILENCES = ("never-ticked", "tick-stopped")
_FIRST_TICK_SECONDS = 90


def status(context: Context) -> Health:
    return health(context, quick_checks(context))


def quick_checks(context: Context) -> list[Finding]:
    """Run the checks that start no program and do not read the whole ledger."""
    store = context.store
    install = _install_command(store.root)
    try:
        with store.read() as (state, now):
            context.require_unconfined("see how pactive is doing")
            state, stamps = _callers_part(context, state), store.stamps()
            findings = list(examine(state, now, stamps, install))
            if state.machines.here:
                findings += away_findings(state, now, seen := store.storage.machines())
                findings += daemon_findings(store.storage, seen)
            findings += _zone_findings(state, now)
            findings += calendar_findings(state, state.tasks.values(), now)
            findings += _orphan_findings(context, state) if state.in_flight else ()
            findings += _request_findings(context, state, now) if state.in_flight else ()
            is_person = context.actor.kind == "person"
            findings += listener_findings(store, state, is_person)
            findings += idle_findings(state, now) if is_person else ()  # It needs all assistants.
            findings += room_findings(state) if is_person else ()  # And this all sources.
            is_empty = state.seq <= 1  # A reader sees the first line even before it is written.
            findings += npm_findings(store.root, "warn") if is_empty else ()
    except LedgerError as error:
        return [ledger_finding(error)]
    if _is_service_new(store.root, now):
        detail = "the service has just been installed, and its first tick may take a minute"
        return [
            Finding("note", each.reason, detail) if each.reason in _SILENCES else each
            for each in findings
        ]
    if any(finding.reason in _SILENCES for finding in findings):
        for other in {Root(path).path for path in (default_path(), path_in_home())}:
            ticked = Root(other).stamp()
            if ticked and abs(now.timestamp() - ticked) < TICK_OVERDUE.total_seconds():
                detail = f"something ticks {other}, and not this state root"
                findings.append(Finding("warn", "ticks-elsewhere", detail, install))
    return findings


def _callers_part(context: Context, state: State) -> State:
    state = projects.own_part(state, context.actor_in(state))
    return context.reach(state).readable_part(state)


def _machines(context: Context) -> tuple[MachineView, ...]:
    store = context.store
    with suppress(LedgerError), store.read() as (state, now):  # The findings name a fault.
        if state.machines.here:
            return (*machine_views(_callers_part(context, state), now, store.storage.machines()),)
    return ()


def npm_findings(root: Root, level: Level) -> Iterator[Finding]:
    """Yield a finding if the npm package of the same name has left its state on this machine."""
    folder = os.path.realpath(os.path.expanduser("~/.pactive"))
    if os.path.exists(folder) and folder != os.path.realpath(root.path):
        detail = (
            "~/.pactive is the state of the npm package named pactive; it is not read, so its"
            " assistants and tasks run here only once you add them again"
        )
        yield Finding(level, "npm-state", detail)


def _is_service_new(root: Root, now: datetime) -> bool:
    installed = installed_at(root)
    return installed is not None and 0 <= now.timestamp() - installed < _FIRST_TICK_SECONDS


def _zone_findings(state: State, now: datetime) -> Iterator[Finding]:
    """Warn if UTC stands in for a zone that had no valid name at the first write."""
    by_default = state.assistants and TIMEZONE.name not in state.config
    is_utc = state.machine_zone in ("UTC", "Etc/UTC")
    if by_default and is_utc and (local := now.astimezone()).utcoffset():
        detail = (
            f"times are taken as UTC, but this machine's clock is at {local:%z}; "
            "name your zone, or UTC, with: pactive config set timezone ZONE --confirm"
        )
        yield Finding("warn", "timezone", detail)


def _orphan_findings(context: Context, state: State) -> Iterator[Finding]:
    from pactive_core.runtime.dispatch.orphans import orphaned_runs

    for run_id in filter(state.runs.__contains__, orphaned_runs(context.store)):
        task = state.task_of(state.runs[run_id])
        run = f"{run_id} ({task.spec.name})" if task and task.spec.name else run_id
        detail = f"the process that sent {run} has gone, and its agent may still be at work"
        yield Finding("fail", "carrier-died", detail, command_line("tick"))


def _request_findings(context: Context, state: State, now: datetime) -> Iterator[Finding]:
    from pactive_core.features.approvals.api import waiting

    for each in waiting(context.store, state, now):
        detail = f"{each.run_id} waits for a person to let it use {each.tool} (request {each.id})"
        yield Finding("warn", "approval", detail, command_line("approve", each.id))


def ledger_finding(error: LedgerError) -> Finding:
    """Return the finding for a fault. `ledger verify` helps only if the ledger can be opened."""
    reason = cast(FindingReason, error.code.replace("_", "-"))
    if isinstance(error, LedgerDamaged | LedgerUnsupported):
        return Finding("fail", reason, error.cause, command_line("ledger", "verify"))
    return Finding("fail", reason, ". ".join(filter(None, (error.cause, error.next_step))))


def _install_command(root: Root) -> str:
    command = command_line("service", "install", "--confirm")
    return f"PACTIVE_STATE_DIR={shlex.quote(root.path)} {command}"


def health(context: Context, found: list[Finding]) -> Health:
    """Sum up the findings, and add what is known of the services and the daemon."""
    store = context.store
    try:
        services = Service(context).list()
        found = [*found, *_service_findings(services, store.root)]
    except ServiceError as error:
        services, found = [], [*found, Finding("warn", "service", error.cause)]
    findings = sorted(dict.fromkeys(found), key=lambda each: get_args(Level).index(each.level))
    faults = [finding for finding in findings if finding.level in ("fail", "warn")]
    return Health(
        infrastructure_healthy=all(finding.level != "fail" for finding in faults),
        user_ready=not faults,
        reasons=tuple(dict.fromkeys(finding.reason for finding in faults)),
        next_action=next((each.next_action for each in faults if each.next_action), None),
        last_tick_at=store.stamps(only_own=True).tick,
        state_dir=store.root.path,
        findings=tuple(findings),
        services=tuple(each.kind for each in services if each.installed),
        daemon_running=store.storage.has_daemon(),
        machines=_machines(context),
    )


def _service_findings(services: list[ServiceView], root: Root) -> Iterator[Finding]:
    for each in services:
        if not each.installed:
            fault = f"is no longer in {each.where}"
        elif each.missing_settings:
            fault = f"is out of date: {each.where} lacks {', '.join(each.missing_settings)}"
        else:
            continue
        fleet = " --ensure-fleet" if "--ensure-fleet" in each.text else ""
        again = f"{_install_command(root)} --{each.kind}{fleet}"
        yield Finding("warn", "service", f"the {each.kind} service {fault}", again)
