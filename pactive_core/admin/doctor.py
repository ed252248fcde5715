"""`Pactive.doctor`: the checks of `status`, and the slow ones."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

from pactive_core.admin.findings import Health
from pactive_core.admin.status import health, ledger_finding, npm_findings, quick_checks
from pactive_core.errors import HostMissing, InvalidValue, LedgerError, PactiveError
from pactive_core.features.inbox.api.channels import login_findings
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.notices.events import notices_of
from pactive_core.features.service.api.service import was_installed
from pactive_core.ledger.integrity.verify import verify
from pactive_core.ledger.root import Root
from pactive_core.ledger.store import Store
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State
from pactive_core.model.tasks.options import commands_of
from pactive_core.model.text.limits import command_line, counted
from pactive_core.runtime import passfile
from pactive_core.runtime.adapters import install, targets
from pactive_core.runtime.adapters.host import HeadlessHost, Host
from pactive_core.runtime.context import Context
from pactive_core.runtime.process import stored_command
from pactive_core.runtime.process.child_environment import child_environment

_VERSION_WAIT_SECONDS = 20
# macOS grants access to each of these by program, and a service has none of the terminal's.
_PROTECTED = ("~/Desktop", "~/Documents", "~/Downloads", "~/Library/Mobile Documents")


def doctor(context: Context) -> Health:
    # The targets are about to be asked, which says more than what a run once met.
    quick = [finding for finding in quick_checks(context) if finding.reason != "unreachable"]
    findings = [*_whole_ledger(context.store)]
    for check in (_targets, login_findings, _env_files, _protected_folders):
        with suppress(LedgerError):  # The quick checks report it.
            findings += check(context)
    findings += _permissions(context.store.root)
    findings += (Finding("warn", "passfile", w) for w in passfile.warnings(context.store.storage))
    with ThreadPoolExecutor() as pool:
        findings += chain.from_iterable(pool.map(_host, install.host_names()))
    if all(finding.reason != "npm-state" for finding in quick):
        findings += npm_findings(context.store.root, "note")
    return health(context, findings + quick)


def _whole_ledger(store: Store) -> Iterator[Finding]:
    try:
        result = verify(store.storage, store.schema)
    except LedgerError as error:
        yield ledger_finding(error)
        return
    if result.ok:
        yield Finding("ok", "ledger", f"{counted(result.events, 'line')} read, and all are sound")
    else:
        first = result.findings[0]
        detail = f"{counted(len(result.findings), 'fault')}, the first: {first.in_words}"
        yield Finding("fail", "ledger-damaged", detail, command_line("ledger", "verify"))
    if result.torn_bytes:
        yield Finding("note", "torn-line", "the last line is torn; the next write sets it aside")


def _targets(context: Context) -> Iterator[Finding]:
    with context.store.read() as (state, _):
        assistants = context.reach(state).readable_part(state).assistants.values()
        bound = [(a.name, a.target, state.machines.other(a.target)) for a in assistants if a.target]
    for name, binding, other in bound:
        if other:
            yield Finding("note", "target", f"the target of {name} is on {other}; check it there")
            continue
        wait = targets.ask(context, binding).wait_reason
        if wait and wait.reason == "unreachable":
            action = command_line("assistant", "show", name)
            said = wait.detail if context.actor.kind == "person" else "it cannot be reached"
            yield Finding("fail", "unreachable", f"the target of {name}: {said}", action)
        else:
            yield Finding("ok", "target", f"the target of {name} can be reached")


def _env_files(context: Context) -> Iterator[Finding]:
    """Warn of env files that others can read, or whose lines would do more in a shell."""
    with context.store.read() as (state, _):
        users = *_stored_commands(state), *(s.spec.channel for s in sources_of(state).values())
        ours = (each for each in users if each and state.machines.is_ours(each))
        paths = {each.env_file for each in ours if each.env_file}
    for path in sorted(paths) if context.actor.kind == "person" else ():
        if _is_open_to_others(path):
            action = f"chmod 600 {shlex.quote(path)}"
            yield Finding("note", "permissions", f"other users can read {path}", action)
        try:
            warnings = [*stored_command.env_file_warnings(path)]
        except InvalidValue as error:
            warnings = [error.cause]
        yield from (Finding("warn", "env-file", each) for each in warnings)


def _stored_commands(state: State) -> Iterator[StoredCommand | None]:
    yield from (command for _, command in _service_commands(state))
    yield from notices_of(state).commands.values()
    for task in state.tasks.values():
        yield from commands_of(task.spec).values()


def _protected_folders(context: Context) -> Iterator[Finding]:
    """Note what a service on macOS may be unable to read. No program can ask whether it is so."""
    if not (sys.platform == "darwin" or was_installed(context.store.root, "launchd")):
        return
    paths = [("the state root", context.store.root.path), ("pactive itself", sys.prefix)]
    with context.store.read() as (state, _):
        for what, command in _service_commands(context.reach(state).readable_part(state)):
            if command and state.machines.is_ours(command):
                used = (command.cwd, command.env_file, *filter(os.path.isabs, command.argv))
                paths += ((what, path) for path in used if path)
    for folder in _PROTECTED:
        inside = _comparable(os.path.expanduser(folder))
        users = {what: None for what, path in paths if _comparable(path).startswith(inside)}
        if users:
            detail = (
                f"{folder} is used by {', '.join(users)}. On macOS a service lacks your "
                "terminal's access to that folder, and perhaps to the Keychain. Use another "
                f"folder, or give Full Disk Access to {os.path.realpath(sys.executable)}"
            )
            yield Finding("note", "protected-folder", detail)


def _service_commands(state: State) -> Iterator[tuple[str, StoredCommand | None]]:
    for assistant in state.assistants.values():
        if assistant.target and state.machines.is_ours(assistant.target):
            yield f"the target of {assistant.name}", assistant.target.command
    for source in sources_of(state).values():
        for command in (source.spec.listen, source.spec.decider, source.spec.reply):
            yield f"the source {source.name}", command


def _comparable(path: str) -> str:
    """Return the path as a Mac's disk compares it, which by default ignores case."""
    return os.path.join(os.path.realpath(path), "").casefold()


def _permissions(root: Root) -> Iterator[Finding]:
    if not os.path.isdir(root.path):
        return
    paths = [root.path]
    for folder, subfolders, names in os.walk(root.path):
        paths += (os.path.join(folder, name) for name in subfolders + names)
    quoted = shlex.quote(root.path)
    unwritable = (path for path in paths if os.path.exists(path) and not os.access(path, os.W_OK))
    if exposed := next(filter(_is_open_to_others, paths), None):
        action = f"chmod -R go-rwx {quoted}"
        yield Finding("fail", "permissions", f"other users have access to {exposed}", action)
    elif locked := next(unwritable, None):
        yield Finding("fail", "permissions", f"cannot write to {locked}", f"ls -la {quoted}")
    else:
        yield Finding("ok", "permissions", "the state root is its owner's alone")


def _is_open_to_others(path: str) -> bool:
    try:
        return bool(os.stat(path).st_mode & 0o077)
    except OSError:
        return False


def _host(name: str) -> list[Finding]:
    try:
        return list(_host_findings(install.named(name)))
    except (PactiveError, OSError, subprocess.SubprocessError) as error:
        return [Finding("fail", "host", f"{name}: {error}")]


def _host_findings(host: Host) -> Iterator[Finding]:
    name, present = host.name, host.present()
    try:
        binary = host.binary()
    except HostMissing as missing:
        if os.environ.get(host.binary_variable):
            yield Finding("fail", "host", f"{host.binary_variable} is set, but {missing.cause}")
        else:
            yield Finding("note", "host", f"{name} is not installed")
        if present:
            detail = f"pactive's plugin for {name} is still in {present[0]}"
            yield Finding("note", "residue", detail, command_line("uninstall", name))
        return
    mode = f"installed in {present[0]}" if present else f"loaded by `{command_line(name)}`"
    if isinstance(host, HeadlessHost):
        use, env = "headless only", {}
    else:
        use, env = f"injection: {host.injection}, {mode}", host.plan([]).env
    yield Finding("ok", "host", f"{name} {_version(binary, env)} at {binary}; {use}")
    if lack := host.lacks():
        yield Finding("note", "host", f"{name}: {lack}")
    if present and (stale := host.missing()):
        detail = f"the plugin for {name} is incomplete, or from another pactive: {stale[0]}"
        yield Finding("fail", "residue", detail, command_line("install", name))


def _version(binary: str, env: dict[str, str]) -> str:
    done = subprocess.run(
        [binary, "--version"],
        env=child_environment() | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_VERSION_WAIT_SECONDS,
    )
    said = (done.stdout.strip() or done.stderr.strip()).splitlines()
    if done.returncode:
        raise PactiveError(f"`{binary} --version` exits {done.returncode}: {' '.join(said)[-200:]}")
    return said[0] if said else "(no version)"
