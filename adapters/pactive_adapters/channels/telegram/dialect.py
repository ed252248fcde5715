"""Writes Markdown as the few HTML tags that Telegram takes."""

import re
from html import escape, unescape

from markdown_it.token import Token
from telegram.constants import MessageLimit

from pactive_adapters.channels.markup import code_block, tokens_of

_STYLES = {"strong": "b", "heading": "b", "em": "i", "s": "s"}
# A `tg:` link can notify a person.
_WEB_ADDRESS = re.compile(r"https?://\S+")
_AT = re.compile(r"(?<![A-Za-z0-9_])@")
_WORD_JOINER = "\u2060"
# Telegram refuses a message whose links are too long in all, and does not say where that starts.
_MOST_MARKUP_BYTES = 6000
_MOST_BYTES = 2**15


def to_html(text: str) -> str:
    """Return HTML that is always well formed, and that notifies nobody."""
    writer = _Writer()
    for token in tokens_of(text):
        writer.add(token)
    return writer.html.strip()


def fits(text: str) -> bool:
    """Return whether Telegram takes the text whole. It ignores tags beyond a number."""
    if len(text) > _MOST_BYTES:
        return False
    html = to_html(text)
    tags = re.findall("<[^>]*>", html)
    shown = unescape(re.sub("<[^>]*>", "", html))
    return (
        len(shown.encode("utf-16-le")) // 2 <= MessageLimit.MAX_TEXT_LENGTH
        and len(tags) // 2 <= MessageLimit.MESSAGE_ENTITIES
        and len("".join(tags).encode()) <= _MOST_MARKUP_BYTES
        and len(html.encode()) <= _MOST_BYTES
    )


def _quiet(text: str) -> str:
    """Escape the text, and keep Telegram from finding an `@name` in it."""
    return escape(_AT.sub(f"@{_WORD_JOINER}", text), quote=False)


def _prose(text: str) -> str:
    """Do as `_quiet` does, and give an address that it changes a link to the true one."""
    words = re.split(f"({_WEB_ADDRESS.pattern})", text)
    return "".join(
        f'<a href="{escape(word)}">{_quiet(word)}</a>'
        if _WEB_ADDRESS.match(word) and _AT.search(word)
        else _quiet(word)
        for word in words
    )


class _Writer:
    """Lays out blocks with line breaks, since Telegram has no tags for paragraphs or lists."""

    def __init__(self) -> None:
        self.html = ""
        self._gap = ""
        """The line breaks that are owed before whatever comes next."""
        self._lists = self._quotes = 0
        self._links: list[str] = []
        """What ends each open link."""

    def add(self, token: Token) -> None:
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if kind in _STYLES:
            self._tag(_STYLES[kind], token)
        elif kind == "link":
            self._link(token)
        elif token.nesting:
            self._container(kind, token)
        else:
            self._write(self._leaf(token))
        if kind in ("fence", "hr") or (token.block and token.nesting < 0):
            self._gap = "\n" if self._lists else "\n\n"

    def _leaf(self, token: Token) -> str:
        if token.type == "fence":
            return code_block(token)
        if token.type in ("softbreak", "hardbreak"):
            return "\n"
        if token.type == "hr":
            return "———"
        if self._links:  # A link can hold neither code nor a link.
            return _quiet(token.content)
        if token.type == "code_inline":
            return f"<code>{escape(token.content, quote=False)}</code>"
        return _prose(token.content)

    def _container(self, kind: str, token: Token) -> None:
        if kind.endswith("_list"):
            self._lists += token.nesting
        elif token.type == "list_item_open":
            marker = token.info + token.markup if token.info else "•"
            self._write(f"{'  ' * (self._lists - 1)}{marker} ")
        elif kind == "blockquote":
            outside = min(self._quotes, self._quotes + token.nesting)
            self._quotes += token.nesting
            if not outside:  # Quotes cannot be nested.
                self._tag("blockquote", token)

    def _link(self, token: Token) -> None:
        address = str(token.attrs.get("href"))
        if token.nesting < 0:
            self._write(self._links.pop())
        elif _WEB_ADDRESS.match(address) and not self._links:
            self._write(f'<a href="{escape(address)}">')
            self._links.append("</a>")
        else:
            self._links.append("" if token.markup == "autolink" else _quiet(f" ({address})"))

    def _tag(self, name: str, token: Token) -> None:
        if token.nesting > 0:
            self._write(f"<{name}>")
        else:
            self.html += f"</{name}>"

    def _write(self, html: str) -> None:
        self.html += self._gap + html
        self._gap = ""
