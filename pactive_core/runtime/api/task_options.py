"""The options of `tasks.schedule` and `tasks.edit`, and how they are made fit to store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pactive_core.errors import InvalidValue
from pactive_core.runtime.api.arguments import (
    Command,
    Path,
    SettingOptions,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from pactive_core.ledger.store import Store
    from pactive_core.model.tasks.options import Options
    from pactive_core.model.time.durations import Duration
    from pactive_core.model.time.when import When


class TaskOptions(SettingOptions, total=False):
    """The keywords of `schedule` and `edit`. `pactive schedule --help` explains each."""

    name: str | None
    tz: str | None
    grace: Duration | None
    until: When | None
    times: int | str | None
    timeout: Duration | None
    priority: int
    urgent: bool
    check: Command | None
    done: Command | None
    on_change: Command | None
    script: Command | None
    prompt_file: Path | None
    cwd: Path | None
    env_file: Path | None
    retries: int | str | None
    expect: Duration | None
    notify: str | None
    must_answer: bool
    outbound: bool
    workdir: Path | None


def as_stored(store: Store, options: TaskOptions, confirm: bool) -> tuple[Options, Sequence[str]]:
    """Return the options with their commands as they will be stored, and warnings of those."""
    from pactive_core.model.tasks.options import COMMANDS, DEFAULTS, Options

    if not options:
        return Options({}, confirm), ()
    values: dict[str, Any] = dict(options)
    if unknown := values.keys() - DEFAULTS:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    cwd, env_file = options.get("cwd"), options.get("env_file")
    commands = [name for name in COMMANDS if values.get(name) is not None]
    if (cwd or env_file) and not commands:
        raise InvalidValue(
            "--cwd and --env-file go with --check or --done, or another of its commands",
            "To choose where the turn itself runs, use --workdir." if cwd else None,
        )
    if (workdir := options.get("workdir")) is not None:
        from pactive_core.runtime.process import stored_command

        values["workdir"] = stored_command.folder(workdir, "--workdir")
        cwd = cwd or workdir
    if (file := options.get("prompt_file")) is not None:
        from pactive_core.runtime.dispatch.inputs import prompt_path

        values["prompt_file"] = prompt_path(file, store.secrets.mask())
    warnings: list[str] = []
    for name in commands:
        from pactive_core.runtime.process import stored_command

        stored = stored_command.store(values[name], cwd, env_file, secrets=store.secrets)
        values[name] = stored
        warnings += stored_command.warnings(stored)
    return Options(values, confirm), [*dict.fromkeys(warnings)]
