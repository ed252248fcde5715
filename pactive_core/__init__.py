"""pactive decides when a coding agent should speak unasked, and records what came of it."""

from pactive_core.version import __version__ as __version__

# A name loads its own module on first use, since imports are most of a command's time.
_EXPORTS = {
    "pactive_core.admin.findings": "Health",
    "pactive_core.admin.repair": "Repair",
    "pactive_core.errors": (
        "AmbiguousName ConfirmationRequired DuplicateName EventsRefused HostError HostMissing"
        " InvalidValue LedgerBusy LedgerDamaged LedgerError LedgerUnsupported LimitExceeded"
        " NotAllowed NotFound NotifyError PactiveError PersonRequired ServiceError"
        " UnknownAssistant UnknownKey UnknownSource WrongState"
    ),
    "pactive_core.features.artifacts.api": "ArtifactView",
    "pactive_core.features.costs.rules.forecast": "Forecast",
    "pactive_core.features.costs.rules.usage": "Spending",
    "pactive_core.features.inbox.api.inbox": "Intake",
    "pactive_core.features.inbox.api.sources": "SourceView",
    "pactive_core.features.inbox.rules.sources": "Removal",
    "pactive_core.features.manifest.rules.plan": "FilePlan",
    "pactive_core.features.memory.api.notes": "MemoryNote",
    "pactive_core.features.memory.api.summaries": "Summary",
    "pactive_core.features.messages.api": "Sent",
    "pactive_core.features.service.api": "ServiceView",
    "pactive_core.ledger.verify": "Verification",
    "pactive_core.model.events.assistants": "Binding StoredCommand",
    "pactive_core.model.events.base": "Event",
    "pactive_core.model.events.runs": "Usage",
    "pactive_core.model.explain.views": "AssistantView Finding RunView Setting TaskView",
    "pactive_core.model.explain.why": "Why",
    "pactive_core.model.round": "Delivery",
    "pactive_core.model.runs.receipts": "Answer Arrived Ended MaybeSent NotSent Receipt",
    "pactive_core.pactive": "Pactive",
    "pactive_core.runtime.adapters.host": "Host Plan",
    "pactive_core.runtime.adapters.target": "Handover NotReady Target",
    "pactive_core.runtime.adapters.tools": "Tool ToolReply",
    "pactive_core.runtime.api.sessions": "Idleness SessionView",
    "pactive_core.runtime.daemon": "Daemon",
    "pactive_core.runtime.session": "Session",
    "pactive_core.runtime.tick": "Tick",
}


def _load(exports: dict[str, str], name: str) -> object:
    """Import the module that `exports` gives for a name, and return that name's value."""
    for module, names in exports.items():
        if name in names.split():
            return getattr(__import__(module, fromlist=[name]), name)
    raise AttributeError(f"{name!r} is not a public name of pactive_core")


TYPE_CHECKING = False  # Importing `typing` would slow a tick that has nothing to do.
if TYPE_CHECKING:
    from pactive_core._api import *  # noqa: F403
else:
    __all__ = " ".join(_EXPORTS.values()).split()

    def __getattr__(name: str) -> object:
        if name in ("adapter", "errors", "testing"):
            return __import__(f"pactive_core.{name}", fromlist=[name])
        return _load(_EXPORTS, name)
