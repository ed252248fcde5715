import pytest

from model.scenes import at


def header_of(p):
    return p.outbox.take().prompt.splitlines()[0]


def test_the_header_says_who_speaks_for_which_task_and_how_to_stay_silent(p):
    task = p.tasks.schedule("x", "now", name="build")
    header = header_of(p)
    assert header.startswith("[pactive] ")
    assert all(word in header for word in (task.id, "build", "NO_REPLY", "a person scheduled"))
    assert len(header) < 250


def test_the_header_says_when_an_agent_made_the_task(p):
    p.as_agent(session_id="s").tasks.schedule("x", "now")
    assert "an agent scheduled" in header_of(p)


def test_a_run_within_crons_minute_is_not_called_late(p, clock):
    p.tasks.schedule("x", "now")
    clock.advance("61s")
    header = header_of(p)
    assert ("late" in header, "missed" in header) == (False, False)


def test_a_late_run_says_how_late_it_is_and_what_it_missed(p, clock):
    p.tasks.schedule("x", "every 1h")
    clock.set(at("03:20"))
    header = header_of(p)
    assert "2 h 20 min late" in header
    assert "2 missed occurrences" in header


@pytest.mark.parametrize(
    "text", ["/clear", "-p", "!ls", "@file $(date)", "\x1b[2J", " a\r\n\u2028\x00 [bold] 你好 \n"]
)
def test_the_role_and_then_the_untouched_text_follow_the_header(p, text):
    p.assistants.add("ops", role="You watch the build.", confirm=True)
    p.tasks.schedule(text, "now", assistant="ops")
    assert p.outbox.take().prompt.split("\n\n", 2)[1:] == ["You watch the build.", text]
