"""The read-only tool over one snapshot of a workspace. It never touches the disk."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

import attrs
from msgspec import Meta

from trilogue.domain.errors import suggest

from ..tools import Tool, ToolError
from ..tools.function import function_tool

TOOL_NAME = "workspace_lookup"
PAGE_CHARACTERS = 4000
_PASSAGE_CHARACTERS = 700
_PASSAGES_PER_PAGE = 4
_NAMES_PER_PAGE = 50
_MAX_TERMS = 32

# Thai, Japanese and Chinese are written without spaces, and Korean joins its particles on.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]+)")


def reading_tool(texts: Mapping[str, str], *, threads: bool) -> Tool:
    library = _Library(texts)

    def workspace_lookup(
        query: Annotated[str, Meta(description="Keywords to search for.", max_length=500)] = "",
        path: Annotated[str, Meta(description="A file to read, or to search in.")] = "",
        page: Annotated[int, Meta(ge=1)] = 1,
    ) -> str:
        """Search or read your reference files and skills. With no arguments, list them."""
        names = library.under(path)
        if query.strip():
            return _page(library.search(query, names), page, _PASSAGES_PER_PAGE, "\n\n")
        if path and len(names) == 1:
            return _page(list(_pieces(texts[names[0]], PAGE_CHARACTERS)), page, 1, "")
        return _page(names, page, _NAMES_PER_PAGE, "\n")

    @functools.wraps(workspace_lookup)
    async def inline(query: str, path: str, page: int) -> str:
        return workspace_lookup(query, path, page)

    return function_tool(workspace_lookup if threads else inline)


@attrs.frozen
class _Passage:
    name: str
    shown: str
    folded: str


class _Library:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def under(self, path: str) -> list[str]:
        """The file at `path`, or those in that folder. A skill's bare name also finds it."""
        if path in self._texts:
            return [path]
        wanted = _fold(path).replace("\\", "/").strip().lstrip("./").rstrip("/")
        folded = {name: _fold(name) for name in self._texts}
        for exact in (wanted, f"skills/{wanted}/skill.md", f"skills/{wanted}.md"):
            if found := [name for name in folded if folded[name] == exact]:
                return found
        if found := [n for n in folded if not wanted or folded[n].startswith(f"{wanted}/")]:
            return found
        hint = suggest(path, self._texts)[:500]
        raise ToolError(f"There is no file {path[:100]!r}. {hint}")

    def search(self, query: str, names: Sequence[str]) -> list[str]:
        """Passages that hold any of the query's terms, best first. A rare term counts for more."""
        allowed = set(names)
        passages = [passage for passage in self._passages if passage.name in allowed]
        scores: dict[int, float] = {}
        for term in _terms(query):
            hits = [index for index, passage in enumerate(passages) if term in passage.folded]
            for index in hits:
                scores[index] = scores.get(index, 0) + math.log(1 + len(passages) / len(hits))
        best = sorted(scores, key=lambda index: (-scores[index], index))
        return [passages[index].shown for index in best]

    @functools.cached_property
    def _passages(self) -> list[_Passage]:
        return [passage for name, text in self._texts.items() for passage in _cut(name, text)]


def _cut(name: str, text: str) -> Iterator[_Passage]:
    is_table = name.lower().endswith((".csv", ".tsv"))
    columns = text.lstrip().partition("\n")[0][:200] + "\n" if is_table else ""
    for number, page in enumerate(_pieces(text, PAGE_CHARACTERS), 1):
        for piece in _pieces(page, _PASSAGE_CHARACTERS):
            body = piece.strip().removeprefix(columns)
            shown = f"== {name}, page {number} ==\n{columns}{body}"
            if body:
                yield _Passage(name, shown, _fold(f"{name}\n{piece}"))


def _pieces(text: str, size: int) -> Iterator[str]:
    """All of the text, cut at the strongest break in the latter part of each piece."""
    start = 0
    while len(text) - start > size:
        marks = ("\n#", "\n\n", "\n", "\u3002", " ")
        breaks = (text.rfind(mark, start + size // 3, start + size) for mark in marks)
        end = next((found + 1 for found in breaks if found >= 0), start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def _terms(query: str) -> list[str]:
    """The whole query, its words, and for unspaced scripts each pair of characters."""
    folded = _fold(query)
    terms = [" ".join(folded.split())]
    for run, word in _WORD.findall(folded):
        if word:
            terms.append(word.removesuffix("s") if len(word) > 3 else word)
        else:
            terms += [run[i : i + 2] for i in range(max(1, len(run) - 1))]
    return list(dict.fromkeys(terms))[:_MAX_TERMS]


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _page(items: Sequence[str], page: int, size: int, separator: str) -> str:
    if not items:
        return "Nothing matches. Try other words, in the language of the files."
    last = math.ceil(len(items) / size)
    if page > last:
        raise ToolError(f"There is no page {page}. The last is {last}.")
    text = separator.join(items[(page - 1) * size : page * size])
    return text if last == 1 else f"{text}\n\n(Page {page} of {last})"
