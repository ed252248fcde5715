"""Files that a run made."""

from pactive_core.model.events.runs import IN_FLIGHT, Artifact, RunEvent
from pactive_core.model.state import State


class ArtifactRegistered(RunEvent, frozen=True, kw_only=True):
    phases = IN_FLIGHT
    artifact: Artifact

    def apply(self, state: State) -> None:
        state.runs[self.run_id].artifacts += (self.artifact,)
