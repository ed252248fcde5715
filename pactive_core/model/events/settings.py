"""The settings that say how a run's agent works. A binding and a task each have them."""

from typing import Literal

from msgspec.structs import asdict, replace

from pactive_core.model.records import Record

Access = Literal["read", "ask", "write"]
"""The levels of access, from the least to the most."""


class StoredCommand(Record, frozen=True):
    """A program, with all that it takes to run it the same whoever ticks."""

    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    env_file: str | None = None
    machine_id: str | None = None
    """The machine whose paths and variables these are."""


class RunSettings(Record, frozen=True):
    """What an agent may do, with which model, for how much, and where. None means not set."""

    access: Access | None = None
    model: str | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    workdir: str | None = None
    worktree: bool | None = None
    """False for `--in-place`."""
    base: str | None = None
    setup: StoredCommand | None = None

    def over(self, others: "RunSettings") -> "RunSettings":
        """Return these settings, with those of `others` where these are not set."""
        own = {name: value for name, value in asdict(self).items() if value is not None}
        return replace(others, **own)

    def with_setup_of(self, others: "RunSettings") -> "RunSettings":
        """Return these settings, with the set-up command of `others` if these have none."""
        return replace(self, setup=self.setup or others.setup)

    @property
    def asks_for_worktree(self) -> bool:
        """Whether a run in a git repository gets a worktree."""
        return self.access == "write" if self.worktree is None else self.worktree

    @property
    def limits(self) -> "RunSettings":
        """Those of the settings that hold an agent back."""
        access = None if self.access == "write" else self.access
        return RunSettings(access, None, self.max_tokens, self.max_cost)

    @property
    def key(self) -> "SettingsKey":
        """All that a target's ability to apply the settings depends on, in a hashable form."""
        return (replace(self, setup=None), True) if self.setup else (self, False)


SettingsKey = tuple[RunSettings, bool]
NO_SETTINGS = RunSettings()
