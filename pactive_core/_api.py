"""The names that `pactive_core` exports."""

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
from pactive_core.ledger.recovery import Repair, Verification
from pactive_core.model.declared.plan import FilePlan
from pactive_core.model.forecast import Forecast
from pactive_core.model.health import Finding, Health
from pactive_core.model.inbox.sources import Removal
from pactive_core.model.receipts import Answer, Arrived, Ended, MaybeSent, NotSent, Receipt
from pactive_core.model.round import Delivery
from pactive_core.model.slices.assistants import Binding, StoredCommand
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.runs import Usage
from pactive_core.model.spending import Spending
from pactive_core.model.views import AssistantView, RunView, Setting, TaskView
from pactive_core.model.why import Why
from pactive_core.runtime.artifacts import ArtifactView
from pactive_core.runtime.daemon import Daemon
from pactive_core.runtime.host import Host, Plan
from pactive_core.runtime.inbox.putting import Intake
from pactive_core.runtime.inbox.sources import SourceView
from pactive_core.runtime.memory import MemoryNote
from pactive_core.runtime.messages import Sent
from pactive_core.runtime.pactive import Pactive
from pactive_core.runtime.service.service import ServiceView
from pactive_core.runtime.session import Session
from pactive_core.runtime.sessions import Idleness, SessionView
from pactive_core.runtime.summaries import Summary
from pactive_core.runtime.target import Handover, NotReady, Target
from pactive_core.runtime.ticking import Tick
from pactive_core.runtime.tool_table import Tool
from pactive_core.runtime.tools import ToolReply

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
