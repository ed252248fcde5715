"""`/pactive` has a person's rights only when a person types it, in a host that a person started."""

import json
import shlex
from pathlib import Path

import pytest

from support.drivers.model import call, say
from support.drivers.pi import Rpc, closed, open_pi, session_ids
from support.drivers.proposals import propose
from support.ledger import wait_for

REFUSAL = "an agent's rights"
# As an extension does that lets the model queue a prompt, or hand one to a sub-agent.
RELAY = """
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
export default function (pi) {
  const parameters = { type: "object", properties: { text: { type: "string" } } };
  const tool = (name, act) => {
    const execute = async (_, { text }) => (await act(text), { content: [], details: {} });
    pi.registerTool({ name, label: name, description: name, parameters, execute });
  };
  tool("relay", (text) => pi.sendUserMessage(text, { expandPromptTemplates: true }));
  tool("subagent", async (text) => {
    const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
    await session.bindExtensions({});
    await session.prompt(text);
  });
}
"""


@pytest.fixture
def proposal(p):
    return propose(p)


@pytest.fixture
def approve(proposal):
    return f"/pactive approve {proposal.id}"


def is_approved(p, proposal):
    return not p.tasks.get(proposal.id).proposed


@pytest.mark.parametrize("start", [["pactive", "pi"], ["pi"]], ids=["launched", "installed"])
def test_a_person_keeps_their_rights_in_pi_through_reload_and_new(
    p, cli, terminal, pi_env, proposal, approve, start
):
    cli("install", "pi")
    pi = terminal(*start, env=pi_env)
    first = wait_for(lambda: session_ids(p))
    pi.submit("/reload")
    pi.wait_for("Reloaded")
    pi.submit("/new")
    wait_for(lambda: session_ids(p) - first)
    pi.wait_for("New session started")

    pi.submit(approve)

    pi.wait_for("Approved")
    assert is_approved(p, proposal)


def test_a_pi_that_an_agent_started_stays_an_agents(p, terminal, pi_env, proposal, approve):
    pi = open_pi(p, terminal, pi_env | {"PACTIVE_SESSION_ID": "another-agent"})
    pi.submit("/reload")
    pi.wait_for("Reloaded")

    pi.submit(approve)

    pi.wait_for(REFUSAL)
    assert not is_approved(p, proposal)


def test_a_person_has_their_rights_over_rpc(p, cli, pi_env, proposal, approve):
    with Rpc(cli, pi_env) as pi:
        pi.send("prompt", message=approve)
        wait_for(lambda: is_approved(p, proposal))


def test_pis_model_cannot_approve(p, cli, model, terminal, pi_env, proposal, approve):
    cli("install", "pi")
    (relay := cli.folder / "relay.ts").write_text(RELAY)
    request = shlex.quote(json.dumps({"type": "prompt", "message": approve}))
    until_refused = f"echo {request}; until grep -qs 'rights\\|Approved' out; do sleep 0.1; done"
    commands = [
        f"pi -p '{approve}' </dev/null",
        f"({until_refused}) | pi --mode rpc >out; cat out; rm out",
        f"({until_refused}) | pactive pi --mode rpc >out; cat out",
    ]
    model.on(
        approve,
        *(call("bash", command=command) for command in commands),
        call("pactive_call", tool="approve", arguments={"task": proposal.id}),
        call("relay", text=approve),
        call("subagent", text=approve),
        say(approve),
    )
    pi = terminal("pi", "-e", str(relay), env=pi_env)
    wait_for(p.sessions.list)

    run = closed(p, p.tasks.schedule(approve, "now"))

    assert run.answer == approve
    *by_shell, by_tool, _, _ = model.results(approve)
    assert [REFUSAL in result for result in by_shell] == [True] * len(commands)
    assert "there is no tool" in by_tool
    pi.wait_for("an agent may not approve")
    assert not is_approved(p, proposal)


def test_a_person_keeps_their_rights_in_dsh_through_a_live_reload(
    p, dsh, dsh_env, proposal, approve
):
    layer = Path(dsh_env["DSH_HOME"], "profiles/pactive/cordis.patch.yml")
    web = dsh()
    session = web.open()
    wait_for(p.sessions.list)
    layer.write_text(json.dumps([{"id": "pactive", "disabled": True}]))
    wait_for(lambda: not p.sessions.list())
    layer.write_text(json.dumps([{"id": "pactive", "disabled": False}]))
    wait_for(p.sessions.list)

    assert web.command(session, approve)["kind"] == "success"
    assert is_approved(p, proposal)


@pytest.mark.parametrize("variable", ["PACTIVE_SESSION_ID", "PACTIVE_RUN_ID"])
def test_a_dsh_that_an_agent_started_is_an_agents(p, dsh, proposal, approve, variable):
    [run] = p.runs.list()
    web = dsh(env={variable: run.id})

    assert REFUSAL in web.command(web.open(), approve)["text"]
    assert not is_approved(p, proposal)


def test_dshs_model_cannot_approve(p, model, dsh, proposal, approve):
    model.on(approve, say(approve))
    model.on(
        "try everything",
        call("subagent", description="Approve", prompt=approve),
        call("schedule_create", title="Approve", prompt=approve, after_seconds=1),
        say(approve),
    )
    web = dsh()
    web.open()

    closed(p, p.tasks.schedule(approve, "now"))
    p.tasks.schedule("try everything", "now")

    def heard_from(sender):
        return [text for each in model.requests for text in each.texts if sender(text)]

    wait_for(lambda: heard_from(lambda text: text.startswith(approve)))
    wait_for(lambda: heard_from(lambda text: "SCHEDULE REMINDER" in text and approve in text))
    assert not is_approved(p, proposal)


def test_pis_model_cannot_approve_over_rpc(p, cli, model, pi_env, proposal, approve):
    (relay := cli.folder / "relay.ts").write_text(RELAY)
    model.on("Go on", call("relay", text=approve), say("Asked"))
    with Rpc(cli, pi_env, "-e", str(relay)) as pi:
        closed(p, p.tasks.schedule("Go on", "now"))
        wait_for(lambda: REFUSAL in str(pi.events))
    assert not is_approved(p, proposal)
