"""Styles within a paragraph. markdown-it pairs the marks, by rules that suit chat text."""

import re
import unicodedata
import urllib.parse

from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token

from .styled import Span, Style, Styled
from .syntax import LINK

_STYLES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}
_AS_WRITTEN = re.compile(
    r"""
      :// (?: (?!\*\*) [\w!#-/:;=?@~] )* (?<=[^\W_]|[/=])  # A bare URL, less any marks at its end.
    | (?<=\b[A-Za-z]) :\\ (?: (?!\*\*) [^\s`] )*+          # A Windows path.
    | __ [a-z][a-z0-9]*+ (?:_[a-z0-9]++)*+ __              # __init__
    | \*{4,} | _{4,} | ~{3,}                               # Masked digits, or a blank to fill in.
    | (`++) (?! [^\n]*? (?<!`) \1 (?!`) )                  # Code that does not end on its line.
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\[*_`~]")
# Only a word that starts with an escape shows that backslashes are not those of a path.
_USES_ESCAPES = re.compile(rf"(?<!\S){_ESCAPE.pattern}")
_UNSAFE_IN_URL = re.compile(r'["|`\\]')
_LONGEST_PENDING = 1000


def read_inline(text: str, in_link: bool = False) -> Styled:
    tokens: list[Token] = []
    context = {"in_link": in_link, "uses_escapes": bool(_USES_ESCAPES.search(text))}
    state = _ChatState(text, _PARSER, context, tokens)
    _PARSER.inline.tokenize(state)
    for pair_marks in _PARSER.inline.ruler2.getRules(""):
        pair_marks(state)
    return _gather(tokens)


def _gather(tokens: list[Token]) -> Styled:
    texts: list[str] = []
    spans: list[Span] = []
    depth = dict.fromkeys(_STYLES.values(), 0)
    opened: dict[Style, int] = {}
    at = 0
    for token in tokens:
        if token.nesting:
            style = _STYLES[token.tag]
            depth[style] += token.nesting
            if depth[style] == token.nesting == 1:
                opened[style] = len(spans)
                spans.append(Span(style, at, at))
            elif not depth[style]:
                spans[opened[style]] = Span(style, spans[opened[style]].start, at)
            continue
        if token.type == "code_inline":
            spans.append(Span("code", at, at + len(token.content)))
        for span in token.meta.get("spans", ()):
            if not depth.get(span.style):
                spans.append(Span(span.style, at + span.start, at + span.end, span.target))
        texts.append(token.content)
        at += len(token.content)
    return Styled("".join(texts), tuple(span for span in spans if span.start < span.end))


class _ChatState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:  # noqa: N802, N803
        """CommonMark would find italics in 2*3*4, and no bold beside Chinese punctuation."""
        mark, end = self.src[start], start
        while self.src[end : end + 1] == mark:
            end += 1
        before = self.src[start - 1] if start else " "
        after = self.src[end : end + 1] or " "
        if mark != "_" and end - start > 1:
            opens = not (before.isalnum() or before in ")]") or _is_wide(before) or _is_wide(after)
            closes = not (after.isdigit() and (before.isalnum() or before in ")]"))
            closes = closes or _is_wide(before)
        else:
            opens = not (before.isalnum() or before in ")].^")
            closes = not after.isalnum()
        opens = opens and not (after.isspace() or after in ",)" or before in "/\\")
        is_glob = self.src.startswith(("*.", "*/", "**/*"), start)
        opens = opens and not is_glob
        closes = closes and not (
            before.isspace() or before in "(\\" or (is_glob and before in ",/")
        )
        return Scanned(opens, closes, end - start)


def _is_wide(char: str) -> bool:
    """Whether it is of a script that puts no spaces around a styled phrase."""
    return unicodedata.east_asian_width(char) in ("W", "F") or "\u0e00" <= char <= "\u0eff"


def _as_written(state: StateInline, silent: bool) -> bool:
    if len(state.pending) > _LONGEST_PENDING:
        state.pushPending()  # It is copied whole for each character that is added.
    if found := _AS_WRITTEN.match(state.src, state.pos):
        state.pending += found[0]
    elif found := _ESCAPE.match(state.src, state.pos):
        if not state.env["uses_escapes"]:
            return False
        state.pending += found[0][1]
    else:
        return False
    state.pos = found.end()
    return True


def _link(state: StateInline, silent: bool) -> bool:
    """An image is a link too. With any other scheme, the whole stays in sight as written."""
    found = None if state.env["in_link"] else LINK.match(state.src, state.pos)
    if not found or not found["url"].isprintable():
        return False
    url = _UNSAFE_IN_URL.sub(lambda char: urllib.parse.quote(char[0]), found["url"])
    label = read_inline(found["label"], in_link=True)
    link = (label if label.text.strip() else Styled(url)).within("link", url)
    token = state.push("link", "a", 0)
    token.content = link.text + (f" ({found['title']})" if found["title"] else "")
    token.meta = {"spans": link.spans}
    state.pos = found.end()
    return True


_PARSER = MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough"])
_PARSER.inline.ruler2.disable("fragments_join")
_PARSER.inline.ruler.before("text", "as_written", _as_written)
_PARSER.inline.ruler.after("text", "safe_link", _link)
