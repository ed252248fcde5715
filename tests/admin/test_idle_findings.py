"""`status` says so when idle is on and no check-in can come."""

import shlex

import pytest

from support.sessions import switch_idle_on


def found(p):
    return [each for each in p.status().findings if each.reason.startswith("idle-")]


def bind(p):
    p.assistants.bind("default", command="cat", confirm=True)


def test_a_root_with_idle_off_has_no_finding(p):
    bind(p)
    assert found(p) == []


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (lambda p: p.assistants.disable("default", confirm=True), "no assistant is enabled"),
        (bind, "policy.idleTargets is off"),
        (lambda p: p.config.set("policy.maxPerEpoch", 0, confirm=True), "maxPerEpoch is 0"),
        (
            lambda p: p.config.set("policy.maxPerEpoch", 0, assistant="default", confirm=True),
            "maxPerEpoch is 0",
        ),
        (lambda p: p.config.set("policy.hourlyLimit", 0, confirm=True), "hourlyLimit is 0"),
    ],
)
def test_what_keeps_all_check_ins_away_is_named_with_the_command_that_helps(
    p, cli, obstacle, words
):
    switch_idle_on(p)
    obstacle(p)
    [finding] = found(p)
    assert (finding.level, finding.reason) == ("warn", "idle-never")
    assert words in finding.detail

    cli(*shlex.split(finding.next_action)[1:])

    assert found(p) == []


def test_a_person_whose_sessions_are_closed_just_now_is_not_warned(p):
    switch_idle_on(p)
    assert found(p) == []
    p.sessions.open("chat").close()
    bind(p)
    assert found(p) == []


def test_one_assistant_that_can_check_in_is_enough(p):
    switch_idle_on(p)
    bind(p)
    p.assistants.add("ops", confirm=True)
    p.assistants.enable("ops", confirm=True)
    p.sessions.open(assistant="ops").close()
    assert found(p) == []


def test_the_key_for_targets_alone_gets_a_note(p):
    bind(p)
    p.config.set("policy.idleTargets", True, confirm=True)
    [finding] = found(p)
    assert (finding.level, finding.reason) == ("note", "idle-off")
    assert finding.next_action == "pactive config set idle.enabled true --confirm"


def test_neither_an_old_session_nor_an_unused_assistant_hides_the_warning(p, clock):
    switch_idle_on(p)
    p.sessions.open("chat").close()
    bind(p)
    p.assistants.add("spare", confirm=True)
    p.assistants.enable("spare", confirm=True)
    clock.advance("15d")
    assert [each.reason for each in found(p)] == ["idle-never"]
