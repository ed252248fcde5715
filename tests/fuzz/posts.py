"""A model's Markdown, and a tool's input in a request for approval, on their way to a chat."""

import re
from contextlib import suppress
from html import unescape

from fuzz.varying import vary_bytes
from pactive_adapters.channels.matrix import dialect as matrix
from pactive_adapters.channels.telegram import dialect as telegram
from pactive_adapters.channels.websocket.content import harmless
from pactive_core import PactiveError
from pactive_core.features.approvals.rules.wording import checked_input, quoted_input
from pactive_core.features.inbox.rules.splitting import split
from pactive_core.model.text.mask import Mask
from support.channels.telegram_api import Formatted

WORDS = [*"*_`~[]()<>|#!&@\r\t", "```", "~~~", "\n\n", "\n> ", "\n- ", "\n1. ", "\n    ", "<at "]
WORDS += ["@someone", "&#64;", "](tg://user?id=1)", "![a](https://example.com/a)", "\u202e"]
MOST = 100
"""Far less than a service takes, so that a short text has several parts."""


def seeds():
    return [
        b"# Done\n\nAsk @someone, or see [the log](https://example.com/@a). **All** `is` ~~well~~",
        b"Run:\n\n```sh\n"
        + b"make test && git push origin main\n" * 4
        + b"```\n\n> - then\n>   go",
        b"|a|b|\n|-|-|\n|1|2|\n\n1. ![chart](https://example.com/c.png)\n2. <at id=all></at>",
    ]


def vary(data, random):
    return vary_bytes(data, random, WORDS)


def check(data, folder):
    text = data[:600].decode(errors="replace")
    for part in _parts(text):
        assert Formatted(telegram.to_html(part)).notified == []
        assert not re.search("<(a|img)[ >]", matrix.text_content(part)["formatted_body"])
        assert not re.search(r"(?i)<\s*(@|at\b)", harmless(part))
    with suppress(PactiveError):
        _check_request(checked_input("Bash", {"command": text}, Mask({}))[1])


def _parts(text):
    parts = split(text, lambda part: len(part) <= MOST)
    assert all(part.strip() and len(part) <= MOST for part in parts)
    posted = iter("".join(parts))
    assert all(each in posted for each in "".join(text.split())), "a character was lost"
    return parts


def _check_request(pairs):
    """The person must see each line as it is, with nothing of it taken for markup."""
    lines = [*quoted_input(pairs)]
    assert all(line[:2] in ("> ", "| ", "+ ") and line.isprintable() for line in lines)
    parts = _parts("\n".join(("```", *lines, "```")))
    for write in (telegram.to_html, lambda part: matrix.text_content(part)["formatted_body"]):
        shown = "".join(unescape(re.sub("<[^>]*>", "", write(part))) for part in parts)
        assert "".join(shown.split()) == "".join("".join(lines).split())
