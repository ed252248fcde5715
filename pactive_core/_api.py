"""The names that `pactive_core` exports."""

from pactive_core.admin.findings import Finding, Health
from pactive_core.errors import (
    AmbiguousName,
    ConfirmationRequired,
    DuplicateName,
    EventsRefused,
    HostError,
    HostMissing,
    InvalidValue,
    LedgerBusy,
    LedgerDamaged,
    LedgerError,
    LedgerUnsupported,
    LimitExceeded,
    NotAllowed,
    NotFound,
    NotifyError,
    PactiveError,
    PersonRequired,
    ServiceError,
    UnknownAssistant,
    UnknownKey,
    UnknownSource,
    WrongState,
)
from pactive_core.features.artifacts.api import ArtifactView
from pactive_core.features.costs.rules.forecast import Forecast
from pactive_core.features.costs.rules.usage import Spending
from pactive_core.features.inbox.api.inbox import Intake
from pactive_core.features.inbox.api.sources import SourceView
from pactive_core.features.inbox.rules.sources import Removal
from pactive_core.features.manifest.rules.plan import FilePlan
from pactive_core.features.memory.api.notes import MemoryNote
from pactive_core.features.memory.api.summaries import Summary
from pactive_core.features.messages.api import Sent
from pactive_core.features.service.api import ServiceView
from pactive_core.ledger.recovery import Repair, Verification
from pactive_core.model.events.assistants import Binding, StoredCommand
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Usage
from pactive_core.model.explain.views import AssistantView, RunView, Setting, TaskView
from pactive_core.model.explain.why import Why
from pactive_core.model.round import Delivery
from pactive_core.model.runs.receipts import Answer, Arrived, Ended, MaybeSent, NotSent, Receipt
from pactive_core.pactive import Pactive
from pactive_core.runtime.adapters.host import Host, Plan
from pactive_core.runtime.adapters.target import Handover, NotReady, Target
from pactive_core.runtime.api.sessions import Idleness, SessionView
from pactive_core.runtime.daemon import Daemon
from pactive_core.runtime.session import Session
from pactive_core.runtime.tick import Tick
from pactive_core.tools.calls import ToolReply
from pactive_core.tools.table import Tool

__all__ = [
    "AmbiguousName",
    "Answer",
    "Arrived",
    "ArtifactView",
    "AssistantView",
    "Binding",
    "ConfirmationRequired",
    "Daemon",
    "Delivery",
    "DuplicateName",
    "Ended",
    "Event",
    "EventsRefused",
    "FilePlan",
    "Finding",
    "Forecast",
    "Handover",
    "Health",
    "Host",
    "HostError",
    "HostMissing",
    "Idleness",
    "Intake",
    "InvalidValue",
    "LedgerBusy",
    "LedgerDamaged",
    "LedgerError",
    "LedgerUnsupported",
    "LimitExceeded",
    "MaybeSent",
    "MemoryNote",
    "NotAllowed",
    "NotFound",
    "NotReady",
    "NotSent",
    "NotifyError",
    "Pactive",
    "PactiveError",
    "PersonRequired",
    "Plan",
    "Receipt",
    "Removal",
    "Repair",
    "RunView",
    "Sent",
    "ServiceError",
    "ServiceView",
    "Session",
    "SessionView",
    "Setting",
    "SourceView",
    "Spending",
    "StoredCommand",
    "Summary",
    "Target",
    "TaskView",
    "Tick",
    "Tool",
    "ToolReply",
    "UnknownAssistant",
    "UnknownKey",
    "UnknownSource",
    "Usage",
    "Verification",
    "Why",
    "WrongState",
]
