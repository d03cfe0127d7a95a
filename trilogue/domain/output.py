"""Keeps a model's inner workings out of the chat."""

import re

from .labels import ECHOED_LABEL

_PASSES = 5
_THOUGHT = "think|thinking|thought|reasoning|reflection|scratchpad"
_CALL = (
    "tool_calls?|tool_use|tool_response|tool_result|function_calls?|(?:function|invoke)(?==| name=)"
)

# A block runs to its closing tag or, if the model was cut off, to the end. A tag in
# backticks is being talked about.
_BLOCK = re.compile(
    rf"(?<!`)<((?:\w{{1,20}}:)?(?:{_THOUGHT}|{_CALL}))(?:[ =][^<>]{{0,200}})?>.*?(?:</\1>|\Z)"
    r"|(?:\[TOOL_CALLS\]|<\|python_tag\|>|<[|\uff5c]tool[_\u2581]calls?[_\u2581]).*"
    r"|<\|channel\|>(?:analysis|commentary).*?(?:<\|channel\|>final<\|message\|>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
# Some chat templates open the thought themselves, so only its end shows.
_UNOPENED_THOUGHT = re.compile(rf"\A.*</(?:{_THOUGHT})>(?!`)", re.IGNORECASE | re.DOTALL)
_STRAY = re.compile(
    rf"</(?:{_CALL}|function|invoke)>|<\|channel\|>final|<[|\uff5c][\w\u2581]{{1,40}}[|\uff5c]>",
    re.IGNORECASE,
)
_BARE_CALL = re.compile(r'\A\s*(?:```\w*\s*)?(?:\[\s*)?\{\s*"name"\s*:\s*"im_.*', re.DOTALL)


def clean_reply(text: str) -> str:
    """The text without reasoning, tool-call markup or echoed labels. It may be left empty."""
    if "<" not in text and "[" not in text and "{" not in text:
        return text.strip()
    for _ in range(_PASSES):  # Taking markup out can join two halves into more.
        before = text
        for markup in (_BLOCK, _UNOPENED_THOUGHT, _STRAY, ECHOED_LABEL, _BARE_CALL):
            text = markup.sub("", text)
        if text == before:
            return text.strip()
    return ""
