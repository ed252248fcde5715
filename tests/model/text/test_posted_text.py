"""What notify and reply commands are given."""

import pytest

from support.agents import lift_limits
from support.ledger import events, wait_for
from support.turns import bind_shell


@pytest.fixture
def post(p, root, tmp_path):
    """Has `ops` answer a room, and returns the stdin of the reply and the notify command."""
    lift_limits(p)

    def answer(text, reply="cat >reply"):
        (tmp_path / "answer").write_text(text, newline="")
        bind_shell(p, tmp_path, "cat answer", "ops")
        p.assistants.enable("ops", confirm=True)
        p.notify.set(["sh", "-c", "cat >notice"], cwd=tmp_path, confirm=True)
        p.sources.add(
            "chat", assistant="ops", reply=["sh", "-c", reply], cwd=tmp_path, confirm=True
        )
        p.inbox.put("chat", "hi")
        p.tasks.schedule("report", "now", assistant="ops")
        wait_for(lambda: p.tick() and events(root, "replied") and events(root, "notified"))
        return [(tmp_path / name).read_bytes().decode() for name in ("reply", "notice")]

    return answer


def test_escape_and_bidi_characters_arrive_harmless(post):
    reply, notice = post("a\x1b]0;title\x07\x9b2J\r\n\tb\rc\u202egpj.exe\u200f 好👩\u200d💻")

    assert reply == "a\\x1b]0;title\\x07\\x9b2J\n\tb\\rc\\u202egpj.exe 好👩\u200d💻"
    assert notice.endswith(f"{reply}\n")


def test_a_reply_command_gets_the_assistants_name(post):
    assert post("hello", reply="printenv PACTIVE_ASSISTANT >reply")[0] == "ops\n"
