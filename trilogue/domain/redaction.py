"""Finds secrets that Trilogue was never told of, by their key or their shape."""

import re

_MARK = "[secret]"

# Every pattern starts at a fixed word or a boundary and never backtracks far: the time is linear.
_KEY = r"""(?:token|secrets?|pass(?:word|wd|phrase)|credentials?|authorization|cookie|\bauth
    |(?:api|access|private|secret|signing)[_-]?key|[?&]key|(?-i:_(?:KEY|PASS|PWD))|密码|密钥)"""
_ASSIGNED = r"""(?:\\{0,7}",\s{0,8}\\{0,7}"value)?         # The key may be the "name" of a pair.
    \\{0,7}["']?\*{0,2}[ \t]{0,8}(?:=>|:=|[:=\uff1a])(?:\*\*)?\s{0,8}"""
_BY_KEY = re.compile(
    rf"(?:{_KEY}{_ASSIGNED}|--[a-z-]{{0,30}}{_KEY}[ ](?!-))"
    + r"""(?P<value>
        # A JSON string, whose quotes have backslashes before them if it lies within another.
        (?P<depth>\\{0,7})"(?:(?P=depth)\\(?P=depth)["\\]|(?!(?P=depth)")[\s\S])*+
        |'[^'\n]*+
        |\{(?:[^{}]|\{[^{}]*+\})*+
        |\[(?!secret\])[^\[\]]*+
        |(?:(?:bearer|basic|token)[ ])?[^\s"',;&}\]\[\\]++
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_BY_SHAPE = re.compile(
    r"""-----BEGIN[ A-Z]{0,30}PRIVATE[ ]KEY[ A-Z]{0,6}-----[\s\S]*?(?:-----END[ A-Z]{0,40}-----|\Z)
    |sess_[0-9a-f]{16}\.[0-9a-f]{64}                      # A session's own token.
    |trl_[\w-]{43}                                        # The admin's, or a named one.
    |(?:code|console)\.[0-9]{10}\.[0-9a-f]{32}            # A sign-in to the console.
    |(?<=[Cc]ookie:[ ])[^\r\n"'\\]+                       # Every cookie in a header.
    |(?<=hooks\.slack\.com/services/)[\w/]+               # A webhook that needs no other key.
    |(?<![0-9])[0-9]{6,12}:[\w-]{35}                      # Telegram.
    |(?<=://)[^\s/:@"]{0,256}:[^\s/@"]{1,256}(?=@)        # A password in a URL.
    |(?:(?<![\w-])|(?<=\\[nrt]))(?:
        (?:[sr]k|xox[a-z]|xapp|glpat)[-_][\w-]{16,}       # Model vendors, Stripe, Slack, GitLab.
        |(?:gh[oprsu]|github_pat|hf|npm|syt)_\w{20,}      # GitHub, Hugging Face, npm, Matrix.
        |(?:AKIA|ASIA)[A-Z0-9]{16}                        # AWS.
        |AIza[\w-]{35}                                    # Google.
        |EAA[A-Za-z0-9]{60,}                              # Meta.
        |eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*                # A JWT.
        |[Bb]earer[ ][\w.~+/=-]{16,}
    )""",
    re.ASCII | re.VERBOSE,
)


def redact(text: str) -> str:
    """The text with what looks like a credential replaced. It errs towards replacing."""
    return _BY_KEY.sub(_without_value, _BY_SHAPE.sub(_MARK, text))


def _without_value(match: re.Match[str]) -> str:
    opening = re.match(r"""\\*["'{\[]|""", match["value"])
    return f"{match.string[match.start() : match.start('value')]}{opening and opening[0]}{_MARK}"
