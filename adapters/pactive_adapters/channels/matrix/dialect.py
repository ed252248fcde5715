"""Writes the content of an event, from Markdown or for a file."""

import re
from collections.abc import Iterator
from html import escape

import msgspec
from markdown_it.token import Token

from pactive_adapters.channels.markup import code_block, tokens_of
from pactive_core.adapter import Upload

# An event may have 65,536 bytes, and the server adds its own fields.
_MOST_BYTES = 60_000
# Clients make a link of all that looks like an address, and have the server fetch it for a
# preview. No field turns that off in all of them, but they leave code alone.
_ADDRESS = re.compile(r"://|[^\W_]\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d")
_QUIET: dict[str, object] = {
    # With this field, a name or `@room` in the text notifies nobody.
    "m.mentions": {},
    "com.beeper.linkpreviews": [],
}


def text_content(text: str) -> dict[str, object]:
    """Return it as `m.text`, since by default a phone does not ring for an `m.notice`."""
    html = "".join(_html(tokens_of(text)))
    formatted = {"format": "org.matrix.custom.html", "formatted_body": html}
    return {"msgtype": "m.text", "body": text, **formatted, **_QUIET}


def file_content(file: Upload, address: str) -> dict[str, object]:
    kind = file.mime.partition("/")[0]
    return {
        "msgtype": f"m.{kind}" if kind in ("image", "audio", "video") else "m.file",
        "body": file.name,
        "filename": file.name,
        "url": address,
        "info": {"mimetype": file.mime, "size": len(file.content)},
        **_QUIET,
    }


def fits(text: str) -> bool:
    return len(text) <= _MOST_BYTES and len(msgspec.json.encode(text_content(text))) <= _MOST_BYTES


def _html(tokens: list[Token]) -> Iterator[str]:
    endings = []
    for token in tokens:
        if token.type == "link_open":
            address = _code(str(token.attrs["href"]))
            endings.append("" if token.markup == "autolink" else f" ({address})")
        elif token.type == "link_close":
            yield endings.pop()
        elif not token.hidden:
            yield _element(token)


def _element(token: Token) -> str:
    if token.type == "text":
        words = re.split(r"(\s+)", token.content)
        return "".join(_code(w) if _ADDRESS.search(w) else escape(w, quote=False) for w in words)
    if token.type == "code_inline":
        return _code(token.content)
    if token.type == "fence":
        return code_block(token)
    tag = "del" if token.tag == "s" else token.tag
    start = f' start="{token.attrs["start"]}"' if "start" in token.attrs else ""
    return f"</{tag}>" if token.nesting < 0 else f"<{tag}{start}>"


def _code(text: str) -> str:
    return f"<code>{escape(text, quote=False)}</code>"
