"""A session's footer, and the notice at its start."""

import pytest

from support.sessions import ask_for, begin_turn


@pytest.fixture
def shown(p, session):
    return lambda of=session: p.slash_commands.overview(of.id)


def test_with_nothing_to_come_there_is_neither(shown, open_session):
    ask_for(open_session(folder="other"))
    assert (shown().footer, shown().notice) == (None, None)


def test_the_footer_counts_the_tasks_and_names_the_next(p, shown, typed):
    p.tasks.schedule("x", "every 2d", name="report")
    assert shown().footer == "pactive: 1 task · next Sun 00:00 report"
    typed("remind 10m stretch \x1b[2J and then some more words")
    assert shown().footer == "pactive: 2 tasks · next 00:10 stretch \\x1b[2J and then s…"
    typed("pause stretch")
    assert shown().footer == "pactive: 2 tasks · next Sun 00:00 report · 1 paused"


def test_a_reminder_leaves_the_footer_as_it_comes(clock, session, shown, typed):
    typed("remind 10m stretch")
    clock.advance("10m")
    begin_turn(session)
    assert shown().footer is None


def test_a_new_session_is_told_what_is_overdue_or_held(p, clock, session, open_session, shown):
    ask_for(session, "Call the bank", "1h")
    ask_for(session, "Not yet", "2d")
    p.tasks.pause(ask_for(session, "Water the plants", "every 1d"))
    session.close()
    clock.advance("3h")
    assert shown(later := open_session()).notice.splitlines() == [
        "[pactive] Overdue or held:",
        "  Call the bank: 2 h overdue",
        "  Water the plants: paused",
    ]
    p.config.set("policy.quietHours", "02:00-07:00", confirm=True)
    assert "Call the bank: held until 07:00 by quiet hours" in shown(later).notice
    assert shown(later).footer == "pactive: 3 tasks · next Sun 00:00 Not yet · 1 held · 1 paused"


def test_a_notice_names_five_and_counts_the_rest(p, shown):
    for number in range(8):
        p.tasks.pause(p.tasks.schedule(f"Task {number}", "1h"))
    assert shown().notice.splitlines()[5:] == ["  Task 4: paused", "  and 3 more"]
