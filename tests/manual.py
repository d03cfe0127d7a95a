"""Finds an example in the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def example(page, language, containing=""):
    """The page's first block in this language that contains this text."""
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)
