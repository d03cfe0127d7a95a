"""Markdown becomes readable on every platform, and chat text is left alone."""

import html as html_text
import itertools
import re
import subprocess
import sys
import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain.splitting import utf16_length
from trilogue.transports.markup import Span, Styled, html, marked, parse, plain, split_markdown

SLACK = {
    "bold": ("*", "*"),
    "italic": ("_", "_"),
    "code": ("`", "`"),
    "pre": ("```\n", "\n```"),
    "link": ("<{target}|", ">"),
    "quote": ("> ", ""),
}


def styles(text):
    styled = parse(text)
    return [(span.style, styled.text[span.start : span.end]) for span in styled.spans]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Hello.\nTwo lines.\n\n\n  And an indented one.  \r\n\tAnd a tab.\x00",
        "snake_case_name and other_name_ and _private",
        "__init__.py and __main__",
        "2*3*4 and 5 * 6 * 7 and (1+2)*3*(4+5) and 2**3**4 and (a)**2 + (b)**2",
        "长*宽*高",
        "f(*args, **kwargs) and g(*args, **kwargs)",
        "Delete *.py,*.txt and src/*/*.c and **/*.js",
        "1. one\n1. one again\n7) seven",
        "<b>bold?</b> &amp; &lt; <https://example.org>",
        r"C:\_old\*.txt and \\server\share\_a_\b and src\_build ¯\_(ツ)_/¯",
        "    indented\n        # and a comment",
        "https://example.org/_a_/*b*/~~c~~?x=__y__&z=1",
        "Call 138****1234 or 139****5678, ______ here",
        "#1 seller, #hashtag\n>5 kg\n>>> 1 + 1\n-5 degrees\n---\n* * *\n+ one",
        "a | b\nc | d",
        "it`s here\nand it`s there",
        "~5 to ~10, 好的~~~",
        "[1] and [a][b] and list[0](x) and [a](/relative)",
        "*one\n\ntwo*",
        "```\n```",
        "[click](javascript:alert(1)) ![x](data:text/html,x) [y](file:///etc/hosts)",
        "[z](http\u017f://example.org) [w](https://example.org/\u202egpj.exe)",
    ],
)
def test_chat_text_survives_as_written(text):
    assert parse(text) == Styled(text)
    assert plain(text) == text
    assert html(text) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "**a** *b* _c_ __d e__",
            [("bold", "a"), ("italic", "b"), ("italic", "c"), ("bold", "d e")],
        ),
        ("~~$10~~ `a*b*` ``x`y``", [("strike", "$10"), ("code", "a*b*"), ("code", "x`y")]),
        ("***both***", [("italic", "both"), ("bold", "both")]),
        ("**a *b* c**", [("bold", "a b c"), ("italic", "b")]),
        ("**Note:**text, (**x**), **5**kg", [("bold", "Note:"), ("bold", "x"), ("bold", "5")]),
        ("**注意\uff1a**请看**“重点”**。", [("bold", "注意\uff1a"), ("bold", "“重点”")]),
        ("用**Python**写\uff0c共**100**元", [("bold", "Python"), ("bold", "100")]),
        ("Python**很好**用\uff0c**价格**100", [("bold", "很好"), ("bold", "价格")]),
        ("**one\ntwo**", [("bold", "one\ntwo")]),
        ("See **https://example.org/a_b**.", [("bold", "https://example.org/a_b")]),
        ("## A **big** title", [("bold", "A big title")]),
        ("> a\n>\n> **b**\nc", [("quote", "a\n\nb"), ("bold", "b")]),
        ("1. Run:\n   ```sh\n   ls *a*\n     pwd\n   ```\n2. Done", [("pre", "ls *a*\n  pwd")]),
        ("````\n```\nx\n```\n````", [("pre", "```\nx\n```")]),
        ("```\nnever closed", [("pre", "never closed")]),
        ("```two words\nx\n```", [("pre", "two words\nx")]),
    ],
)
def test_styles_are_found(text, expected):
    assert styles(text) == expected


def test_offsets_count_code_points():
    assert parse("😀 [a](https://example.org/b_(c))\n```py\nx\n```") == Styled(
        "😀 a\nx", (Span("link", 2, 3, "https://example.org/b_(c)"), Span("pre", 4, 5, "py"))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Title\n- a\n  * b *c*\n\n> d", "Title\n• a\n  • b c\n\n> d"),
        ("[shop](https://example.org?a=1&amp;b)", "shop (https://example.org?a=1&amp;b)"),
        ("[https://example.org](https://example.org)", "https://example.org"),
        ("[a@example.org](mailto:a@example.org)", "a@example.org"),
        ("![cat](https://example.org/c.png)", "cat (https://example.org/c.png)"),
        ("![](https://example.org/c.png)", "https://example.org/c.png"),
        ("~~$10~~ **$8**", "~~$10~~ $8"),
        (r"\*not italic\*", "*not italic*"),
        (
            "| Item | Price |\n|:--|--:|\n| **绿茶叶** | 3 |\n| a\\|b | [x](https://e.org) |\nEnd",
            "Item   | Price\n------ | -----------------\n绿茶叶 | 3\na|b    | x (https://e.org)\nEnd",
        ),
    ],
)
def test_plain_text_is_readable(text, expected):
    assert plain(text) == expected


def test_marks_go_around_escaped_text():
    styled = parse("**a<b\nc** [d&e](https://example.org/?f|g&h) ~~i~~\n> j\n> k\n```\n<l>\n```")
    assert marked(styled, SLACK, html_text.escape) == (
        "*a&lt;b*\n*c* <https://example.org/?f%7Cg&amp;h|d&amp;e> i\n> j\n> k\n```\n&lt;l&gt;\n```"
    )


def test_html_has_no_tag_or_attribute_from_the_text():
    assert html('**<i>**\n  [a](https://e.org/"onclick="b)\n```c++\n<p>\n\n```\n> c') == (
        "<strong>&lt;i&gt;</strong><br>&nbsp;&nbsp;"
        '<a href="https://e.org/%22onclick=%22b">a</a>'
        '<pre><code class="language-c++">&lt;p&gt;\n</code></pre><blockquote>c</blockquote>'
    )


def test_a_cut_code_block_is_closed_and_opened_again():
    lines = [f"  print({n})" for n in range(40)]
    parts = split_markdown("Run:\n```py\n" + "\n".join(lines) + "\n```\n**Done**", 100, len)
    blocks = [text for part in parts for style, text in styles(part) if style == "pre"]
    assert "\n".join(blocks).split("\n") == lines
    assert all(part.count("```") == 2 * part.count("```py\n") for part in parts)
    assert styles(parts[-1])[-1] == ("bold", "Done")


@pytest.mark.parametrize("limit", range(40, 60))
def test_a_cut_spares_phrases_and_makes_no_new_marks(limit):
    text = "so **two words** and [a b](https://e.org) give 5 - 3 > 1 " * 5
    parts = split_markdown(text, limit, len)
    assert " ".join(map(plain, parts)).split() == plain(text).split()


def test_text_that_fits_once_rendered_is_not_cut():
    assert split_markdown("**abc** **def**", 7, lambda part: len(plain(part))) == [
        "**abc** **def**"
    ]


# Digits and wide letters are content. Nothing else here can be taken for either.
PIECES = [
    *["*", "**", "_", "__", "~~", "`", "\\", "[", "]", "](https://e.org)", "](data:x)", "!", "<"],
    *["\n", "\n\n", "\r\n", " ", "  ", "\n```\n", "\n```py\n", "\n# ", "\n- ", "\n> ", "|", "&"],
    *["\n|-|-|\n", "\n|é|é|", "é", "éé éé", "好", "😀", ". "],
]
markdown = st.lists(st.sampled_from(PIECES), max_size=50).map("".join)
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def content(text):
    return re.findall("[é好😀<&.]", text.replace("e.org", ""))


@seeded
@given(markdown)
def test_rendering_loses_no_content(text):
    assert content(parse(text).text) == content(plain(text)) == content(text)
    assert plain(text).count("e.org") == text.count("e.org")
    assert plain(text).count("data:x") == text.count("data:x")
    if page := html(text):
        assert content(html_text.unescape(re.sub("<[^>]*>", "", page))) == content(text)
        tags = Counter(re.findall(r"<(/?\w+)", page))
        assert all(tags[tag] == tags[f"/{tag}"] for tag in tags if tag[0] != "/" and tag != "br")


@seeded
@given(markdown)
def test_spans_nest(text):
    styled = parse(text)
    assert all(0 <= span.start < span.end <= len(styled.text) for span in styled.spans)
    for first, second in itertools.combinations(styled.spans, 2):
        is_inside = first.start <= second.start and second.end <= first.end
        assert first.end <= second.start or (is_inside and first.style != second.style)


@seeded
@given(
    markdown,
    st.integers(5, 80),
    st.sampled_from([len, utf16_length, lambda part: len(html_text.escape(plain(part)))]),
)
def test_splitting_loses_no_content_and_every_part_fits(text, limit, measure):
    parts = split_markdown(text, limit, measure)
    assert all(part.strip() and measure(part) <= limit for part in parts)
    unfenced = re.compile(r"[\s`py]")
    assert unfenced.sub("", "".join(parts)) == unfenced.sub("", text)


HOSTILE = [
    *["[", "[a](", "[a](https://b(", "![[]", "*", "*a ", "**a *b ", "a* ", "_a ", "`", "` ``"],
    *["> ", "> a\n", "```\n", "```a\n", " ", "\n", "|", "|a|\n|-|\n", "- ", "://", "\\*", "# "],
]


@pytest.mark.parametrize(
    "build",
    [
        *(pytest.param(lambda n, s=s: f"*a* {s * (n // len(s))}.", id=repr(s)) for s in HOSTILE),
        pytest.param(lambda n: "*a " * (n // 6) + "b* " * (n // 6), id="nested"),
        pytest.param(lambda n: "[" * (n // 2) + "]" * (n // 2) + "*", id="brackets"),
        pytest.param(lambda n: "a" * (n // 2) + "|b\n-|-\n" + "c|\n" * (n // 6), id="wide"),
    ],
)
def test_hostile_text_takes_linear_time(build):
    def cost(size):
        text, started = build(size), time.process_time()
        plain(text)
        split_markdown(text, 1000, len)
        return time.process_time() - started

    cost(10)
    # Quadratic work would take 100 times as long at every try, and a garbage collection at one.
    assert any(cost(20_000) < 40 * cost(2_000) + 0.1 for _ in range(3))


def test_plain_replies_do_not_load_the_parser():
    script = (
        "import sys; from trilogue.transports.markup import plain;"
        "plain('Hi, snake_case!\\n- one'); assert 'markdown_it' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_dense_text_is_not_measured_many_times_over():
    text, measured = "**a** " * 5000, []

    def measure(part):
        measured.append(len(part))
        return 40 * part.count("a")

    parts = split_markdown(text, 4000, measure)
    assert len(parts) <= 52
    assert sum(measured) < 2 * len(text)
