"""What the model reads when it calls a tool."""

import shlex
from types import MappingProxyType

import pytest

from support.ledger import events
from support.sessions import ask_for, begin_turn, task_in

NOW = "\nIt is Fri 2027-01-01 00:00 UTC."


@pytest.fixture
def call(session):
    session.prompted()

    def call(tool, error=False, **arguments):
        reply = session.tools.call(f"pactive_{tool}", arguments)
        assert reply.is_error == error, reply.text
        return reply.text.removesuffix(NOW)

    return call


def test_the_task_tools_come_first_and_schedule_asks_for_a_prompt_that_stands_alone(p):
    tools = {tool.name.removeprefix("pactive_"): tool.parameters for tool in p.tools.list()}
    assert list(tools)[:7] == ["schedule", "list", "edit", "cancel", "why", "status", "config"]
    assert tools["schedule"]["required"] == ["prompt", "when"]
    assert (
        "stand without this conversation"
        in tools["schedule"]["properties"]["prompt"]["description"]
    )


def test_schedule_says_when_where_and_while_what(p, tmp_path, call):
    text = call("schedule", prompt="Check", when="10m", name="deploy")
    assert text.startswith(f'Scheduled {p.tasks.get("deploy").id} "deploy", once on Friday ')
    assert "00:10" in text
    assert "in the conversation in which it was made, while that is open" in text
    assert f"default in {tmp_path}/project" in text
    assert "Warning" not in text


def test_schedule_says_that_a_poller_will_end_unless_it_has_an_end(call):
    assert "ends in 1" in call("schedule", prompt="Poll", when="every 10m")
    text = call("schedule", prompt="Poll", when="every 10m", times=3)
    assert "0 of 3 runs done" in text
    assert "ends in" not in text


def test_a_proposal_gives_the_command_that_approves_it(p, session):
    p.tasks.schedule("Look around", "now")
    begin_turn(session)
    text = session.tools.call("pactive_schedule", {"prompt": "Poll", "when": "every 2h"}).text
    assert text.startswith("Proposed ")
    assert f"pactive approve {task_in(text)} --confirm" in text


def test_outside_a_session_a_turn_counts_as_one_that_pactive_started(p):
    text = p.tools.call("pactive_schedule", {"prompt": "Poll", "when": "every 2h"}).text
    assert text.startswith("Proposed ")
    assert "nowhere to run" in text


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("cancel", {"task": "mine"}, ["cancel", "ID"]),
        ("edit", {"task": "mine", "prompt": "It's new"}, ["edit", "ID", "--prompt", "It's new"]),
        (
            "schedule",
            {"prompt": "New", "when": "2h", "name": "mine"},
            ["schedule", "New", "--when", "2h", "--name", "mine", "--assistant", "ops"],
        ),
    ],
)
def test_a_refusal_gives_a_command_that_means_the_same_in_any_terminal(
    p, root, open_session, tool, arguments, words
):
    p.assistants.add("ops", confirm=True)
    task = p.tasks.schedule("Mine", "now", name="mine", assistant="ops")
    session = open_session(assistant="ops")
    begin_turn(session)
    reply = session.tools.call(f"pactive_{tool}", arguments)
    assert reply.is_error
    assert reply.text.startswith("need_human_confirmation: ")
    command = shlex.split(reply.text.removesuffix(NOW).partition("another terminal: ")[2])
    words = [task.id if word == "ID" else word for word in words]
    assert command == [f"PACTIVE_STATE_DIR={root}", "pactive", *words]


def test_list_shows_only_its_own_assistants_tasks_and_stays_short(p, call):
    p.assistants.add("ops", confirm=True)
    p.tasks.schedule("Theirs", "1h", assistant="ops")
    assert call("list") == "There are no live tasks."
    tasks = [p.tasks.schedule("x" * 5000, "1h").id for _ in range(52)]
    *lines, last = call("list").splitlines()
    assert ([task_in(line) for line in lines], last) == (tasks[:50], "... and 2 more.")
    assert max(map(len, lines)) < 400


def test_edit_changes_only_what_is_given_and_cancel_ends_it(p, call):
    task = task_in(call("schedule", prompt="Check", when="every 2h", name="deploy"))
    assert call("edit", task="deploy", when="every 3h").startswith(f'Edited {task} "deploy"')
    assert (p.tasks.get(task).prompt, p.tasks.get(task).when) == ("Check", "every 3h")
    assert call("cancel", task="deploy") == f"Cancelled {task}. It will not run again."
    assert call("cancel", error=True, task="deploy").startswith("not_found: ")


def test_one_session_cannot_take_anothers_task_by_its_name(p, call, open_session):
    ask_for(open_session(), "Theirs", name="build")
    text = call("schedule", error=True, prompt="Ours", when="1h", name="build")
    assert (text.partition(":")[0], p.tasks.get("build").prompt) == ("duplicate_name", "Theirs")


def test_why_gives_the_reason_and_the_last_answer(clock, session):
    task = ask_for(session, when="every 2h")
    clock.advance("2h")
    session.answer(session.take().id, "Green")
    text = session.tools.call("pactive_why", {"id": task}).text
    assert text.startswith(f"task {task}: not-due: ")
    assert text.endswith(
        "due Fri 2027-01-01 02:00 UTC (now): ok: 'Green'\nIt is Fri 2027-01-01 02:00 UTC."
    )


def test_status_gives_idleness_and_health(call):
    idle, health, *_ = call("status").splitlines()
    assert idle == "[pactive] idle=false reason=disabled"
    assert health.startswith("Infrastructure healthy: True")


def test_config_reads_the_assistants_own_values(p, call):
    p.config.set("policy.hourlyLimit", 6, assistant="default", confirm=True)
    assert call("config", key="policy.hourlyLimit").startswith("policy.hourlyLimit = 6 (")
    assert len(call("config").splitlines()) == len(p.config.list())
    assert call("config", key="idle.enabled").startswith("idle.enabled = False")


def test_blanks_that_a_model_fills_in_are_passed_over(p, session):
    arguments = {"prompt": "Check", "when": "1h", "until": "", "times": None, "name": ""}
    assert not session.tools.call("pactive_schedule", MappingProxyType(arguments)).is_error
    assert [task.name for task in p.tasks.list()] == [None]


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("approve", {}, "there is no tool"),
        ("schedule", "in ten minutes", "no JSON object"),
        ("schedule", ["10m"], "are an object"),
        ("schedule", {"prompt": "x"}, "needs the argument 'when'"),
        ("schedule", {"prompt": "x", "when": 10}, "when takes text"),
        ("schedule", {"prompt": "x", "when": "soonish"}, "soonish"),
        ("schedule", {"prompt": "x", "when": "1h", "urgent": True}, "no argument 'urgent'"),
        ("schedule", {"prompt": "x", "when": "every 1h", "times": [2]}, "whole number"),
        ("schedule", {"prompt": "x", "when": "every 1h", "times": True}, "whole number"),
        ("schedule", {"prompt": "x" * 300_000, "when": "1h"}, "256 KiB"),
        ("config", {"key": "idle.enabled", "value": "perhaps"}, "takes true or false"),
        ("config", {"value": "1"}, "needs its key"),
        ("assistant", {"action": "promote"}, "is no action"),
        ("assistant", {"action": "rename"}, "takes these arguments: name, new_name"),
        ("cancel", {"task": "one", "id": "another"}, "two values"),
        ("schedule", {"prompt": "x", "when": "every 1h", "times": 2.5}, "whole number"),
        ("call", {"tool": "call"}, "there is no tool"),
        ("call", {"tool": "memory"}, "action (required): note, nothing"),
        ("config", {"key": "nothing"}, "unknown_key"),
        ("why", {"id": "nothing"}, "not_found"),
    ],
)
def test_a_bad_call_is_a_reply_that_names_the_fault(root, session, tool, arguments, said):
    before = events(root)
    reply = session.tools.call(f"pactive_{tool}", arguments)
    assert reply.is_error
    assert said in reply.text
    assert reply.text.endswith(NOW)
    assert events(root) == before


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("schedule", {"prompt": "x", "when": "1h", "times": 2}, ": until and times end a"),
        ("schedule", {"prompt": "x", "when": "every 2h", "until": "1h"}, ": until comes before"),
        ("schedule", {"prompt": "x", "when": "1h", "grace": "0s"}, ": grace must be at least"),
        (
            "schedule",
            {"prompt": "x", "when": "9am UTC", "timezone": "Asia/Tokyo"},
            "but timezone is",
        ),
        ("cancel", {"task": "nothing"}, "pactive_list lists them"),
        ("why", {"id": "nothing"}, "pactive_list"),
        ("send", {"to": "nobody", "text": "x"}, "pactive_peers lists them"),
        ("send", {"to": "default", "text": "x", "check_every": "0s"}, ": check_every must"),
        ("summary", {"text": "x", "if_rev": -1}, ": if_rev takes"),
        ("memory", {"action": "show", "slug": "nothing"}, "pactive_memory with the action ls"),
        ("memory", {"action": "consolidate", "text": "x"}, ": slug and text need"),
        ("config", {"key": "zzzzzz"}, "pactive_config lists"),
    ],
)
def test_an_error_names_arguments_and_tools_and_no_flag_or_command(call, tool, arguments, said):
    text = call(tool, error=True, **arguments)
    assert said in text
    assert ("--" in text, "`pactive" in text) == (False, False)


@pytest.mark.parametrize(
    ("tool", "arguments", "command"),
    [
        ("config", {"key": "policy.hourlyLimit", "value": 30}, "config set policy.hourlyLimit 30"),
        ("config", {"key": "idle.enabled", "value": True}, "config set idle.enabled true"),
        (
            "config",
            {"key": "policy.idlePrompt", "value": "-it's $(x)", "assistant": "default"},
            "config set --assistant default --confirm -- policy.idlePrompt '-it'\"'\"'s $(x)'",
        ),
        ("assistant", {"action": "enable"}, "assistant enable default"),
        (
            "assistant",
            {"action": "create", "name": "ops", "role": "Be"},
            "assistant add ops --role Be",
        ),
        ("assistant", {"action": "rename", "new_name": "b"}, "assistant rename default b"),
    ],
)
def test_a_change_of_config_or_an_assistant_gives_a_command_that_makes_it(
    root, cli, call, tool, arguments, command
):
    before = events(root)
    text = call(tool, error=True, **arguments)
    assert text.startswith("need_human_confirmation: ")
    assert events(root) == before
    _, _, *words = shlex.split(text.partition("another terminal: ")[2])
    assert [word for word in words if word != "--confirm"] == [
        word for word in shlex.split(command) if word != "--confirm"
    ]
    cli(*words)
    assert events(root)[-1]["actor"] == {"kind": "person"}


def test_a_reply_has_the_time_even_if_the_ledger_cannot_be_read(p, root, session):
    with open(root / "ledger.jsonl", "ab") as file:
        file.write(b"damage\n")
    reply = p.tools.call("pactive_list")
    assert reply.text.startswith("ledger_damaged: ")
    assert reply.text.endswith(NOW)
    (root / "ledger.jsonl").write_bytes((root / "ledger.jsonl").read_bytes()[: -len("damage\n")])
