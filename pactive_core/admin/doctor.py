"""`Pactive.status` and `Pactive.doctor`: what the model cannot see for itself."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from msgspec.structs import replace

from pactive_core.admin.findings import Health, examine, readable_part
from pactive_core.errors import InvalidValue, LedgerError, ServiceError
from pactive_core.features.inbox.listener_health import listener_findings
from pactive_core.features.service.api import Service, ServiceView, was_installed
from pactive_core.ledger.root import Root, default_path
from pactive_core.ledger.store import Store
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.explain.views import Finding
from pactive_core.model.explain.warnings import TICK_OVERDUE
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, counted
from pactive_core.runtime.context import Context

# Where platformdirs puts the state root when, as under cron, no XDG variable is set.
_ROOTS_UNDER_CRON = ("~/.local/state/pactive", "~/Library/Application Support/pactive")


def status(context: Context) -> Health:
    return _health(context, _quick_checks(context))


def doctor(context: Context) -> Health:
    from pactive_core.admin.host_checks import check_hosts

    store = context.store
    slow = chain(
        _whole_ledger(store),
        _targets(context),
        _env_files(context),
        _protected_folders(context),
        _permissions(store.root),
        check_hosts(),
        _npm_state(),
    )
    # The targets have just been asked, which says more than what a run once met.
    quick = [finding for finding in _quick_checks(context) if finding.reason != "unreachable"]
    return _health(context, chain(slow, quick))


def _quick_checks(context: Context) -> list[Finding]:
    store = context.store
    stamps, start_cron = store.stamps(), _keep_ticking(store.root)
    try:
        with store.read() as (state, now):
            context.require_unconfined("see how pactive is doing")
            state = readable_part(state, context.reach(state))
            findings = list(examine(state, now, stamps, start_cron))
            findings += _zone_findings(state, now)
            findings += _orphan_findings(context, state) if state.in_flight else ()
            findings += listener_findings(store.storage, state, context.actor.kind == "person")
    except LedgerError as error:
        return [_unreadable(error)]
    if any(finding.reason in ("never-ticked", "tick-stopped") for finding in findings):
        for other in {Root(path).path for path in (default_path(), *_ROOTS_UNDER_CRON)}:
            ticked = Root(other).stamp()
            if ticked and abs(now.timestamp() - ticked) < TICK_OVERDUE.total_seconds():
                detail = f"something ticks {other}, and not this state root"
                findings.append(Finding("warn", "ticks-elsewhere", detail, start_cron))
    return findings


def _zone_findings(state: State, now: datetime) -> Iterator[Finding]:
    """UTC stands in for a zone that had no name, or whose name was stale, at the first write."""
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
        detail = f"the process that carried {run_id} has gone, and its agent may still be at work"
        yield Finding("fail", "carrier-died", detail, command_line("tick"))


def _unreadable(error: LedgerError) -> Finding:
    action = command_line("ledger", "verify")
    return Finding("fail", error.code.replace("_", "-"), error.cause, action)


def _keep_ticking(root: Root) -> str:
    command = command_line("service", "install", "--confirm")
    return f"PACTIVE_STATE_DIR={shlex.quote(root.path)} {command}"


def _health(context: Context, found: Iterable[Finding]) -> Health:
    root, findings = context.store.root, list(found)
    try:
        services = Service(context).list()
    except ServiceError as error:
        services, findings = [], [*findings, Finding("warn", "service", error.cause)]
    for each in services:
        if fault := _fault_of(each):
            fleet = " --ensure-fleet" if "--ensure-fleet" in each.text else ""
            again = f"{_keep_ticking(root)} --{each.kind}{fleet}"
            findings.append(Finding("warn", "service", f"the {each.kind} service {fault}", again))
    return replace(
        Health.of(findings, context.store.stamps().tick, root.path),
        services=tuple(each.kind for each in services if each.installed),
        daemon_running=context.store.storage.has_daemon(),
    )


def _fault_of(service: ServiceView) -> str | None:
    if not service.installed:
        return f"is no longer in {service.where}"
    if service.missing_settings:
        return f"is out of date: {service.where} lacks {', '.join(service.missing_settings)}"
    return None


def _protected_folders(context: Context) -> Iterator[Finding]:
    from pactive_core.features.service.macos import paths_in_use, protected_folder_findings

    with suppress(LedgerError):  # The quick checks report it.
        if sys.platform == "darwin" or was_installed(context.store.root, "launchd"):
            with context.store.read() as (state, _):
                readable = readable_part(state, context.reach(state))
                paths = paths_in_use(readable, context.store.root.path)
            yield from protected_folder_findings(paths)


def _whole_ledger(store: Store) -> Iterator[Finding]:
    from pactive_core.ledger.verify import verify

    try:
        result = verify(store.storage, store.schema)
    except LedgerError as error:
        yield _unreadable(error)
        return
    if result.ok:
        yield Finding("ok", "ledger", f"{counted(result.events, 'line')} read, and all are sound")
    else:
        first = result.findings[0]
        where = f"line {first.line}: " if first.line else ""
        detail = f"{counted(len(result.findings), 'fault')}, the first: {where}{first.detail}"
        yield Finding("fail", "ledger-damaged", detail, command_line("ledger", "verify"))
    if result.torn_bytes:
        yield Finding("note", "torn-line", "the last line is torn; the next write sets it aside")


def _targets(context: Context) -> Iterator[Finding]:
    from pactive_core.runtime.adapters.targets import ask

    try:
        with context.store.read() as (state, _):
            assistants = readable_part(state, context.reach(state)).assistants.values()
            bound = [(each.name, each.target) for each in assistants if each.target]
    except LedgerError:
        return  # The quick checks report it.
    for name, binding in bound:
        hold = ask(context, binding).hold
        if hold and hold.reason == "unreachable":
            action = command_line("assistant", "show", name)
            said = hold.detail if context.actor.kind == "person" else "it cannot be reached"
            yield Finding("fail", "unreachable", f"the target of {name}: {said}", action)
        else:
            yield Finding("ok", "target", f"the target of {name} can be reached")
        env_file = binding.command and binding.command.env_file
        if env_file and _is_open_to_others(env_file):
            action = f"chmod 600 {shlex.quote(env_file)}"
            yield Finding("note", "permissions", f"other users can read {env_file}", action)


def _env_files(context: Context) -> Iterator[Finding]:
    """The lines of env files that will not do what they would in a shell."""
    from pactive_core.runtime.process.stored_command import env_file_cautions

    try:
        with context.store.read() as (state, _):
            paths = {each.env_file for each in _stored_commands(state) if each and each.env_file}
    except LedgerError:
        return  # The quick checks report it.
    for path in sorted(paths) if context.actor.kind == "person" else ():
        try:
            cautions = [*env_file_cautions(path)]
        except InvalidValue as error:
            cautions = [error.cause]
        yield from (Finding("warn", "env-file", each) for each in cautions)


def _stored_commands(state: State) -> Iterator[StoredCommand | None]:
    yield from (each.target.command for each in state.assistants.values() if each.target)
    yield from state.notify.values()
    for tests in filter(None, (task.spec.tests for task in state.tasks.values())):
        yield from (tests.check, tests.done)
    for spec in (source.spec for source in state.sources.values()):
        yield from (spec.listen, spec.decider, spec.reply)


def _permissions(root: Root) -> Iterator[Finding]:
    if not os.path.isdir(root.path):
        return
    paths = [root.path]
    for folder, subfolders, names in os.walk(root.path):
        paths += (os.path.join(folder, name) for name in subfolders + names)
    quoted = shlex.quote(root.path)
    if exposed := next(filter(_is_open_to_others, paths), None):
        action = f"chmod -R go-rwx {quoted}"
        yield Finding("fail", "permissions", f"other users have access to {exposed}", action)
    elif locked := next(
        (p for p in paths if os.path.exists(p) and not os.access(p, os.W_OK)), None
    ):
        yield Finding("fail", "permissions", f"cannot write to {locked}", f"ls -la {quoted}")
    else:
        yield Finding("ok", "permissions", "the state root is its owner's alone")


def _is_open_to_others(path: str) -> bool:
    try:
        return bool(os.stat(path).st_mode & 0o077)
    except OSError:
        return False


def _npm_state() -> Iterator[Finding]:
    if os.path.exists(os.path.expanduser("~/.pactive")):
        detail = "~/.pactive is the state of the npm package named pactive; it is not read"
        yield Finding("note", "npm-state", detail)
