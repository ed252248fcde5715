"""An erasure follows a text into the later prompts that quoted it as history."""

import pytest

from support.secrets import all_bytes


@pytest.mark.parametrize("selector", ["run", "text"])
@pytest.mark.parametrize("padding", [0, 9000])
def test_no_transcript_keeps_what_a_later_prompt_quoted(p, chat, root, selector, padding):
    p.assistants.bind("ops", command="echo done", confirm=True)
    runs, secret = [], f"one swordfish\nand two marlins {'x' * padding}"
    for room, text in ("a", secret), ("a", "Next"), ("b", "Elsewhere"):
        p.inbox.put("chat", text, room=room)
        p.tick()
        runs.append(p.runs.list()[0].id)

    def prompt_of(run):
        return p.runs.report(run, transcript=True).transcript[0].text

    assert "| one swordfish" in prompt_of(runs[1])
    p.ledger.erase(**{selector: runs[0] if selector == "run" else secret}, confirm=True)

    kept = all_bytes(root)
    assert b"swordfish" not in kept
    assert b"marlins" not in kept
    assert "| Elsewhere" in prompt_of(runs[2])
