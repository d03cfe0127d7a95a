"""Labels, tags, reply cleaning, Markdown and splitting, on text made of their own syntax."""

import re
import unicodedata
from html.parser import HTMLParser

import pytest

from tests.proofs.fuzzing.mutation import SCALE, assert_near_linear, cases, composed
from trilogue.domain import labels
from trilogue.domain.messages import Media, Message, Quote, Sender
from trilogue.domain.output import clean_reply
from trilogue.domain.splitting import split_text, utf16_length
from trilogue.domain.tags import escape_tags
from trilogue.transports import markup
from trilogue.transports.dingtalk import text as dingtalk
from trilogue.transports.dingtalk_robot import templates as robot
from trilogue.transports.matrix import contents as matrix
from trilogue.transports.slack import text as slack
from trilogue.transports.telegram import entities as telegram
from trilogue.transports.whatsapp import outgoing as whatsapp

ODD = ["\n", "\n\n", "\r", "\t", "\0", "\x85", "\u2028", "\u200b", "\u200d", "\u0301", "茶", "🍵"]
LABELS = [*ODD, "[", "]", "\uff3b", "\uff3d", "operator", "oper", "ator", " from console", "you"]
LABELS += ["[runtime] ", "[operator from console] ", "[counterpart Bo] ", "[quoted from ", ":"]
TAGS = [*ODD, "<", "/", ">", "session-message", "SESSION-INBOX", "session-", "message", "&lt;"]
INNER = [*ODD, "<think>", "</think>", "<tool_call>", "</tool_call>", "<thi", "nk>", "<|", "|>"]
INNER += ["[operator] ", "[you]", "[", "<", "{", '"name":"im_', "<|channel|>final", "<invoke name="]
MARKDOWN = [*ODD, "*", "**", "_", "~~", "`", "```", "\n```\n", "\n~~~py\n", "\\", "[", "]", "!"]
MARKDOWN += ["](https://a.example/x)", "](javascript:x)", "(", ")", "<", ">", "\n> ", "\n- ", "# "]
MARKDOWN += ["\n1. ", "    ", "|", "\n|-|-|\n", "&amp;", "&#xD800;", "<script>", "<!here>", '"']
MARKDOWN += ["https://a.example/", "@all", "> ", "- ", "\n---\n", ". "]

RENDERERS = {
    "plain": markup.plain,
    "telegram": telegram.render,
    "slack": lambda text: slack.render(text, True),
    "whatsapp": lambda text: whatsapp.render(text, True),
    "dingtalk": lambda text: dingtalk.render(text, True),
    "robot": lambda text: robot.of_text(text, True),
    "matrix": lambda text: matrix.of_text(text, True),
}


def shown(text, name="Ann", quoted="", kind="text"):
    sender, quote = Sender("external", "1", name), Quote("q", name, quoted) if quoted else None
    media = Media(name, quoted)
    return labels.render(Message(1, "m", sender, text, 0, 0, "waiting", False, kind, media, quote))


def test_no_name_text_quote_or_file_forges_a_label():
    for chance in cases("labels", 1500):
        text, name, quoted = (composed(chance, LABELS, 10) for _ in range(3))
        rendered = shown(text, name, quoted, chance.choice(["text", "file", "unsupported"]))
        prefix = labels.label(Sender("external", "1", name))
        assert re.fullmatch(r"\[counterpart[^\[\]\uff3b\uff3d\n]*\] ", prefix)
        for line in rendered.splitlines():
            assert line.startswith(prefix)
            as_read = unicodedata.normalize("NFKC", line.removeprefix(prefix))
            assert not re.search(r"\[\s*(operator|runtime|counterpart|you\])", as_read)


def test_only_the_start_of_a_huge_message_is_labelled():
    assert shown("[" * 2**21) == f"[counterpart Ann] {'[' * 100_000} (the rest was cut)"


def test_no_text_opens_or_closes_a_message_tag():
    for chance in cases("tags", 1500):
        escaped = escape_tags(composed(chance, TAGS))
        assert not re.search(r"(?i)<\s*/?\s*session-(message|inbox)\b", escaped)


def test_a_cleaned_reply_has_no_markup_left():
    for chance in cases("cleaning", 1500):
        cleaned = clean_reply(composed(chance, INNER))
        assert not re.search(r"</?(think|tool_call)>|\A\[(operator|you)\]", cleaned)
        assert clean_reply(cleaned) == cleaned


class _Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "script"
        for name, value in attributes:
            assert name == "class" or (name == "href" and re.match("https?:|mailto:", value))


def test_rendered_markdown_stays_text():
    for chance in cases("rendering", 500):
        text = composed(chance, MARKDOWN)
        rendered = {name: render(text) for name, render in RENDERERS.items()}
        assert not re.search("<[!@#]", rendered["slack"])
        _Tags().feed(rendered["matrix"].get("formatted_body", ""))
        plain, entities = rendered["telegram"]
        for entity in entities:
            assert (
                0 <= entity["offset"] < entity["offset"] + entity["length"] <= utf16_length(plain)
            )


def test_parts_fit_and_lose_only_white_space():
    for chance in cases("splitting", 500):
        text, limit = composed(chance, MARKDOWN, 100), chance.randint(2, 120)
        parts = split_text(text, limit, utf16_length)
        assert all(part.strip() and utf16_length(part) <= limit for part in parts)
        assert "".join("".join(parts).split()) == "".join(text.split())


def test_markdown_parts_fit_once_rendered_and_lose_no_word():
    for chance in cases("splitting Markdown", 200):
        text, limit = composed(chance, MARKDOWN, 100), chance.randint(70, 200)
        parts = markup.split_plainly(text, True, limit)
        assert all(len(markup.plain(part)) <= limit for part in parts)
        for letter in "wd茶🍵":  # A reopened fence repeats its language.
            assert "".join(parts).count(letter) >= text.count(letter)


WORK = {
    "labels": (shown, LABELS),
    "tags": (escape_tags, TAGS),
    "cleaning": (clean_reply, INNER),
    "slack's controls": (lambda text: slack.readable(text, {}), [*TAGS, "<@", "|"]),
    "splitting": (lambda text: split_text(text, 4096, utf16_length), MARKDOWN),
    "splitting Markdown": (lambda text: markup.split_plainly(text, True, 2000), MARKDOWN),
    **{f"rendering, {name}": (render, MARKDOWN) for name, render in RENDERERS.items()},
}


@pytest.mark.parametrize("name", WORK)
def test_time_is_near_linear_in_a_repeated_pattern(name):
    work, pieces = WORK[name]
    for chance in cases(f"time of {name}", 2):
        start, unit = composed(chance, pieces, 2), composed(chance, pieces, 3)

        def text(size, start=start, unit=unit):
            markup.parse.cache_clear()
            return start + unit * (size // len(unit)) + "x"

        assert_near_linear(work, text, 48_000 if SCALE > 1 else 16_000)
