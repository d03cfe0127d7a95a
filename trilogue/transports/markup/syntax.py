"""The patterns that reading and splitting must agree on. Each fails without backtracking far."""

import re

FENCE = re.compile(
    r"""
    ^(?P<indent>[ ]{0,12}+) (?P<mark>`{3,10}+) (?=[^`\n]*+\n)
    (?: (?P<language>[A-Za-z0-9_+\#.-]{0,20}+) [ \t\r]*+ \n )?  # Anything else is code already.
    (?P<code>.*?)
    (?: (?:\r?\n)? ^[ ]*+ (?P=mark) `*+ [ \t]*+ (?=\r?$) | \Z )
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)

LINK = re.compile(
    r"""
    !? \[ (?P<label> (?: [^\[\]\n] | \[ [^\[\]\n]*+ \] )*+ ) \]
    \( <? (?P<url> (?ai: https?:// | mailto: ) (?: [^\s()<>] | \( [^\s()<>]*+ \) )++ ) >?
    (?: [ ] " (?P<title>[^"\n]*+) " )? \)
    """,
    re.VERBOSE,
)

HEADING = re.compile(r"#{1,6} ++(?=\S)")
BULLET = re.compile(r"(?P<indent>[ \t]*+)[-*] (?![-* ]*+\r?$)", re.MULTILINE)
QUOTE = re.compile(r">(?: |(?=\r?$))", re.MULTILINE)
