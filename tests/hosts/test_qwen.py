"""The presets over ACP, on a real Qwen Code."""

import json

import pytest

from support.drivers.headless import Headless
from support.drivers.model import Step, call, error, say
from support.drivers.qwen import set_up_memory


@pytest.fixture
def host(p, cli, qwen_env):
    return Headless(p, cli, "qwen", qwen_env)


def shell(command):
    return call("run_shell_command", command=command)


def test_all_tokens_count_also_after_a_conversation_has_gone_on_in_another_folder(cli, model, host):
    (other := cli.folder / "其他 📁").mkdir()
    set_up_memory(cli.folder / "home", is_on=True)
    write = call("write_file", file_path=str(host.project / "made"), content="new")
    model.on("First job", write, say("One"))
    model.on("Second job", shell("pwd"), say("Two"))
    host.bind("--access", "write", "--in-place", "--continue")

    first = host.run("First job")
    assert (first.answer, first.usage.total_tokens) == ("One", sum(model.billed))
    assert len(model.billed) > 2
    assert "files      made" in cli("runs", "show", first.id).stdout
    model.billed.clear()
    second = host.run("Second job", workdir=other)

    assert (second.answer, second.usage.total_tokens) == ("Two", sum(model.billed))
    assert "First job" in str(model.turns("Second job")[0].texts)
    assert f"Output: {other}" in cli("runs", "show", second.id, "--transcript").stdout


def test_after_a_limit_in_mid_turn_the_same_conversation_ends_the_work(p, cli, model, host):
    once = shell("echo once >> log")
    model.on("Do it once", once, error(429, "Slow down", headers={"Retry-After": 3600}))

    run = host.bind("--access", "write", "--in-place").run("Do it once")

    assert (run.status, run.reason) == (None, "usage-limit")
    model.on("Do it once", once, say("Done at last"))
    cli("resume", "--all")
    cli("tick")
    run = p.runs.get(run.id)
    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "Done at last", 220)
    assert (host.project / "log").read_text() == "once\n"
    assert json.dumps(model.requests[-1].texts).count("Do it once") == 1


def test_a_turn_cannot_end_before_a_sub_agent_has_reported(model, host):
    start = call("agent", description="Part", prompt="Do a part", subagent_type="general-purpose")
    model.on("Share it", start, say("Done alone"))

    run = host.bind("--access", "write", "--in-place").run("Share it")

    assert (run.answer, model.turns("Share it")[0].tools.count("agent")) == ("Done alone", 0)
    assert "launched" not in model.results("Share it")[0]


def test_a_reply_that_is_cut_off_at_every_try_is_no_answer(model, host):
    model.on("Write it", say("A part", cut_off=True))

    run = host.bind().run("Write it")

    assert (run.status, run.reason) == ("failed", "cut-off")


def test_the_answer_has_neither_earlier_remarks_nor_the_notice_of_a_compression(
    model, host, monkeypatch
):
    def look(tokens):
        monkeypatch.setattr("support.drivers.model.INPUT_TOKENS", tokens)
        return Step("Let me look", "glob", {"pattern": f"{tokens}*"})

    sizes = [100, 101, 102, 103, 990_000]
    model.on("Read it", *[lambda _: look(sizes.pop(0)) if sizes else say("All is well")] * 6)
    model.on("no tools", say("<state_snapshot>Read it</state_snapshot>"))

    run = host.bind().run("Read it")

    assert (run.status, run.answer) == ("ok", "All is well")
    assert len(model.requests[-1].results) < 5


def test_a_turn_has_pactives_tools_and_opens_in_the_terminal(p, model, host, terminal):
    tool, later = "mcp__pactive__pactive_schedule", {"prompt": "Look again", "when": "1h"}
    find, use = call("tool_search", query=f"select:{tool}"), call("tool_call", name=tool)
    use.arguments["arguments"] = later
    model.on("Check it", find, use, say("It is planned"))

    run = host.bind().run("Check it")

    assert (run.status, run.detail) == ("ok", None)
    assert [task.prompt for task in p.tasks.list()] == ["Look again"], model.results("Check it")
    terminal("pactive", "open", run.id, env={}).wait_for("It is planned")
