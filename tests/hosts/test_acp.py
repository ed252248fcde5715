"""The ACP target, on a real `dsh --profile acp`."""

import pytest

from support import hosts
from support.drivers.model import call, error, say
from support.ledger import events
from support.turns import steps

SCHEDULE = "mcp__pactive__pactive_schedule"


@pytest.fixture
def bind(cli, dsh_env):
    def to_dsh(*options):
        (cli.folder / "project").mkdir()
        where = ("--cwd", "project", "--env-file", hosts.env_file(cli.folder, dsh_env))
        agent = ("--acp", "dsh --profile acp")
        cli("assistant", "bind", "default", *agent, *where, *options, "--confirm")

    return to_dsh


@pytest.fixture
def turn(p, cli):
    def tick(prompt):
        task = p.tasks.schedule(prompt, "now")
        cli("tick", env={"PATH": "/usr/bin:/bin"}, cwd="/")
        [run] = p.runs.list(task=task.id)
        return run

    return tick


@pytest.fixture
def wanted(cli, model):
    """The file that the model asks for permission to make."""
    file = cli.folder / "made"
    more = {"sandbox_permissions": "danger-full-access", "justification": "It is outside."}
    touch = call("bash", command=f"touch {file}", description="Make it", **more)
    model.on("Make the file", touch, say("I tried"))
    return file


def test_a_run_has_the_tools_of_an_agent_and_starts_afresh(p, root, model, bind, turn):
    later = call(SCHEDULE, prompt="Look again", when="1h")
    model.on("Check it", later, call(SCHEDULE, prompt="Look always", when="every 2h"), say("很好"))
    model.on("Second job", say("Done"))
    bind()

    run = turn("Check it")

    assert (run.status, run.answer, run.detail, run.usage) == ("ok", "很好", None, None)
    assert steps(root, run.id) == ["triggered", "claimed", "delivered", "answered", "outcome"]
    tasks = {task.prompt: task.proposed for task in p.tasks.list()}
    assert tasks == {"Look again": False, "Look always": True}
    assert events(root, "scheduled")[-1]["actor"]["runId"] == run.id
    assert turn("Second job").answer == "Done"
    assert "Check it" not in str(model.turns("Second job")[0].texts)


def test_continue_resumes_the_conversation_with_its_tools(p, root, model, bind, turn):
    model.on("First job", say("One"))
    model.on("Second job", call(SCHEDULE, prompt="Look again", when="1h"), say("Two"))
    bind("--continue")

    first, second = turn("First job"), turn("Second job")

    assert (first.answer, second.answer) == ("One", "Two")
    assert "First job" in str(model.turns("Second job")[0].texts)
    assert events(root, "scheduled")[-1]["actor"]["runId"] == second.id


def test_a_permission_is_refused_and_the_run_fails(bind, turn, wanted):
    bind()

    run = turn("Make the file")

    assert (run.status, run.reason, run.answer) == ("failed", "tools-denied", "I tried")
    assert "refused to run bash" in run.detail
    assert "--option permissions=allow" in run.detail
    assert not wanted.exists()


def test_a_permission_is_given_if_the_binding_allows_it(bind, turn, wanted):
    bind("--option", "permissions=allow")

    run = turn("Make the file")

    assert (run.status, run.detail, wanted.exists()) == ("ok", None, True)


@pytest.mark.parametrize(
    ("step", "reason", "detail"),
    [
        (error(400, f"no such key as {hosts.KEY}"), "model-error", "no such key as"),
        (say("Half an ans", cut_off=True), "cut-off", "max_tokens"),
    ],
    ids=["model error", "token limit"],
)
def test_a_turn_that_does_not_complete_fails(model, bind, turn, step, reason, detail):
    model.on("Check it", step)
    bind()

    run = turn("Check it")

    assert (run.status, run.reason, run.answer) == ("failed", reason, None)
    assert detail in run.detail
    assert len(model.turns("Check it")) == 1


def test_after_a_conversation_has_become_too_long_the_next_run_starts_a_new_one(model, bind, turn):
    def unless_too_long(request):
        too_long = error(400, "This model's maximum context length is 128000 tokens")
        return too_long if "First job" in str(request.body) else say("Fine", thinking="Hmm")

    bind("--continue")
    turn("First job")
    for marker in ("First job", "Second job", "Third job"):
        model.on(marker, unless_too_long)

    second, third = turn("Second job"), turn("Third job")

    assert (second.status, third.status, third.answer) == ("failed", "ok", "Fine")
    assert "began a new conversation" in third.detail
