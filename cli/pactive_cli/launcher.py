"""Launches a host: `pactive [--assistant NAME] [--print-plan] HOST [ARGS]`.

The line is parsed by hand, since all after HOST is the host's own, and to start without click.
"""

import os
import signal
import sys
from contextlib import suppress

from pactive_cli.commands import MODULES
from pactive_core.errors import HostError, InvalidValue, PactiveError, UnknownAssistant
from pactive_core.ledger.root import DATABASE_URL, Root
from pactive_core.runtime.adapters import install
from pactive_core.runtime.adapters.host import Host, Plan
from pactive_core.runtime.agent_variables import own_root
from pactive_core.runtime.process.child_environment import PASSWORD, without_database_url


def launch(args: list[str]) -> None:
    try:
        assistant, print_plan, name, host_args = _parse(args)
        host = install.find_host(name, remember=not print_plan) or _no_such(name)
        plan = install.plan(host, host_args, None if assistant is None else _id_of(assistant))
        if os.environ.get(DATABASE_URL) or _stored_url():
            plan = _with_local_folder(plan)
        _print(host, plan) if print_plan else _exec(host, plan)
    except PactiveError as error:
        from pactive_cli.output import exit_with

        exit_with(error, [])


def _parse(args: list[str]) -> tuple[str | None, bool, str, list[str]]:
    rest, assistant, print_plan = list(args), None, False
    while rest and rest[0].startswith("-"):
        option, has_value, value = rest.pop(0).partition("=")
        if option == "--assistant" and (has_value or rest):
            assistant = value if has_value else rest.pop(0)
        elif option == "--print-plan":
            print_plan = True
            rest[:0] = [value] if has_value else []
        elif option not in ("--json", "--assistant"):
            raise InvalidValue(
                f"{option} is no option for starting a host",
                "A host's own options go after its name.",
            )
    if not rest or rest[0] in MODULES:
        raise InvalidValue(
            f"before a command's name, {args[0].partition('=')[0]} is only for starting a host",
            f"{install.known_hosts()} A command's options go after its name.",
        )
    return assistant, print_plan, rest[0], rest[1:]


def _id_of(assistant: str) -> str:
    """Return the assistant's id, which outlasts a rename.

    A misspelt name is refused now, unless that would hold the host up for a long rebuild.
    """
    from pactive_core.model.lookup import DEFAULT_ASSISTANT
    from pactive_core.pactive import Pactive

    try:
        pactive = Pactive()
        return pactive.assistants.get(assistant).id if pactive.prepare(wait=False) else assistant
    except UnknownAssistant:
        if assistant != DEFAULT_ASSISTANT:  # That one is made on first use.
            raise
        return assistant


def _stored_url() -> str:
    """Return the URL of the local folder that is named, if a password for it may be in use."""
    with suppress(OSError):
        if os.environ.get(PASSWORD) and (folder := os.environ.get("PACTIVE_STATE_DIR")):
            return Root(folder).database() or ""
    return ""


def _with_local_folder(plan: Plan) -> Plan:
    """Give the host the database's local folder, since it does not get the URL."""
    from pactive_core.ledger.opening import open_storage
    from pactive_core.runtime import passfile

    storage = open_storage()
    for warning in passfile.warnings(storage):
        sys.stderr.write(f"warning: {warning}\n")
    storage.close()
    folder = storage.root.path
    return plan._replace(env=plan.env | {"PACTIVE_STATE_DIR": folder, **own_root(folder)})


def _no_such(name: str) -> Host:
    from pactive_core.model.text.limits import did_you_mean

    known, meant = install.host_names(), "tasks" if name in ("list", "ls") else name
    guess = did_you_mean(meant, [*MODULES, *known]) or "See `pactive --help` for the commands."
    raise InvalidValue(f"there is no command or host {name!r}", f"{guess} {install.known_hosts()}")


def _print(host: Host, plan: Plan) -> None:
    import json

    fields = {
        "host": host.name,
        "injection": host.injection,
        "argv": plan.argv,
        "env": plan.env,
        "writes": [{"path": path, "bytes": len(content)} for path, content in plan.files.items()],
    }
    sys.stdout.write(json.dumps(fields, indent=2) + "\n")


def _exec(host: Host, plan: Plan) -> None:
    """Replace this process with the host, which keeps its terminal, signals and exit code."""
    binary = host.binary()
    if lack := host.lacks():
        sys.stderr.write(f"warning: {lack}\n")
    env = without_database_url(_given_environment(), _stored_url()) | plan.env
    # Python ignores these two from its start, and the host would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        install.write_files(plan.files)
        os.execve(binary, plan.argv, env)
    except OSError as error:
        raise HostError(f"cannot start {host.name}: {error}") from error


def _given_environment() -> dict[str, str]:
    """Return the environment without the LC_CTYPE that Python sets under a C locale."""
    env = dict(os.environ)
    if env.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8") or env.get("LC_ALL"):
        return env
    try:
        with open("/proc/self/environ", "rb") as file:  # Only Linux keeps the original.
            given = os.fsdecode(file.read()).split("\0")
    except OSError:
        # A C locale also turns the UTF-8 mode on, until that is the default.
        if sys.version_info < (3, 15) and sys.flags.utf8_mode and "PYTHONUTF8" not in env:
            del env["LC_CTYPE"]
        return env
    del env["LC_CTYPE"]
    return env | dict(pair.split("=", 1) for pair in given if pair.startswith("LC_CTYPE="))
