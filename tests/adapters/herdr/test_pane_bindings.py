"""Which pane is ours: through failed starts, exits and restarts of herdr."""

import pytest

from support.stand_ins import stand_in

pytestmark = pytest.mark.slow


def told(members):
    [member] = members
    return member.status, member.binding and member.binding.pane_id


def test_a_pane_id_that_comes_back_after_a_restart_is_left_alone(fake, fleet, p):
    fleet.up(host="codex")
    fake("pane", "close", "w1:p1")
    fake.restart()
    assert fake.new_pane() == "w1:p1"
    fake("agent", "start", "theirs", "--kind", "codex", "--pane", "w1:p1")
    p.tasks.schedule("Look", "now", assistant="ops")

    p.tick()

    assert p.why(p.runs.list()[0].id).reason == "unreachable"
    assert told(fleet.list()) == ("gone", "w1:p1")
    assert told(fleet.down()) == ("unbound", "w1:p1")
    assert (list(fake.panes()), fake.typed()) == (["w1:p1"], [])


def test_our_name_on_another_kind_of_agent_is_no_proof(fake, fleet):
    [member] = fleet.up(host="codex")
    fake.restart()
    fake("agent", "start", member.binding.agent_name, "--kind", "gemini", "--pane", "w1:p1")

    assert told(fleet.down()) == ("unbound", "w1:p1")
    assert list(fake.panes()) == ["w1:p1"]


def test_down_follows_a_pane_that_was_moved(fake, fleet):
    fleet.up(host="codex")
    fake.end_agent("w1:p1")
    with fake.inside() as panes:
        panes.all[0]["pane_id"] = "w7:p1"

    assert fleet.down()[0].status == "closed"
    assert fake.panes() == {}


def test_down_keeps_the_binding_while_herdr_cannot_be_asked(fake, fleet):
    fleet.up(host="codex")
    fake.set(running=False)

    assert told(fleet.down()) == ("failed", "w1:p1")
    assert told(fleet.list()) == ("unreachable", "w1:p1")


@pytest.mark.parametrize("host", ["codex", "pi"])
def test_an_agent_that_exited_is_started_again_in_its_pane(fake, fleet, host):
    fleet.up(host=host, args=["--model", "m"])
    fake.end_agent("w1:p1")

    assert told(fleet.list()) == ("exited", "w1:p1")
    assert told(fleet.ensure()) == ("started", "w1:p1")
    assert fake.pane("w1:p1")["front"]["argv"][-2:] == ["--model", "m"]


def test_a_program_that_a_person_runs_in_the_pane_is_not_disturbed(fake, fleet):
    fleet.up(host="codex")
    fake.end_agent("w1:p1")
    fake.pane("w1:p1", front={"pid": 99, "name": "vim"})

    assert "something else is running in w1:p1" in fleet.up()[0].detail
    assert fake.changes() == ["workspace create", "agent start"]


def test_another_host_needs_the_pane_gone_and_gets_none_of_the_old_arguments(fake, fleet):
    fleet.up(host="codex", args=["--full-auto"])
    assert "its pane is for codex" in fleet.up(host="gemini")[0].detail
    fake("pane", "close", "w1:p1")

    assert told(fleet.up(host="gemini")) == ("started", "w2:p1")
    assert fake.pane("w2:p1")["front"]["argv"] == ["gemini"]


@pytest.mark.parametrize("host", ["pi", "codex"])
@pytest.mark.parametrize("in_use", [{"focused": True}, {"agent_status": "working"}])
def test_an_agent_that_herdr_resumed_with_a_persons_rights_gets_no_run_and_is_started_anew(
    fake, fleet, p, host, in_use
):
    fleet.up(host=host)
    fake.restart(resume=True)
    fake.pane("w1:p1", **in_use)
    assert told(fleet.ensure()) == ("failed", "w1:p1")

    fake.pane("w1:p1", focused=False, agent_status="idle")
    task = p.tasks.schedule("Look", "now", assistant="ops")
    p.tick()
    assert (fake.typed(), p.why(task.id).reason) == ([], "unreachable")

    [member] = fleet.ensure()
    assert list(fake.panes()) == ["w2:p1"]
    assert fake.pane("w2:p1")["env"]["PACTIVE_PANE"] == member.binding.agent_name
    assert bool(p.assistants.get("ops").target.pane) == (host == "pi")


def test_a_shell_that_is_still_starting_is_waited_for(fake, fleet):
    fake.fail("agent start", code="agent_pane_busy", once=True)

    assert told(fleet.up(host="codex")) == ("started", "w1:p1")


@pytest.mark.parametrize("code", ["agent_start_failed", "timeout", "a_new_code"])
def test_a_failed_start_holds_up_no_one_else_and_its_pane_is_used_again(fake, fleet, p, code):
    p.assistants.add("web", confirm=True)
    fake.fail("agent start", code=code, once=True)

    failed, other = fleet.up(host="codex")

    assert (failed.status, other.status) == ("failed", "started")
    assert code in failed.detail
    assert told(fleet.up("ops")) == ("started", "w1:p1")


def test_a_pane_that_cannot_be_made_binds_nothing(fake, fleet):
    fake.fail("workspace create", code="workspace_create_failed")

    assert told(fleet.up(host="codex")) == ("failed", None)


def test_a_start_that_timed_out_with_the_agent_running_is_as_good_as_any(fake, fleet, p):
    fake.fail("agent start", code="timeout", done=True)
    p.tasks.schedule("Look", "now", assistant="ops")

    assert told(fleet.up(host="codex")) == ("started", "w1:p1")
    assert told(fleet.up()) == ("adopted", "w1:p1")
    p.tick()
    fake.show("w1:p1", "done")
    p.tick()

    assert p.runs.list()[0].status == "ended"


def test_a_dialog_at_the_start_is_left_to_a_person(fake, fleet):
    fake.fail("agent start", code="agent_not_ready", done=True, status="blocked")

    [member] = fleet.up(host="codex")

    assert (member.status, member.detail) == ("started", "a dialog in its pane waits for a person")
    assert (told(fleet.list()), fake.typed()) == (("blocked", "w1:p1"), [])


def test_a_start_is_never_typed_twice_into_one_pane(fake, fleet, monkeypatch):
    monkeypatch.setattr("pactive_adapters.herdr.launch._SHELL_WAIT_SECONDS", 0.1)
    fake.fail("pane run", done=True, unread=True, once=True)
    assert "did not start" in fleet.up(host="dsh")[0].detail

    assert told(fleet.up()) == ("started", "w2:p1")

    assert [pane for pane, _ in fake.typed()] == ["w1:p1", "w2:p1"]
    assert list(fake.panes()) == ["w2:p1"]


@pytest.mark.parametrize("front", [None, {"pid": 9, "name": "sh", "argv": ["sh", "/bin/dsh"]}])
def test_a_script_or_what_herdr_cannot_see_is_not_taken_for_a_shell(fake, fleet, front):
    fleet.up(host="dsh")
    fake.pane("w1:p1", front=front)

    assert told(fleet.up()) == ("adopted", "w1:p1")
    assert fleet.open().status == "focused"
    assert fake.changes() == ["workspace create", "pane run", "tab focus"]


def test_a_host_that_exits_at_once_is_a_failure(fake, fleet):
    fake.fail("pane run", done=True, exits=True)

    assert "opcteam exited at once" in fleet.up(host="opcteam")[0].detail


def test_a_host_comes_back_as_the_program_that_was_named(fake, fleet, cli, monkeypatch):
    program = str(stand_in(cli, "dsh", "cat"))
    monkeypatch.setenv("PACTIVE_DSH_BIN", program)
    fleet.up(host="dsh")
    monkeypatch.delenv("PACTIVE_DSH_BIN")
    fake("pane", "close", "w1:p1")

    fleet.ensure()

    assert fake.pane("w2:p1")["env"]["PACTIVE_DSH_BIN"] == program


def test_up_finds_a_herdr_that_was_installed_elsewhere(fake, fleet, monkeypatch):
    fleet.up(host="codex")
    moved = fake.program.rename(fake.program.with_name("herdr-new"))
    monkeypatch.setenv("PACTIVE_HERDR_BIN", str(moved))

    assert told(fleet.up()) == ("adopted", "w1:p1")
    assert told(fleet.list()) == ("idle", "w1:p1")


@pytest.mark.parametrize(
    ("name", "argv"),
    [
        ("mksh", ["-mksh"]),
        ("elvish", ["elvish"]),
        ("pwsh", ["pwsh", "-NoLogo"]),
        ("xonsh", ["/usr/bin/python3", "/usr/bin/xonsh", "-l"]),
    ],
)
def test_an_agent_is_started_again_in_any_shell_that_herdr_knows(fake, fleet, name, argv):
    fleet.up(host="codex")
    fake.pane("w1:p1", shell={"pid": 9, "name": name, "argv": argv})
    fake.end_agent("w1:p1")

    assert told(fleet.ensure()) == ("started", "w1:p1")


def test_an_export_and_a_source_learn_from_the_adapter_that_it_is_a_pane(fake, fleet, p):
    fleet.up(host="codex")

    exported = p.export()
    source = p.sources.add("chat", assistant="ops", confirm=True)

    assert "target" not in exported.text
    assert exported.warnings == ("the pane of ops is left out; `pactive fleet up` makes it",)
    assert "ops is in a pane, where all rooms share one conversation" in source.warnings
