"""The two rules that name no time. They have the properties of the rules that do."""

from datetime import datetime

from pactive_core.model.records import Record


class _Untimed(Record, frozen=True, tag_field="kind"):
    per_hour = 0
    frequent = False

    def after(self, instant: datetime, zone: str) -> None:
        return None


class Manual(_Untimed, frozen=True, tag="manual"):
    """Only when a person runs the task."""

    kind = "manual"


class After(_Untimed, frozen=True, tag="after"):
    """Once for each `ok` run of another task."""

    task_id: str
    assistant_id: str
    name: str | None = None
    """Once that task has ended, a new one of its assistant with this name takes its place."""

    kind = "after"

    def follows_the_same(self, other: object) -> bool:
        """Return whether the other rule follows this task, or one that has taken its place."""
        return isinstance(other, After) and (
            other.task_id == self.task_id or self.is_for(other.assistant_id, other.name)
        )

    def is_for(self, assistant_id: str, name: str | None) -> bool:
        return bool(name) and (assistant_id, name) == (self.assistant_id, self.name)
