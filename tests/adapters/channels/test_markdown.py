"""A model's Markdown, as Telegram and Matrix are given it."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pactive_adapters.channels.matrix import dialect as matrix
from pactive_adapters.channels.telegram import dialect as telegram
from support.channels.telegram_api import Formatted

MARKS = [*"*_`~[]()<>|#-!\\&@ \n", "**", "~~", "```", "\n\n", "\n> ", "\n- ", "\n1. ", "    "]
PIECES = [
    *("@someone", "&#64;", "word", "\U0001f680", "example.com/a", "https://example.com/@a"),
    *("](tg://user?id=1)", '](https://example.com/"a)', "<https://example.com>", "[`@name`]"),
    *("<b>", "</a>", "<img src=x>", "\n|a|b|\n|-|-|\n", "![a](b)"),
]
texts = st.lists(st.sampled_from(MARKS) | st.sampled_from(PIECES), min_size=5).map("".join)


def matrix_html(text):
    return matrix.text_content(text)["formatted_body"]


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (
            "# Done\n**a** *b* ~~c~~ `d<`",
            "<b>Done</b>\n\n<b>a</b> <i>b</i> <s>c</s> <code>d&lt;</code>",
        ),
        ("3. a\n   - b\n4. c\n\nend", "3. a\n  • b\n4. c\n\nend"),
        ("> a\n> > b", "<blockquote>a\n\nb</blockquote>"),
        ("```py\n@cache\n```", '<pre><code class="language-py">@cache</code></pre>'),
        ("[a](https://x.org/?a&b) [c](d.py)", '<a href="https://x.org/?a&amp;b">a</a> c (d.py)'),
        ("a@x.org @name", "a@x.org @\u2060name"),
        ("https://x.org/@a", '<a href="https://x.org/@a">https://x.org/@\u2060a</a>'),
    ],
)
def test_telegram_gets_its_own_tags(text, html):
    assert telegram.to_html(text) == html


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("# Done\n~~a~~\nb", "<h1>Done</h1><p><del>a</del><br>b</p>"),
        ("3. a\n4. b", '<ol start="3"><li>a</li><li>b</li></ol>'),
        (
            "[a](https://x.org) x.org/b",
            "<p>a (<code>https://x.org</code>) <code>x.org/b</code></p>",
        ),
        ("![a](mxc://x.org/b)", "<p>a (<code>mxc://x.org/b</code>)</p>"),
    ],
)
def test_matrix_gets_html_with_addresses_as_code(text, html):
    assert matrix_html(text) == html


@pytest.mark.parametrize("write", [telegram.to_html, matrix_html])
@pytest.mark.parametrize(
    "text",
    [
        "[kept]: /a",
        "<kept>",
        "<!-- kept -->",
        "|a|\n|-|\n|b|kept|",
        "> |a|\n> |-|\n> |kept|",
        "start\n\n" + "> " * 120 + "kept",
        "```kept\n```",
        "*" * 900 + "kept" + "*" * 900,
    ],
    ids=range(8),
)
def test_no_words_are_lost(write, text):
    assert "kept" in write(text)


@given(texts)
@example("@**someone** [`@someone`](https://example.com) [a](tg://user?id=1)")
def test_no_text_breaks_a_post_or_notifies_on_telegram(text):
    post = Formatted(telegram.to_html(text))

    assert post.notified == []
    assert bool(post.text.strip()) == bool(text.strip())


@given(texts)
def test_no_text_gives_matrix_a_link_an_image_or_a_tag_of_its_own(text):
    html = matrix_html(text)
    ours = r'/?(p|h\d|ul|ol|li|em|strong|del|br|hr|pre|code|blockquote)( (class|start)="[\w-]+")?'

    assert "<" not in re.sub(f"<{ours}>", "", html)
    assert "example.com" not in re.sub("(?s)<code.*?</code>", "", html)


def test_telegram_counts_what_is_shown_in_utf_16_and_the_tags():
    assert telegram.fits("**a" + "<" * 4094 + "a**")
    assert telegram.fits("\U0001f680" * 2048)
    assert not telegram.fits("\U0001f680" * 2049)
    assert telegram.fits("`@a` " * 100)
    assert not telegram.fits("`@a` " * 101)
