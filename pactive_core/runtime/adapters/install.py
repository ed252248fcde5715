"""Finds hosts, plans their launch, and installs their plugins. None of it needs the ledger."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pactive_core.errors import HostError, InvalidValue
from pactive_core.ledger.root import Root
from pactive_core.runtime.adapters import entry_points
from pactive_core.runtime.adapters.host import HeadlessHost, Host, Plan
from pactive_core.runtime.agent_variables import own_root

ENTRY_POINT_GROUP = "pactive.hosts"
_BY_A_PERSON = "{host}-launched-by-a-person"


class Installation(NamedTuple):
    """What an install or an uninstall did."""

    host: str
    installed: bool
    changed: list[str]
    kept: list[str]
    """The paths that stay, since they hold the user's own settings."""


def host_names() -> list[str]:
    """Return the names of the hosts that have an adapter installed."""
    return entry_points.names(ENTRY_POINT_GROUP)


def hosts_by_kind() -> tuple[list[str], list[str]]:
    """Return the names of the hosts with live sessions, and of those that are headless only."""
    names, headless = host_names(), []
    for name in names:
        with suppress(HostError):
            if isinstance(find_host(name), HeadlessHost):
                headless.append(name)
    return [name for name in names if name not in headless], headless


def known_hosts() -> str:
    """Name the hosts, for an error's hint."""
    live, headless = map(", ".join, hosts_by_kind())
    return f"The hosts are: {live}." + (f" Headless only: {headless}." if headless else "")


def find_host(name: str, *, remember: bool = False) -> Host | None:
    """Return the installed adapter of that host, if any. `remember` caches its entry point."""
    try:
        kind = entry_points.load(Root(), ENTRY_POINT_GROUP, name, remember=remember)
        return kind() if kind else None
    except Exception as error:  # Another package's code.
        raise HostError(
            f"the adapter for {name} cannot be loaded: {error!r}",
            "Reinstall or remove the package that provides it.",
        ) from error


def named(name: str) -> Host:
    if host := find_host(name):
        return host
    raise InvalidValue(f"there is no host {name!r}", known_hosts())


def plan(host: Host, args: Sequence[str], assistant: str | None = None) -> Plan:
    """Plan a launch. All that the host runs is an agent, even before its session has a name."""
    own = host.plan(args)
    by_agent = os.environ.get("PACTIVE_SESSION_ID") or os.environ.get("PACTIVE_RUN_ID")
    session_id = host.name if by_agent else _BY_A_PERSON.format(host=host.name)
    env = {"PACTIVE_SESSION_ID": session_id, **own_root(), **own.env}
    if assistant is not None:
        env["PACTIVE_ASSISTANT"] = assistant
    if not os.path.isabs(os.environ.get("PACTIVE_STATE_DIR") or "/"):
        env["PACTIVE_STATE_DIR"] = Root().path
    return own._replace(env=env)


def restore_rights(host: str) -> None:
    """Make this process a person's again, if a person launched that host and it started this.

    Call it only in the process that runs what the person types into the host.
    """
    if os.environ.get("PACTIVE_SESSION_ID") == _BY_A_PERSON.format(host=host):
        del os.environ["PACTIVE_SESSION_ID"]


def install(host: Host) -> Installation:
    _require_person("install a plugin")
    changed = host.missing()
    try:
        host.install()
    except OSError as error:
        raise HostError(f"cannot install for {host.name}: {error}") from error
    if missing := host.missing():
        raise HostError(f"the install did not read back as written: {', '.join(missing)}")
    return Installation(host.name, True, changed, [])


def uninstall(host: Host) -> Installation:
    _require_person("uninstall a plugin")
    changed, kept, cause = host.present(), [], ""
    try:
        kept = host.uninstall()
    except OSError as error:
        cause = f" ({error})"
    if residue := host.present():
        raise HostError(f"residue is left{cause}: {', '.join(residue)}", "Remove it by hand.")
    return Installation(host.name, False, changed, kept)


def write_files(files: Mapping[str, bytes]) -> None:
    """Write each file atomically, since a host may be reading it. Links and modes are kept."""
    for named_path, content in files.items():
        path = os.path.realpath(named_path)
        draft = f"{path}.{os.getpid()}.new"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            with open(draft, "wb") as file:
                with suppress(FileNotFoundError):
                    os.chmod(draft, os.stat(path).st_mode & 0o777)
                file.write(content)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def _require_person(to: str) -> None:
    from pactive_core.model.access.permissions import require_person
    from pactive_core.runtime.context import actor_of_process

    require_person(actor_of_process(), to)
