"""A turn of ours in a live Pi or DSH records all its tokens, and none of the person's."""

import threading

import pytest

from support import hosts
from support.drivers.dsh import converse, outcome
from support.drivers.model import call, say
from support.drivers.pi import Rpc, compact_early, use_anthropic_format, with_delegating_tool
from support.ledger import wait_for

FULL_ACCESS = {"DSH_PERMISSION_MODE": "danger-full-access"}
HAND_OFF = call("subagent", description="Dig", prompt="Dig deep")


@pytest.fixture(params=["pi", "dsh"])
def type_in(request, cli):
    """Opens a session, and gives the function with which a person speaks into its turn."""
    if request.param == "pi":
        with Rpc(cli, request.getfixturevalue("pi_env")) as pi:
            yield lambda text: pi.send("prompt", message=text, streamingBehavior="steer")
    else:
        web = request.getfixturevalue("dsh")()
        session = web.open()
        yield lambda text: web.prompt(session, text, "steer")


def test_a_turn_that_is_cancelled_or_times_out_keeps_its_tokens(p, model, type_in):
    for marker in ("Cancel me", "Time me out"):
        model.on(marker, call("pactive_list"), say("Never", gate=threading.Event()))
    task = p.tasks.schedule("Cancel me", "now")
    wait_for(lambda: model.results("Cancel me"))

    p.runs.cancel(p.runs.list(task=task.id)[0].id)

    def attempt(timeout):
        model.requests.clear()
        run = outcome(p, p.tasks.schedule("Time me out", "now", timeout=timeout))
        return model.results("Time me out") and run

    runs = outcome(p, task), hosts.with_growing_timeout(attempt)
    ends = [(run.status, run.usage.total_tokens) for run in runs]
    assert ends == [("cancelled", 110), ("failed", 110)]


def test_a_turn_that_is_typed_into_keeps_its_own_tokens_only(p, model, type_in):
    looking = call("pactive_list")
    looking.gate = threading.Event()
    model.on("Check it", looking, lambda request: looking)
    model.on("my own question", say("A private answer"))
    task = p.tasks.schedule("Check it", "now")
    wait_for(lambda: model.turns("Check it"))

    type_in("my own question")
    looking.gate.set()

    run = outcome(p, task)
    wait_for(lambda: model.turns("my own question"))
    ours = [request for request in model.requests if request.marker == "Check it"]
    assert (run.reason, run.usage.total_tokens) == ("typed-into", 110 * len(ours))


def test_pis_compaction_and_sub_agents_are_counted(p, cli, model, pi_env):
    compact_early(cli)
    model.on("Check it", call("delegate"), say("Fine"))
    with Rpc(cli, pi_env, *with_delegating_tool(cli.folder)) as pi:
        pi.prompt("hello")
        model.billed.clear()

        run = outcome(p, p.tasks.schedule("Check it", "now"))

    assert (run.status, run.usage.total_tokens) == ("ok", sum(model.billed))
    assert len(model.billed) > 4


def test_a_reply_that_pi_had_begun_is_counted(p, cli, model, pi_env):
    use_anthropic_format(cli, model, "m")
    model.on("Check it", call("pactive_list"), say("Never", stalls=True))

    def attempt(timeout):
        model.billed.clear()
        run = outcome(p, p.tasks.schedule("Check it", "now", timeout=timeout))
        return len(model.billed) == 2 and run

    with Rpc(cli, pi_env):
        run = hosts.with_growing_timeout(attempt)

    assert (run.reason, run.usage.total_tokens) == ("timeout", sum(model.billed))


def test_dshs_turn_waits_for_its_sub_agent_and_counts_it(p, root, model, dsh):
    gate = threading.Event()
    model.on("Hand it off", HAND_OFF, say("Started"))
    model.on("Dig deep", say("Struck gold", gate=gate))
    model.on("Struck gold", say("It found gold"))
    web = dsh()
    converse(web, root, web.open(), "hello")
    model.billed.clear()
    task = p.tasks.schedule("Hand it off", "now")
    wait_for(lambda: len(model.billed) == 2)

    gate.set()

    run = outcome(p, task)
    assert (run.answer, run.usage.total_tokens) == ("It found gold", sum(model.billed))


def test_dshs_turn_waits_for_its_background_job(p, cli, model, dsh):
    script = "until [ -e go ]; do sleep 0.1; done # the suite"
    job = call("bash", command=script, description="Test", run_in_background=True)
    model.on("Run the tests", job, say("Started, will report"))
    model.on("# the suite", say("All pass"))
    dsh(env=FULL_ACCESS).open()
    task = p.tasks.schedule("Run the tests", "now")
    wait_for(lambda: len(model.billed) == 2)

    (cli.folder / "project" / "go").touch()

    assert outcome(p, task).answer == "All pass"


def test_a_run_that_is_cancelled_while_it_waits_frees_the_session(p, model, dsh):
    job = call("bash", command="sleep 600", description="Serve", run_in_background=True)
    model.on("Serve it", job, say("Started"))
    model.on("Check it", say("Fine"))
    dsh(env=FULL_ACCESS).open()
    task = p.tasks.schedule("Serve it", "now")
    wait_for(lambda: len(model.billed) == 2)

    p.runs.cancel(p.runs.list(task=task.id)[0].id)

    assert outcome(p, task).status == "cancelled"
    assert outcome(p, p.tasks.schedule("Check it", "now")).answer == "Fine"
