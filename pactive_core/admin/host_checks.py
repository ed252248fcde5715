"""What `doctor` says of each host."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from pactive_core.errors import HostMissing, PactiveError
from pactive_core.model.explain.views import Finding
from pactive_core.model.text.limits import command_line
from pactive_core.runtime.adapters import install
from pactive_core.runtime.adapters.host import Host

_VERSION_WAIT_SECONDS = 20


def check_hosts() -> Iterator[Finding]:
    with ThreadPoolExecutor() as side_by_side:
        return chain.from_iterable(list(side_by_side.map(_findings, install.names())))


def _findings(name: str) -> list[Finding]:
    try:
        return list(_check(install.named(name)))
    except (PactiveError, OSError, subprocess.SubprocessError) as error:
        return [Finding("fail", "host", f"{name}: {error}")]


def _check(host: Host) -> Iterator[Finding]:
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
    detail = f"{name} {_version(host, binary)} at {binary}; injection: {host.injection}, {mode}"
    yield Finding("ok", "host", detail)
    if lack := host.lacks():
        yield Finding("note", "host", f"{name}: {lack}")
    if present and (stale := host.missing()):
        detail = f"the plugin for {name} is incomplete, or from another pactive: {stale[0]}"
        yield Finding("fail", "residue", detail, command_line("install", name))


def _version(host: Host, binary: str) -> str:
    done = subprocess.run(
        [binary, "--version"],
        env=os.environ | host.plan([]).env,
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
