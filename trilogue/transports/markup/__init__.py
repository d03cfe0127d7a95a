"""Turns an agent's Markdown into what each platform can show."""

from .blocks import parse
from .render import html, marked, plain
from .split import split_markdown, split_plainly, split_rendered
from .styled import Span, Style, Styled

__all__ = [
    "Span",
    "Style",
    "Styled",
    "html",
    "marked",
    "parse",
    "plain",
    "split_markdown",
    "split_plainly",
    "split_rendered",
]
