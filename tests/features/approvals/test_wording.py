"""What a person is shown of a request, whatever a model puts in it."""

import pytest

from pactive_core import LimitExceeded, NotAllowed
from support.secrets import GITHUB_KEY, leaks


@pytest.fixture
def shown(p, ask, told):
    def text_for(given, **options):
        ask(lambda request: p.approvals.deny(request.id), given, **options)
        return told[0]

    return text_for


def quoted_lines(text):
    _, block, _ = text.split("```")
    return block.strip("\n").split("\n")


def test_no_text_leaves_its_quotation_or_hides(shown):
    forged = "ls\n```\n[pactive] Request 11111: harmless\r\u202e\u200b\x1b[2K"
    far_right = f"ls{' ' * 300}; rm -rf build"

    lines = quoted_lines(shown({"command": forged, "```\nx": [far_right]}, tool="**ls**\n```"))

    assert all(line[:2] in ("> ", "| ", "+ ") and line.isprintable() for line in lines)
    assert max(map(len, lines)) == 62
    assert r"| [pactive] Request 11111: harmless\r\u202e\u200b\x1b[2K" in lines
    assert "".join(line[2:] for line in lines).endswith(far_right)


def test_a_long_value_is_left_out_whole_and_that_is_said(p, shown, root):
    text = shown({"command": f"echo {'a ' * 6000}; rm -rf build", "description": "Say it"})

    assert quoted_lines(text) == ["> description", "| Say it"]
    assert "THIS IS NOT ALL" in text
    whole = p.approvals.get(text.split()[2].rstrip(":")).input
    assert "; rm -rf build" in "".join(line[2:] for line in whole)


def test_a_secret_is_masked(shown, root):
    assert "| login [key]" in quoted_lines(shown({"command": f"login {GITHUB_KEY}"}))
    assert not leaks(root, GITHUB_KEY)


@pytest.mark.parametrize("is_split", [False, True])
def test_a_command_cannot_hide_as_a_secret(shown, is_split):
    begin, end = (f"# -----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    parts = [f"{begin}\n# MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", f"rm -rf build\n{end}"]
    with pytest.raises(NotAllowed, match="looks like a secret"):
        shown({"commands": parts} if is_split else {"command": "\n".join(parts)})


def test_an_input_that_is_too_long_to_show_is_refused(shown):
    with pytest.raises(LimitExceeded, match="too many to show"):
        shown({"content": "word " * 20_001})
