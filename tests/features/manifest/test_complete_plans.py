"""A plan shows each difference, and an apply drops nothing that the file did not make."""

import sys

import pytest

from support import acp_agent

OPS = "[assistants.ops]\nenabled = true\n[assistants.peer]\n"
LONG = "Review the new commits, and then write a short report on each. " * 5


def job(prompt):
    return f'[assistants.ops.tasks.job]\nwhen = "@daily"\nprompt = "{prompt}"\n'


@pytest.mark.parametrize(
    "prompt", [LONG + "Do {}.", LONG + "Do {}." + LONG, "Do {0}. " + LONG + "Do {0}."]
)
def test_a_plan_shows_each_change_in_a_long_prompt(cli, write, prompt):
    write(job(prompt.format("not push")))
    cli("apply", "--confirm")
    write(job(prompt.format("force-push")))
    before, after = cli("plan").stdout.split(" -> ")
    assert before.count("Do not push.") == after.count("Do force-push.") == prompt.count("Do {")
    assert LONG not in after or prompt.count("Do {") == 2


def test_a_plan_shows_a_new_command_whole(cli, write):
    write(f'[assistants.ops.target]\ncommand = "cat {"--number " * 20}--squeeze-blank"')
    assert "--squeeze-blank" in cli("plan").stdout


def leave_a_note(p):
    p.send("peer", "Well?", from_="ops")
    p.outbox.answer(p.outbox.take().id, "All is well")


@pytest.mark.parametrize(
    ("said", "give"),
    [
        ("memory", lambda p: p.memory.note("Be brief", assistant="ops")),
        ("memory", lambda p: p.summaries.set("So far so good", assistant="ops")),
        (
            "another assistant's memory",
            lambda p: p.memory.note("Is terse", assistant="peer", scope="peer:ops"),
        ),
        ("waiting notes", leave_a_note),
        ("waiting messages", lambda p: p.send("ops", "Hello")),
        ("await an answer", lambda p: p.send("peer", "Well?", from_="ops")),
        ("a source", lambda p: p.sources.add("mail", assistant="ops", confirm=True)),
        ("a notify command", lambda p: p.notify.set("cat", assistant="ops", confirm=True)),
        ("config", lambda p: p.config.set("policy.hourlyLimit", 1, assistant="ops", confirm=True)),
    ],
)
@pytest.mark.parametrize("later", ["", OPS.replace("ops", "renamed")], ids=["empty", "renamed"])
def test_an_assistant_that_leaves_the_file_stays_for_what_it_has(
    p, apply, write, said, give, later
):
    apply(OPS)
    give(p)
    own_id = p.assistants.get("ops").id
    for plan in p.plan(write(later)), apply(later):
        assert [each for each in plan.warnings if each.startswith("ops stays") and said in each]
    assert p.assistants.get("ops").id == own_id


def test_an_open_session_is_not_closed(p, apply, tmp_path):
    apply(OPS)
    with p.sessions.open("chat", host="test", cwd=str(tmp_path), assistant="ops"):
        assert "an open session" in apply("").warnings[0]
        assert len(p.sessions.list()) == 1


def test_the_summary_that_goes_with_a_task_is_named(p, apply):
    apply(job("x"))
    p.summaries.set("Half done", thread="task:job", assistant="ops")
    assert apply("").warnings == ("the summary of the task job of ops goes with it",)


@pytest.mark.slow
def test_the_conversation_that_ends_with_a_target_is_named(p, apply):
    target = (
        f'[assistants.ops.target]\nacp = ["{sys.executable}", "{acp_agent.__file__}", "resume"]\n'
    )
    apply(f"{target}continue = true\n{job('answer')}")
    assert p.tasks.run("job").status == "ok"
    assert "ops will not continue its conversation" in apply(target + job("answer")).warnings[0]
