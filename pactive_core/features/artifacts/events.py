"""Files that a run made."""

from typing import TYPE_CHECKING

from pactive_core.model.events.runs import Artifact, RunEvent

if TYPE_CHECKING:
    from pactive_core.model.state import State


class ArtifactRegistered(RunEvent, frozen=True, kw_only=True):
    artifact: Artifact

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].artifacts += (self.artifact,)
