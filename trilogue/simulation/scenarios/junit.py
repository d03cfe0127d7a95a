"""Results as JUnit XML: a test case for each scenario, with the same outcome as on screen."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from .results import Result

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(results: Sequence[Result], tested: str) -> str:
    outcomes = [result.outcome for result in results]
    totals = {
        "name": "trilogue simulate",
        "tests": str(len(results)),
        "failures": str(outcomes.count("failed")),
        "errors": str(outcomes.count("error")),
        "time": _seconds(results),
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="tested", value=tested)
    suite.extend(map(_case, results))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    text = _NOT_XML.sub(lambda found: rf"\u{ord(found[0]):04x}", text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _case(result: Result) -> ElementTree.Element:
    case = ElementTree.Element(
        "testcase",
        classname=str(result.scenario.path),
        name=result.scenario.name + " (model-judged)" * result.model_judged,
        time=_seconds([result]),
    )
    if result.outcome != "passed":
        tag = "failure" if result.outcome == "failed" else "error"
        fault = ElementTree.SubElement(case, tag, message=result.faults[0])
        fault.text = "\n".join([*result.remarks, *result.faults])
    parts = list(result.remarks)
    for number, run in enumerate(result.runs, 1):
        checks = (f"{check.outcome}: {check}" for check in run.checks)
        parts += [f"Run {number}: {run.outcome}", run.transcript, *run.problems, *checks]
    ElementTree.SubElement(case, "system-out").text = "\n".join(parts)
    return case


def _seconds(results: Sequence[Result]) -> str:
    return f"{sum(run.seconds for result in results for run in result.runs):.3f}"
