"""A room's last exchanges, on the real Pi."""

import pytest

from support import hosts
from support.drivers.model import call, say


@pytest.mark.parametrize("flags", [[], ["--continue"]])
def test_the_model_has_each_earlier_answer_once_and_can_read_the_thread(
    p, cli, model, pi_env, flags
):
    (cli.folder / "project").mkdir()
    p.assistants.add("ops", confirm=True)
    p.assistants.enable("ops", confirm=True)
    where = "--cwd", "project", "--env-file", hosts.env_file(cli.folder, pi_env)
    cli("assistant", "bind", "ops", "--host", "pi", *where, "--confirm", *flags)
    p.sources.add("chat", assistant="ops", owner_rooms=["me"], confirm=True)
    # The later message is named first, since its prompt may quote the earlier one.
    model.on("Which ones?", call("pactive_thread", thread="this"), say("The login tests"))
    model.on("Did tests fail?", say("Two of them failed"))
    for text in "Did tests fail?", "Which ones?":
        p.inbox.put("chat", text, room="me")
        cli("tick")

    [second] = model.turns("Which ones?")
    assert str(second.body).count("Two of them failed") == 1
    assert ("| Two of them failed" in second.prompt) == (not flags)
    assert "you\n| Two of them failed" in model.results("Which ones?")[0]
    assert p.runs.list()[0].answer == "The login tests"
