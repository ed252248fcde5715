"""The options of `tasks.schedule` and `tasks.edit`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pactive_core.runtime.api.arguments import Command, Path, SettingOptions

if TYPE_CHECKING:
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
    to: str | None
    must_answer: bool
    outbound: bool
    metadata: Mapping[str, Any] | None
    workdir: Path | None
