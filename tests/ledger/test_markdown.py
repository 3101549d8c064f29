"""Whatever a report holds, a Markdown parser finds only text in it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fork.formats.markdown import escape, render
from fork.formats.report import Cell, Excerpt, Notice, Report, Table
from fork.formats.terminal import printable

pytestmark = pytest.mark.libraries

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
AWKWARD = [
    "a | b",
    "a \\| b\\",
    "`code` and ``` more",
    "<script>alert(1)</script>",
    "<!-- /forkgate:ledger -->",
    "::error::boom",
    "##[error]boom",
    "[red]x[/red] ![i](http://example.com/i.png)",
    "@octocat, see #123 and GH-7 :tada:",
    "two\nlines\r\n# heading",
    "*a* _b_ __init__.py ~~c~~ $d$ &amp;",
    "1. first",
    "- item",
    "---",
    "title #",
    "    indented",
]


def shown(markdown):
    """The text of each paragraph, heading and cell. Markup inside one fails the test."""
    texts = []
    for token in PARSER.parse(markdown):
        assert token.type not in ("html_block", "code_block", "hr", "list_item_open")
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            texts.append("".join(child.content for child in token.children).replace("\u200b", ""))
    return texts


def assert_stays_text(text):
    report = Report(text, [Table(("a", "b"), [(text, "end")])])
    expected = printable(text).strip()
    assert shown(escape(text)) == [expected]
    assert shown(render(report)) == [expected, "A", "B", expected, "end"]


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_stays_text(text):
    assert_stays_text(text)


@given(st.text("\\`*_[]()<>|&~$#@:!-+=.1aw /\n\t", min_size=1).filter(str.strip))
def test_any_punctuation_stays_text(text):
    assert_stays_text(text)


def test_nobody_is_notified_and_nothing_links_itself():
    html = PARSER.render(escape("@octocat acme/server#123 GH-7 :tada:"))
    assert not any(word in html for word in ("@octocat", "#123", "GH-7", ":tada:"))
    assert escape("https://example.com www.example.com") == (
        "https\\://example.com www\\.example.com"
    )


def test_ordinary_names_are_left_readable():
    assert escape("0001-share_embeddings.patch: kept (v1.2)") == (
        "0001-share_embeddings.patch: kept (v1.2)"
    )


@pytest.mark.parametrize("text", AWKWARD)
def test_no_block_lets_text_out(text):
    blocks = [
        text,
        Table((text,), [(Cell(text, "bad"),)]),
        Excerpt(text, [text, "```", text]),
        Notice("error", text, hint=f"run `fork drop {text}`", file=text, details=["````", text]),
    ]
    markdown = render(Report(text, blocks, next=text))
    tokens = PARSER.parse(markdown)
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline <= {"text", "code_inline", "strong_open", "strong_close"}
    assert [token.type for token in tokens].count("fence") == 2
    assert not any(token.type == "html_block" for token in tokens)
    assert not any(line.lstrip().startswith("::") for line in markdown.splitlines())
    assert "##[" not in markdown


def test_a_command_can_be_copied_whole():
    html = PARSER.render(render(Report("", next="run `fork restore a`b`.patch`, then `fork gate`")))
    assert "<code>fork restore a`b`.patch</code>, then <code>fork gate</code>" in html
