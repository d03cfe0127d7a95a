"""Results as one HTML file. It is built as a tree, so that no text can become markup."""

from collections.abc import Sequence
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from .results import Check, Result, Run, summary
from .scene import Line

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_ORDER = ("error", "failed", "passed")


def page(results: Sequence[Result], tested: str) -> str:
    head = _tag(
        "head",
        "",
        Element("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", "", f"Scenarios: {summary(results)}"),
        _tag("style", "", (resources.files(__package__) / "page.css").read_text("utf-8")),
    )
    body = _tag(
        "body",
        "",
        _tag("h1", "", f"Scenarios: {summary(results)}"),
        _tag("p", "dim", f"Tested: {tested}."),
        *map(_result, sorted(results, key=lambda result: _ORDER.index(result.outcome))),
    )
    root = _tag("html", "", head, body)
    root.set("lang", "en")
    return f"<!doctype html>\n{tostring(root, 'unicode', method='html')}\n"


def _result(result: Result) -> Element:
    title = [
        _badge(result.outcome),
        _tag("strong", "", result.scenario.name),
        *(_tag("span", "remark", remark) for remark in result.remarks),
        _tag("span", "dim path", str(result.scenario.path)),
    ]
    runs = [_run(run) for run in result.runs]
    if len(runs) > 1:
        runs = [
            _fold(
                "",
                run.outcome != "passed",
                [_badge(run.outcome), _tag("span", "", f"Run {n}")],
                shown,
            )
            for n, (run, shown) in enumerate(zip(result.runs, runs, strict=True), 1)
        ]
    return _fold("scenario", result.outcome != "passed", title, *runs)


def _run(run: Run) -> Element:
    problems = (_tag("li", "", _badge("error"), _tag("div", "", each)) for each in run.problems)
    return _tag(
        "div",
        "run",
        _tag("ol", "chat", *map(_line, run.lines)),
        _tag("ul", "checks", *problems, *map(_check, run.checks)),
    )


def _line(line: Line) -> Element:
    text = _tag("div", "", line.text)
    text.set("dir", "auto")
    return _tag("li", line.role, _tag("small", "", line.speaker), text)


def _check(check: Check) -> Element:
    parts = [_tag("span", "", f"{check.place.capitalize()}: expected {check.claim} ")]
    if check.model_judged:
        parts.append(_tag("span", "remark", "model-judged"))
    return _tag(
        "li", "", _badge(check.outcome), _tag("div", "", *parts, _tag("div", "dim", check.detail))
    )


def _badge(outcome: str) -> Element:
    return _tag("span", f"badge {outcome}", outcome)


def _fold(style: str, is_open: bool, title: Sequence[Element], *content: Element) -> Element:
    fold = _tag("details", style, _tag("summary", "", *title), *content)
    if is_open:
        fold.set("open", "")
    return fold


def _tag(name: str, style: str, *content: Element | str) -> Element:
    """Any text comes before the children."""
    element = Element(name, {"class": style} if style else {})
    element.text = "".join(each for each in content if isinstance(each, str))
    element.extend(each for each in content if not isinstance(each, str))
    return element
