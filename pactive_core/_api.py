"""The names that `pactive_core` exports."""

from pactive_core.errors import (
    AmbiguousName,
    ConfirmationRequired,
    DuplicateName,
    HostError,
    HostMissing,
    InvalidValue,
    LedgerBusy,
    LedgerDamaged,
    LedgerError,
    LedgerUnsupported,
    LimitExceeded,
    NotFound,
    NotifyError,
    PactiveError,
    PersonRequired,
    ServiceError,
    UnknownAssistant,
    UnknownKey,
    WrongState,
)
from pactive_core.ledger.recovery import Repair, Verification
from pactive_core.model.declared.plan import FilePlan
from pactive_core.model.forecast import Forecast
from pactive_core.model.health import Finding, Health
from pactive_core.model.receipts import Answer, Arrived, Ended, MaybeSent, NotSent, Receipt
from pactive_core.model.round import Delivery
from pactive_core.model.slices.assistants import Binding, StoredCommand
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.runs import Usage
from pactive_core.model.spending import Spending
from pactive_core.model.views import AssistantView, RunView, Setting, TaskView
from pactive_core.model.why import Why
from pactive_core.runtime.daemon import Daemon
from pactive_core.runtime.host import Host, Plan
from pactive_core.runtime.pactive import Pactive
from pactive_core.runtime.service.service import ServiceView
from pactive_core.runtime.session import Session
from pactive_core.runtime.sessions import Idleness, SessionView
from pactive_core.runtime.target import Handover, NotReady, Target
from pactive_core.runtime.ticking import Tick
from pactive_core.runtime.tool_table import Tool
from pactive_core.runtime.tools import ToolReply

__all__ = [
    "AmbiguousName",
    "Answer",
    "Arrived",
    "AssistantView",
    "Binding",
    "ConfirmationRequired",
    "Daemon",
    "Delivery",
    "DuplicateName",
    "Ended",
    "Event",
    "FilePlan",
    "Finding",
    "Forecast",
    "Handover",
    "Health",
    "Host",
    "HostError",
    "HostMissing",
    "Idleness",
    "InvalidValue",
    "LedgerBusy",
    "LedgerDamaged",
    "LedgerError",
    "LedgerUnsupported",
    "LimitExceeded",
    "MaybeSent",
    "NotFound",
    "NotReady",
    "NotSent",
    "NotifyError",
    "Pactive",
    "PactiveError",
    "PersonRequired",
    "Plan",
    "Receipt",
    "Repair",
    "RunView",
    "ServiceError",
    "ServiceView",
    "Session",
    "SessionView",
    "Setting",
    "Spending",
    "StoredCommand",
    "Target",
    "TaskView",
    "Tick",
    "Tool",
    "ToolReply",
    "UnknownAssistant",
    "UnknownKey",
    "Usage",
    "Verification",
    "Why",
    "WrongState",
]
