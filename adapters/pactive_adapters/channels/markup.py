"""Parses Markdown into a flat list of tokens, from which a channel writes its service's HTML."""

from collections.abc import Iterator
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token

# HTML in the source stays text, and so do link definitions, which would otherwise vanish.
_PARSER = MarkdownIt("js-default").disable("reference")


def tokens_of(text: str) -> list[Token]:
    """Return block and inline tokens in one list, with images as links and tables as code.

    Where parsing would lose the text, the only token is that text as it was written.
    """
    blocks = _PARSER.parse(text)
    tokens = list(_flattened(blocks, text.replace("\r\n", "\n").replace("\r", "\n").split("\n")))
    # The parser drops whatever is nested more deeply than this.
    is_cut = any(block.level >= _PARSER.options["maxNesting"] - 1 for block in blocks)
    if is_cut or not any(token.content.strip() for token in tokens):
        return [Token("text", "", 0, content=text)]
    return tokens


def code_block(token: Token) -> str:
    """Return a block of code in the HTML that both Telegram and Matrix take."""
    language = next(iter(token.info.split()), "")
    named = f' class="language-{language}"' if language.isascii() and language.isalnum() else ""
    code = escape(token.content.rstrip("\n"), quote=False)
    return f"<pre><code{named}>{code}</code></pre>"


def _flattened(blocks: list[Token], lines: list[str]) -> Iterator[Token]:
    remaining = iter(blocks)
    for block in remaining:
        if block.type == "table_open" and block.map:
            # Telegram has no tables, and nor have the Matrix clients on phones.
            yield Token("fence", "code", 0, content="\n".join(lines[slice(*block.map)]))
            next(token for token in remaining if token.type == "table_close")
        elif block.type == "code_block":
            yield block.copy(type="fence")
        elif block.type == "inline":
            for token in block.children or ():
                yield from _as_link(token) if token.type == "image" else (token,)
        else:
            yield block


def _as_link(image: Token) -> Iterator[Token]:
    address = str(image.attrs["src"])
    yield Token("link_open", "a", 1, attrs={"href": address})
    yield Token("text", "", 0, content=image.content or address)
    yield Token("link_close", "a", -1)
