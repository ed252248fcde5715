from support.ledger import wait_for
from support.model import call, say


def test_a_reminder_comes_back_in_the_same_conversation(p, model, terminal, pi_env):
    model.on("remind me", call("pactive_schedule", prompt="Check the deploy", when="1s"))
    model.on("Check the deploy", say("The deploy is fine"))
    pi = terminal("pactive", "pi", env=pi_env)
    wait_for(p.sessions.list)

    pi.submit("remind me")

    pi.wait_for("The deploy is fine")
    [run] = wait_for(lambda: p.runs.list(status="ok"))
    assert (run.answer, run.usage.total_tokens) == ("The deploy is fine", 110)
    assert model.turns("Check the deploy")[0].texts[0] == "remind me"
