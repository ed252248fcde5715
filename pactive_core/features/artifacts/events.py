"""Files that a run made."""

from posixpath import basename
from typing import ClassVar

from pactive_core.model.events.runs import IN_FLIGHT, Artifact, RunEvent
from pactive_core.model.state import State

SHORTEST_HASH = 6


class ArtifactRegistered(RunEvent, frozen=True, kw_only=True):
    ALL: ClassVar[str] = "artifacts"

    phases = IN_FLIGHT
    artifact: Artifact

    @staticmethod
    def key(assistant_id: str) -> str:
        return f"artifacts {assistant_id}"

    @staticmethod
    def keys_for(name: str, sha256: str) -> tuple[str, str]:
        """Return the keys of those that may have that name, or a hash that starts so."""
        return f"artifact {basename(name)}", f"artifact {sha256[:SHORTEST_HASH]}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        own = self.keys_for(self.artifact.name, self.artifact.sha256)
        return self.ALL, self.key(self.assistant_id), *own

    def apply(self, state: State) -> None:
        state.runs[self.run_id].artifacts += (self.artifact,)
