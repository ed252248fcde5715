"""pactive's exceptions. Each has a cause, a next step, a code and an exit code."""


class PactiveError(Exception):
    """The base of all of pactive's exceptions."""

    code = "error"
    exit_code = 1

    def __init__(self, cause: str, next_step: str | None = None) -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}. {self.next_step}" if self.next_step else self.cause

    def to_dict(self) -> dict[str, str | None]:
        """Return the error as JSON's own types, as for the body of a response."""
        return {"code": self.code, "cause": self.cause, "next_step": self.next_step}


class InvalidValue(PactiveError):
    """An argument cannot be understood, or is out of range."""

    code = "invalid_value"
    exit_code = 2


class UnknownAssistant(InvalidValue):
    code = "unknown_assistant"


class UnknownSource(InvalidValue):
    code = "unknown_source"


class UnknownKey(InvalidValue):
    """A config key, or a key in a manifest, does not exist."""

    code = "unknown_key"


class DuplicateName(InvalidValue):
    code = "duplicate_name"


class AmbiguousName(InvalidValue):
    """A name matches more than one thing."""

    code = "ambiguous_name"


class LimitExceeded(InvalidValue):
    code = "limit_exceeded"


class ConfirmationRequired(PactiveError):
    """A person has to confirm this change."""

    code = "need_human_confirmation"
    exit_code = 2
    plan_id: str | None = None
    """The id that `--plan-id` has to give, if the change has a plan."""

    def __init__(
        self, cause: str, next_step: str | None = None, needs_confirm: bool = True
    ) -> None:
        super().__init__(cause, next_step)
        self.needs_confirm = needs_confirm
        """Whether the change takes `--confirm` even when a person makes it."""


class PersonRequired(ConfirmationRequired):
    """An agent asked for what only a person may do."""


class NotAllowed(PactiveError):
    """A turn started by an outside event asked for what its source does not allow."""

    code = "not_allowed"
    exit_code = 2


class NotFound(PactiveError):
    """There is no such task or run."""

    code = "not_found"


class WrongState(PactiveError):
    """The task or run exists, but what was asked does not apply to it now."""

    code = "wrong_state"


class EventsRefused(PactiveError):
    """A source refused some or all of the events that it was given."""

    code = "events_refused"
    intake: object = None
    """The `Intake`, which says what became of each event."""


class HostMissing(PactiveError):
    """A host's program is not installed, or not where it was looked for."""

    code = "host_missing"
    exit_code = 127


class HostError(PactiveError):
    """A host's plugin could not be installed or removed."""

    code = "host_error"


class ServiceError(PactiveError):
    """cron, systemd or launchd did not do what was asked."""

    code = "service_error"


class NotifyError(PactiveError):
    """The notify command failed its test."""

    code = "notify_error"


class LedgerError(PactiveError):
    """The state root cannot be read or written."""

    code = "ledger_error"

    def __init__(self, cause: str, next_step: str | None = None) -> None:
        super().__init__(cause, next_step)
        self.unrecorded: dict[str, str] = {}
        """The answers that could not be recorded because of it, by run id."""

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.describe_unrecorded()])

    def describe_unrecorded(self) -> list[str]:
        answers = self.unrecorded.items()
        return [
            f"{run_id} answered, which could not be recorded: {text}" for run_id, text in answers
        ]


class LedgerBusy(LedgerError):
    """Another process held the ledger's lock for too long."""

    code = "ledger_busy"


class LedgerDamaged(LedgerError):
    """The ledger holds a line that cannot be used. See `pactive ledger verify`."""

    code = "ledger_damaged"


class LedgerUnsupported(LedgerError):
    """The file is not pactive's, or a newer pactive wrote it."""

    code = "ledger_unsupported"


class LedgerGone(LedgerError):
    """The state root was moved, deleted or replaced while this process was using it."""

    code = "ledger_gone"


class LedgerUnreachable(LedgerError):
    """The database cannot be reached, or the connection was lost. The next call connects anew."""

    code = "ledger_unreachable"
    in_doubt = False
    """Whether the answer to a commit was lost, so that the change may have been recorded."""


class Upgraded(PactiveError):
    """The daemon has stopped, so that its program can restart on a newly installed pactive."""

    code = "upgraded"
