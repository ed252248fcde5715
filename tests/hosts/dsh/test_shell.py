"""What the model runs in DSH's shell. DSH's sandbox needs bubblewrap or Landlock."""

from support.cli import PACTIVE
from support.drivers.dsh import converse
from support.drivers.model import call
from support.ledger import events


def test_the_models_shell_is_an_agent_of_its_own_session(p, root, model, dsh):
    script = "pactive schedule 'Look again' --when 1h; pactive assistant add more --confirm"
    model.on("use the shell", call("bash", command=script, description="Schedule"))
    web = dsh()
    # The sandbox lets a command write only in its session's folder, and this one holds the root.
    # It also hides the rest of /tmp, where a checkout and its `pactive` may be.
    folder = "/tmp" if str(PACTIVE).startswith("/tmp/") else "."
    _, session, _ = web.open("before"), web.open(folder), web.open("after")

    converse(web, root, session, "use the shell")

    assert "need_human_confirmation" in model.results("use the shell")[0]
    [scheduled] = events(root, "scheduled")
    assert (scheduled["actor"]["kind"], scheduled["actor"]["sessionId"]) == ("agent", session)
    assert scheduled["task"]["origin"]["sessionId"] == session
    assert [each.name for each in p.assistants.list()] == ["default"]
