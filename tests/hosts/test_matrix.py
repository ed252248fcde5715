"""From a person's message on the real Synapse, through the daemon to a real host, and back."""

import pytest

from support import hosts
from support.channels.matrix import MatrixRig
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.ledger import events, wait_for

PATH_FIELDS = {"claude": ("Read", "file_path"), "pi": ("read", "path")}


@pytest.mark.parametrize("host", ["claude", "pi"])
def test_an_owner_pairs_asks_and_is_understood_the_second_time(request, host, p, cli, root, model):
    def read_the_attachment(asked):
        tool, field = PATH_FIELDS[host]
        [file] = root.glob("attachments/*/build.log")
        return call(tool, **{field: str(file)}) if str(file) in asked.prompt else say("no path")

    def answer_to(text, **more):
        count = len(rig.posts("owner"))
        rig.say("owner", "owner", text, **more)
        return wait_for(lambda: rig.posts("owner")[count:], 180)[0].text

    model.on("how is the build", say("**Three** tests fail."))
    model.on("which ones", read_the_attachment, say("The parser's."))
    Headless(p, cli, host, request.getfixturevalue(f"{host}_env")).bind()
    cli("assistant", "enable", "default", "--confirm")
    with MatrixRig() as rig:
        (folder := cli.folder / "bot").mkdir()
        # The rig's proxy is left out, so this is Synapse itself.
        url = f"url=http://127.0.0.1:{rig.server.port}"
        how = ("--channel", "matrix", "--option", url, "--assistant", "default", "--confirm")
        cli("source", "add", "phone", *how, "--env-file", hosts.env_file(folder, rig.env()))
        code = cli.json("source", "pair", "phone", "--confirm")["code"]
        rig.say("stranger", "stranger", "how is the build? I am nobody")
        cli.start("daemon")

        assert "You are now an owner" in answer_to(f"/pair {code}")
        assert answer_to("how is the build?") == "**Three** tests fail."
        assert answer_to("which ones?", file=("build.log", b"test_parser")) == "The parser's."

        assert "<strong>Three</strong>" in rig.sent("owner")[1]["content"]["formatted_body"]
        assert rig.posts("stranger") == []
    [first], [second] = model.turns("how is the build"), model.turns("which ones")
    assert "I am nobody" not in str(first.body)
    assert "how is the build?" in second.prompt
    assert "**Three** tests fail." in second.prompt
    assert "test_parser" in model.results("which ones")[0]
    assert [each["status"] for each in events(root, "outcome")] == ["ok", "ok"]
    assert rig.bot.token not in (root / "ledger.jsonl").read_text()
