"""With no session open, a tick starts Claude Code for each run."""

import re
import shutil
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from support import hosts
from support.drivers.claude import history, run_of, tool_results, use
from support.drivers.model import INPUT_TOKENS, OUTPUT_TOKENS, Step, call, error, say
from support.drivers.terminal import family_of, has_ended, wait_until_ended
from support.ledger import PATIENCE, events, wait_for
from support.repositories import git, make_repository

ALLOW_BASH = ("--", "--allowedTools=Bash")
TOO_LONG = "prompt is too long: 1200000 tokens > 1000000 maximum"
# What Claude Code charges for one request to the scripted model.
REQUEST_COST = 0.0006


@pytest.fixture
def bind(cli, claude_env):
    def to_claude(*args):
        keys = ("--env-file", hosts.env_file(cli.folder, claude_env))
        cli("assistant", "bind", "default", "--host", "claude", *keys, "--confirm", *args)

    return to_claude


@pytest.fixture
def tick(p, cli, model):
    def run(prompt, *steps):
        model.on(prompt, *steps)
        task = p.tasks.schedule(prompt, "now")
        cli("tick", env={"PATH": "/usr/bin:/bin"})
        return run_of(p, task)

    return run


def test_a_run_has_an_agents_tools_and_is_no_session_even_with_the_plugin_installed(
    p, cli, root, model, bind, tick, claude_env
):
    cli("install", "claude", env=claude_env)
    bind("--", "--permission-mode", "default", "--allowedTools", "Bash")

    run = tick(
        "nightly-check",
        *use("pactive_schedule", "mcp__pactive__", prompt="for ever", when="every 2h"),
        call("Bash", command="pactive config set idle.enabled true --confirm"),
        say("All is\u2028well"),
    )

    assert (run.status, run.answer) == ("ok", "All is\u2028well")
    assert (run.usage.input_tokens, run.usage.output_tokens) == (400, 40)
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    assert len(model.turns("nightly-check")) == 1
    assert [(task.prompt, task.proposed) for task in p.tasks.list()] == [("for ever", True)]
    assert "need_human_confirmation" in tool_results(model, "nightly-check")[2]
    assert not [event for event in events(root) if "session" in event["type"]]
    [saved] = (cli.folder / "home/.claude").glob("projects/*/*.jsonl")
    assert [event["conversationId"] for event in events(root, "delivered")] == [saved.stem]


def test_a_continued_run_has_its_own_cost_and_a_lost_conversation_is_given_up(
    cli, model, bind, tick
):
    bind("--continue")

    first, second = tick("first-run", say("one")), tick("second-run", say("two"))

    assert (first.answer, second.answer) == ("one", "two")
    assert first.usage.cost > 0
    assert second.usage == first.usage
    assert "first-run" in str(model.turns("second-run")[0].texts)

    shutil.rmtree(cli.folder / "home/.claude/projects")
    lost, fresh = tick("third-run"), tick("fourth-run", say("four"))

    assert lost.status == "failed"
    assert "No conversation found" in lost.detail
    assert not model.turns("third-run")
    assert (fresh.answer, fresh.usage) == ("four", first.usage)
    assert "first-run" not in str(model.turns("fourth-run")[0].texts)


def test_a_model_error_fails_the_run(model, bind, tick):
    bind()

    run = tick("failing-run", error(400, "scripted failure"))

    assert (run.status, run.reason, run.answer) == ("failed", "model-error", None)
    assert "scripted failure" in run.detail


def test_the_answer_is_found_in_verbose_output(bind, tick):
    bind("--", "--verbose")

    run = tick("verbose-run", say("the answer"))

    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "the answer", 110)


def test_a_run_is_stopped_at_its_timeout_with_all_its_processes(p, cli, model, bind):
    model.on("stalled-run", say("too late", gate=threading.Event()))
    bind()

    def attempt(timeout):
        model.requests.clear()
        task = p.tasks.schedule("stalled-run", "now", timeout=timeout)
        process = psutil.Process((ticking := cli.start("tick")).pid)
        wait_for(lambda: model.turns("stalled-run") or has_ended(process))
        family = family_of(process)
        assert ticking.wait(PATIENCE) == 0
        wait_until_ended(family)
        return model.turns("stalled-run") and family[1:] and run_of(p, task)

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason) == ("failed", "timeout")
    assert len(model.turns("stalled-run")) == 1


def never():
    return say("too late", gate=threading.Event())


def delegate(prompt):
    return call("Agent", description="Help", prompt=prompt, subagent_type="general-purpose")


def assert_counted(usage, requests):
    tokens = usage.input_tokens, usage.output_tokens
    assert tokens == (requests * INPUT_TOKENS, requests * OUTPUT_TOKENS)
    assert usage.cost == pytest.approx(requests * REQUEST_COST)


def stalled(p, cli, model, requests, **options):
    """A task and its tick, once the model has had so many requests, or the tick has ended."""
    model.requests.clear()
    task = p.tasks.schedule("long-run", "now", **options)
    ticking = cli.start("tick")
    wait_for(lambda: len(model.requests) == requests or ticking.poll() is not None)
    return task, ticking


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_a_stopped_turn_is_counted_with_its_sub_agent_and_holds_the_next_run(
    p, cli, model, bind, tick, ending
):
    model.on("long-run", *[call("Bash", command="pwd")] * 18, delegate("helper-job"))
    model.on("helper-job", *[call("Bash", command="pwd")] * 2, never())
    bind(*ALLOW_BASH)

    def attempt(timeout):
        task, ticking = stalled(p, cli, model, 22, timeout=timeout)
        if ending == "cancel":
            p.runs.cancel(run_of(p, task).id)
        ticking.wait(PATIENCE)
        return len(model.requests) == 22 and run_of(p, task)

    run = attempt("10m") if ending == "cancel" else hosts.with_growing_timeout(attempt)

    endings = {"timeout": ("failed", "timeout"), "cancel": ("cancelled", "stopped")}
    assert (run.status, run.reason) == endings[ending]
    assert_counted(run.usage, 21)
    assert not run.usage.cost_estimated
    cli("config", "set", "policy.dailyTokenLimit", "2000", "--confirm")
    assert "policy.dailyTokenLimit" in cli("why", tick("next-run").id).stdout
    assert not model.turns("next-run")


@pytest.mark.parametrize("victim", ["host", "tick"])
def test_a_turn_that_is_killed_is_counted_at_an_estimated_cost(p, cli, root, model, bind, victim):
    # The host repeats a reply's usage with each of its blocks.
    step = Step(thinking="Where am I?", tool="Bash", arguments={"command": "pwd"})
    model.on("long-run", step, step, step, never())
    bind(*ALLOW_BASH)
    task, ticking = stalled(p, cli, model, 4)
    wait_for(lambda: any(b"[300,30," in file.read_bytes() for file in root.glob("carriers/*")))
    family = family_of(psutil.Process(ticking.pid))

    family[victim == "host"].kill()
    ticking.wait(PATIENCE)
    cli("tick")

    wait_until_ended(family)
    run = run_of(p, task)
    assert run.status == {"host": "failed", "tick": "unknown"}[victim]
    assert_counted(run.usage, 3)
    assert run.usage.cost_estimated


def test_a_request_that_is_cancelled_half_way_is_counted(p, cli, root, model, bind):
    """It has no words yet, since the host would add its own estimate of their tokens."""
    model.on("long-run", call("Bash", command="pwd"), say("", stalls=True))
    bind(*ALLOW_BASH)
    task, ticking = stalled(p, cli, model, 2)
    wait_for(lambda: any(b"[200,10," in file.read_bytes() for file in root.glob("carriers/*")))

    run = p.runs.cancel(run_of(p, task).id)

    ticking.wait(PATIENCE)
    assert run.usage.total_tokens == sum(model.billed)


def test_a_sub_agents_tokens_are_counted(model, bind, tick):
    model.on("helper-job", *[call("Bash", command="pwd")] * 3, say("helped"))
    bind(*ALLOW_BASH)

    run = tick("main-job", delegate("helper-job"), say("all done"))

    assert (run.status, run.answer, len(model.requests)) == ("ok", "all done", 6)
    assert_counted(run.usage, 6)


def test_the_requests_before_a_model_error_are_counted(bind, tick):
    bind(*ALLOW_BASH)

    run = tick("failing-run", call("Bash", command="pwd"), error(400))

    assert (run.status, run.reason) == ("failed", "model-error")
    assert_counted(run.usage, 1)


def test_the_requests_that_compact_a_conversation_are_counted(model, bind, tick):
    bind("--continue")
    tick("first-run", say("one")), tick("second-run", say("two"))
    model.requests.clear()

    run = tick("third-run", lambda _: say("three") if model.requests[1:] else error(400, TOO_LONG))

    assert (run.status, run.answer) == ("ok", "three")
    assert "summary" in str(model.requests[-1].texts)
    assert_counted(run.usage, len(model.requests) - 1)


def test_a_person_who_resumes_the_conversation_adds_nothing_to_the_next_run(
    cli, model, bind, tick, claude_env
):
    bind("--continue")
    tick("first-run", say("one"))
    [conversation] = (cli.folder / "home/.claude").glob("projects/*/*.jsonl")
    by_hand = ["claude", "-p", f"--resume={conversation.stem}"]
    subprocess.run(by_hand, input=b"by-hand", cwd=cli.folder, env=cli.env | claude_env, check=True)

    run = tick("second-run", say("two"))

    assert "by-hand" in str(model.turns("second-run")[0].texts)
    assert_counted(run.usage, 1)


def test_a_conversation_that_is_too_long_is_followed_by_a_new_one(model, bind, tick):
    bind("--continue")
    tick("first-run", say("one"))

    full, fresh = tick("second-run", error(400, TOO_LONG)), tick("third-run", say("three"))

    assert (full.status, full.reason) == ("failed", "model-error")
    assert (fresh.status, fresh.answer) == ("ok", "three")
    assert "new conversation" in fresh.detail
    assert "first-run" not in str(model.turns("third-run")[0].texts)
    assert tick("fourth-run", say("four")).detail is None
    assert "third-run" in str(model.turns("fourth-run")[0].texts)


def test_refused_tools_fail_the_run_and_why_gives_the_flag_that_allows_them(p, cli, model, bind):
    made = [cli.folder / "by-bash", cli.folder / "by-write"]
    steps = (
        call("Bash", command=f"touch {made[0]}"),
        call("Write", file_path=str(made[1]), content=""),
    )
    model.on("needs-tools", *steps, say("NO_REPLY"))
    bind()
    task = p.tasks.schedule("needs-tools", "now", retries=2, confirm=True)

    cli("tick")

    [run] = p.runs.list(task=task.id)
    assert (run.status, run.reason, run.answer) == ("failed", "tools-denied", "NO_REPLY")
    assert not p.tasks.list()
    [flag] = [word for word in cli("why", run.id).stdout.split() if "--allowedTools" in word][:1]
    assert flag == "--allowedTools=Bash,Write"

    bind("--", flag)
    task = p.tasks.schedule("needs-tools", "now")
    cli("tick")

    assert run_of(p, task).status == "noop"
    assert all(file.exists() for file in made)


def run_script(cli, script, claude_env):
    """With the made-up key added to `bind`, as the manual says for a host that needs one."""
    keys = f"--env-file {hosts.env_file(cli.folder, claude_env)} --host"
    argv = ["sh", "-ec", script.replace("--host", keys)]
    done = subprocess.run(argv, cwd=cli.folder, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_recipe_puts_the_fix_on_a_branch(p, cli, model, claude_env):
    readme = (Path(__file__).parents[3] / "README.md").read_text("utf-8")
    bind = re.search(r"^pactive assistant bind .*", readme, re.M)[0]
    recipe = re.search(r"## Let it change code.*?```sh\n(.*?)```", readme, re.S)[1]
    repo = make_repository(cli.folder / "repo", Makefile="test:\n\tgrep -q mended code\n")
    model.on("Fix the failing", call("Bash", command="echo mended > code"), say("Mended"))

    run_script(cli, f"cd repo\n{bind}\n{recipe}", claude_env)

    [run] = p.runs.list(task="fix")
    assert (run.status, git(repo, "show", f"{run.workspace.branch}:code")) == ("ok", "mended")
    assert (repo / "code").read_text() == "broken\n"


def test_the_binding_that_why_suggests_works(p, cli, model, claude_env):
    model.on("unbound-run", say("bound now"))
    task = p.tasks.schedule("unbound-run", "now")
    cli("tick")

    run_script(cli, f"{p.why(task.id).next_action}; pactive tick", claude_env)

    assert run_of(p, task).answer == "bound now"


def test_refused_tools_do_not_fail_a_run_whose_done_test_passes(p, cli, model, bind):
    def finish(request):
        (cli.folder / "finished").touch()
        return say("found another way")

    model.on("needs-tools", call("Bash", command="touch made"), finish)
    bind()
    task = p.tasks.schedule(
        "needs-tools", "now", done=f"test -e {cli.folder}/finished", confirm=True
    )

    cli("tick")

    assert run_of(p, task).status == "ok"


def test_the_hosts_timers_and_background_commands_are_not_offered(model, bind, tick):
    bind(*ALLOW_BASH)

    run = tick(
        "lingering-run",
        call("ScheduleWakeup", delaySeconds=60, reason="wait", prompt="again"),
        call("CronCreate", cron="* * * * *", prompt="again"),
        call("Monitor", command="sleep 600", description="wait", timeout_ms=600_000),
        call("Bash", command="sleep 600", run_in_background=True),
        say("the final answer"),
    )

    assert (run.status, run.answer) == ("ok", "the final answer")
    assert all("<tool_use_error>" in each for each in tool_results(model, "lingering-run"))
    assert "ScheduleWakeup" not in model.requests[0].tools
    assert "CronCreate" not in str(model.requests[0].texts)


@pytest.fixture
def background_allowed(claude_env):
    claude_env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "0"


@pytest.mark.usefixtures("background_allowed")
def test_background_work_that_a_person_allowed_is_waited_for(model, bind, tick):
    model.on("<task-notification>", say("the tests pass"))
    bind(*ALLOW_BASH)

    # Longer than a host is given to exit after its turn.
    run = tick("test-run", call("Bash", command="sleep 4", run_in_background=True), say("started"))

    assert (run.status, run.answer) == ("ok", "the tests pass")
    assert_counted(run.usage, 3)


@pytest.mark.usefixtures("background_allowed")
def test_background_work_that_outlasts_the_timeout_leaves_what_was_said(p, cli, model, bind):
    model.on("long-run", call("Bash", command="sleep 600", run_in_background=True), say("started"))
    bind(*ALLOW_BASH)

    def attempt(timeout):
        task, ticking = stalled(p, cli, model, 2, timeout=timeout)
        ticking.wait(PATIENCE)
        return len(model.requests) >= 2 and run_of(p, task)

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason) == ("failed", "timeout")
    assert "it had said: started" in run.detail
    assert_counted(run.usage, 2)


def test_an_answer_that_went_on_after_the_output_limit_is_whole(bind, tick):
    parts = iter([say("The first half, ", cut_off=True), say("and the second.")])
    bind()

    run = tick("long-answer", lambda _: next(parts))

    assert (run.status, run.answer) == ("ok", "The first half, and the second.")


def test_an_empty_answer_fails_the_run(bind, tick):
    bind()

    run = tick("mute-run", say(""))

    assert (run.status, run.reason) == ("failed", "empty")
