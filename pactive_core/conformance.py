"""The promises that every adapter keeps, as tests for its author to run.

Subclass `Conformance` under a name that starts with `Test`, and give pytest a fixture `rig`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event
from unittest import SkipTest

from pactive_core.errors import WrongState
from pactive_core.ledger.posix import wait_until
from pactive_core.model.explain.views import RunView
from pactive_core.pactive import Pactive
from pactive_core.runtime.adapters.target import Target
from pactive_core.runtime.adapters.targets import adapter_named

_AWKWARD = (
    "--help /clear !ls @nobody $(exit 1) `id` $HOME %s {0} \\n \\ \"a\" 'b' <c>&amp;</c>\n"
    '\n\t{"type":"result"}  \r\n部署 مرحبا e\u0301 \U0001f680 \u2028 \x1b[31m and its end.'
)
_PAUSE_SECONDS = 0.02


class Rig(ABC):
    """One adapter, and an agent behind it that does as it is told.

    Each prompt holds a `marker` of its own, and the agent is scripted just before it is sent.
    """

    live = False
    """A session takes the runs, so the suite does not tick."""
    stops_turns = True
    """False for a host that cannot be made to stop a turn. Such a rig needs `release`."""
    shows_answers = True
    """False for a host that shows only that a turn is over. Its runs must close as `ended`."""
    prompt_characters = 100_000
    """How long a prompt to try. The default is more than a pipe holds."""
    timeout_seconds = 1
    """The first timeout to try. It grows until the prompt reaches the agent within it."""
    patience_seconds = 60
    model = "other"
    """A name for `--model`, if the target `takes_model`. Such a rig needs `model_of`."""

    def __init__(self, pactive: Pactive) -> None:
        """`pactive` has a scratch state root and the real clock. Its limits are lifted."""
        self.pactive = pactive

    @abstractmethod
    def connect(self) -> None:
        """Bind the assistant `default` to the adapter, or open a session for it."""

    @abstractmethod
    def answer(self, marker: str, text: str) -> None:
        """The agent is to answer with this text."""

    @abstractmethod
    def fail(self, marker: str) -> None:
        """The agent is to take the prompt, and then fail."""

    @abstractmethod
    def stall(self, marker: str) -> None:
        """The agent is to take the prompt, and never end its turn."""

    @abstractmethod
    def received(self, marker: str) -> list[str]:
        """What the agent really got, once for each time that it got a prompt with the marker."""

    def release(self) -> None:
        """Let the stalled turn end."""
        raise NotImplementedError("a rig whose host cannot stop a turn has to release it")

    def model_of(self, marker: str) -> str:
        """The model that really got the prompt, as `--model` would name it."""
        raise NotImplementedError("the rig of a target that takes a model needs model_of")

    def limit(self, marker: str) -> None:
        """The agent is to call a tool, and then meet a usage limit.

        After `answer` with the same marker, it is to give that answer, in that conversation only.
        """
        raise SkipTest("the rig has no usage limit")

    def as_received(self, text: str) -> str:
        """What is left of a text, if the adapter has to remove what its host cannot take."""
        return text


class Conformance:
    """The tests. Each takes the fixture `rig`."""

    def test_a_prompt_arrives_once_and_whole_and_its_answer_is_recorded(self, rig: Rig) -> None:
        _set_up(rig)
        rig.answer("marker-whole", answer := f"It is so: {_AWKWARD}")
        text = f"marker-whole {_AWKWARD}\n".ljust(rig.prompt_characters - len(_AWKWARD), "x")
        text += _AWKWARD

        run = _run(rig, text)

        _expect_answered(rig, run, answer)
        steps = [step.__struct_config__.tag for step in run.steps]
        last = ["claimed", "delivered", *["answered"] * rig.shows_answers, "outcome"]
        taken = [step for step in steps if step != "queued"]
        assert taken[-len(last) :] == last, f"its steps: {steps}"
        got, text = _received_once(rig, "marker-whole"), rig.as_received(text)
        assert got.count(text) == 1, f"the prompt was changed: {got[:600]!r} ... {got[-200:]!r}"
        assert "[pactive]" in got.partition(text)[0], "the prompt has lost its header"

    def test_no_reply_is_a_noop(self, rig: Rig) -> None:
        _set_up(rig)
        rig.answer("marker-silent", "NO_REPLY")

        _expect(_run(rig, "marker-silent"), status="noop" if rig.shows_answers else "ended")

    def test_usage_is_recorded_just_if_the_adapter_says_that_it_reports_it(self, rig: Rig) -> None:
        _set_up(rig)
        rig.answer("marker-usage", "done")

        with _running(rig, "marker-usage") as look:  # A session may report after the outcome.
            _wait(rig, lambda: look().usage if rig.live else look().status, "the turn's report")

        usage, target = look().usage, rig.pactive.assistants.get("default").target
        reported = bool(usage and usage.total_tokens > 0)
        assert reported == (not target or target.reports_usage), f"its usage is {usage}"

    def test_a_failure_is_no_success_and_is_not_sent_again(self, rig: Rig) -> None:
        _set_up(rig)
        rig.fail("marker-failure")

        run = _run(rig, "marker-failure")

        fitting = ("failed", "unknown", *["ended"] * (not rig.shows_answers))
        assert run.status in fitting, f"a failure was recorded as {run.status}"
        _goes_on_after(rig, run, "marker-failure")

    def test_a_timeout_closes_the_run(self, rig: Rig) -> None:
        _set_up(rig)
        for factor in (1, 3, 9):
            rig.stall(marker := f"marker-timeout-{factor}")
            run = _run(rig, marker, timeout=rig.timeout_seconds * factor)
            if rig.received(marker):
                break
            if not rig.stops_turns:
                rig.release()  # The prompt may yet arrive, and its turn would hold up the next try.

        if rig.stops_turns:
            _expect(run, status="failed", reason="timeout")
        else:
            assert run.status in ("failed", "unknown"), f"a timeout was recorded as {run.status}"
            rig.release()
        _goes_on_after(rig, run, marker)

    def test_cancel_closes_the_run(self, rig: Rig) -> None:
        _set_up(rig)
        rig.stall("marker-cancel")

        with _running(rig, "marker-cancel") as look:
            _wait(rig, lambda: rig.received("marker-cancel"), "the prompt to arrive")
            rig.pactive.runs.cancel(look().id)
            _wait(rig, lambda: look().status, "the cancelled run to close")

        _expect(run := look(), status="cancelled")
        if not rig.stops_turns:
            rig.release()
        _goes_on_after(rig, run, "marker-cancel")

    def test_a_target_that_takes_a_model_uses_it(self, rig: Rig) -> None:
        _set_up(rig)
        if not ((target := _target(rig)) and target.takes_model):
            raise SkipTest("the target takes no model")
        rig.answer("marker-model", "done")

        _expect_answered(rig, _run(rig, "marker-model", model=rig.model), "done")
        assert (used := rig.model_of("marker-model")) == rig.model, f"the model was {used}"

    def test_work_that_meets_a_limit_goes_on_if_it_can_and_is_never_repeated(
        self, rig: Rig
    ) -> None:
        rig.limit("marker-limit")
        _set_up(rig)
        resumes = (target := _target(rig)) is None or target.resumes

        with _running(rig, "marker-limit") as look:
            _wait(rig, lambda: look().status or look().reason == "usage-limit", "the limit")
            _expect(look(), status=None if resumes else "failed", reason="usage-limit")
            rig.answer("marker-limit", "done at last")
            rig.pactive.resume()
            _wait(rig, lambda: look().status, "the run to close")

        if resumes:
            _expect_answered(rig, look(), "done at last")
        _received_once(rig, "marker-limit")


def _set_up(rig: Rig) -> None:
    rig.pactive.config.set("globalGuard.hourlyLimit", None, confirm=True)
    rig.pactive.config.set("policy.hourlyLimit", None, confirm=True)
    rig.pactive.config.set("policy.minIntervalSeconds", 0, confirm=True)
    rig.pactive.config.set("policy.cooldownSeconds", 0, confirm=True)
    rig.connect()


def _target(rig: Rig) -> Target | None:
    bound = rig.pactive.assistants.get("default").target
    return adapter_named(rig.pactive._context, bound.adapter) if bound else None


def _run(rig: Rig, prompt: str, timeout: int | None = None, model: str | None = None) -> RunView:
    with _running(rig, prompt, timeout, model) as look:
        _wait(rig, lambda: look().status, "the run to close")
    return look()


@contextmanager
def _running(
    rig: Rig, prompt: str, timeout: int | None = None, model: str | None = None
) -> Iterator[Callable[[], RunView]]:
    """Schedule the prompt, and yield a function that reads its run while rounds go on."""
    pactive, over = rig.pactive, Event()
    timeout = timeout or rig.patience_seconds * 2
    task = pactive.tasks.schedule(prompt, "now", timeout=timeout, model=model)

    def keep_ticking() -> None:
        while not rig.live and not over.wait(_PAUSE_SECONDS):
            pactive.tick()

    with ThreadPoolExecutor(1) as pool:
        ticking = pool.submit(keep_ticking)
        try:
            _wait(rig, lambda: pactive.runs.list(task=task.id), "the task to fire")
            run_id = pactive.runs.list(task=task.id)[0].id
            yield lambda: pactive.runs.get(run_id)
        finally:
            over.set()
            for run in pactive.runs.list(status="in-flight"):
                with suppress(WrongState):
                    pactive.runs.cancel(run.id)
            ticking.result()


def _goes_on_after(rig: Rig, run: RunView, marker: str) -> None:
    """Check that the next run works. Runs go in order, so a resend would come before it."""
    rig.answer("marker-next", "the next answer")
    _expect_answered(rig, _run(rig, "marker-next"), "the next answer")
    _received_once(rig, marker)
    _expect(rig.pactive.runs.get(run.id), status=run.status, answer=None)
    findings = rig.pactive.ledger.verify().findings
    assert not findings, f"the ledger is not sound: {findings}"


def _received_once(rig: Rig, marker: str) -> str:
    got = rig.received(marker)
    assert len(got) == 1, f"the prompt arrived {len(got)} times"
    return got[0]


def _expect_answered(rig: Rig, run: RunView, answer: str) -> None:
    if rig.shows_answers:
        _expect(run, status="ok", answer=answer)
    else:
        _expect(run, status="ended", answer=None)


def _expect(run: RunView, **wanted: object) -> None:
    """Assert a run's fields, with a message, since pytest explains none outside a test module."""
    found = {name: getattr(run, name) for name in wanted}
    assert found == wanted, f"expected {wanted}, found {found} ({run.reason}: {run.detail})"


def _wait(rig: Rig, condition: Callable[[], object], what: str) -> None:
    assert wait_until(condition, rig.patience_seconds, _PAUSE_SECONDS), f"waited in vain for {what}"
