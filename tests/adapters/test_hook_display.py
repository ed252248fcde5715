"""What the hooks show and ring, with a mod and without."""

from datetime import UTC, datetime, timedelta

import pytest

from pactive_adapters.hooks import wake_up
from pactive_core import Pactive
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.liveness import Liveness
from pactive_core.ledger.root import Root
from support.agents import lift_limits
from support.drivers.claude import StandIn
from support.histories import files_in
from support.ledger import events

WITH_MOD = {"PACTIVE_MOD_SESSION": "one"}
BELL = {"terminalSequence": "\a"}


@pytest.fixture
def p(root):
    lift_limits(pactive := Pactive(root))
    return pactive


@pytest.fixture
def host(cli):
    with StandIn(cli) as stand_in:
        yield stand_in


@pytest.fixture
def wake(p, root, host, tmp_path):
    """Returns the line that a monitor would print for the next run."""
    session = p.sessions.open_for_process(host.process.pid, "one", host="claude", cwd=str(tmp_path))
    heartbeat = Liveness(FileStorage(Root(str(root)))).hold(("session", session.holder))
    yield lambda: wake_up.line_for(wake_up.take(str(root), session).id)
    heartbeat.release()


def seen(reply):
    return {key: value for key, value in (reply or {}).items() if key != "hookSpecificOutput"}


def test_the_start_tells_what_is_overdue_and_has_the_footer_unless_a_mod_does(root, host):
    earlier = Pactive(root, clock=lambda: datetime.now(UTC) - timedelta(hours=2))
    earlier.tasks.schedule("Water the plants", "1h")

    without_mod, with_mod, with_anothers = (
        host.hook("SessionStart", env)["systemMessage"]
        for env in ({}, WITH_MOD, {"PACTIVE_MOD_SESSION": "another"})
    )

    assert "Water the plants" in with_mod
    assert without_mod == with_anothers == f"{with_mod}\npactive: 1 task · 1 overdue"


def test_the_start_shows_nothing_when_nothing_is_scheduled(host):
    assert host.hook("SessionStart") is None


def test_a_compaction_is_recorded_and_repeats_no_notice(p, root, host):
    p.tasks.schedule("Water the plants", "1h")
    assert host.hook("SessionStart")

    assert host.hook("SessionStart", source="compact") is None
    assert len(events(root, "compacted")) == 1


@pytest.mark.parametrize(
    ("env", "shown"), [({}, {"systemMessage": "[pactive] Call Ann"}), (WITH_MOD, {})]
)
def test_a_reminder_rings_once_as_it_comes(p, host, wake, env, shown):
    p.tasks.schedule("Call Ann", "now")

    assert seen(host.notify(wake(), env=env)) == BELL | shown
    assert host.hook("Stop", env, last_assistant_message="Time to call Ann") is None


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("NO_REPLY", {}),
        ("<think>still red</think>\nNO_REPLY", {}),
        ("It is green", BELL | {"systemMessage": "[pactive] Watch CI"}),
    ],
)
@pytest.mark.slow
def test_a_poll_rings_only_if_its_answer_says_something(p, host, wake, answer, shown):
    p.tasks.run(p.tasks.schedule("Watch CI", "every 1h"))

    assert seen(host.notify(wake())) == {}
    assert seen(host.hook("Stop", last_assistant_message=answer)) == shown


def test_a_reminder_that_follows_a_turn_rings_too(p, host):
    p.tasks.schedule("Call Ann", "now")
    host.hook("UserPromptSubmit", prompt="hello")
    assert BELL.items() < host.hook("Stop").items()


def test_an_erasure_reaches_a_summary_that_holds_only_a_part_of_the_text(p, root, wake):
    secret = "first-half\nsecond-half"
    p.tasks.schedule(f"Use {secret}", "now")
    wake()
    assert list(root.glob("prompts/*.heading"))

    p.ledger.erase(text=secret, confirm=True)

    assert not [name for name, content in files_in(root).items() if b"first-half" in content]
