"""Takes the figures of docs/speed.md anew.

Each stands between a comment that holds its arguments and `<!-- end -->`, as the benchmark prints
it when its output is not a terminal.
"""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .runner import ROOT, Failed

PAGE = ROOT / "docs/speed.md"
BLOCK = re.compile(r"<!-- bench (.+?) -->\n.*?<!-- end -->", re.DOTALL)


def refresh(page: Path, only: Sequence[str], folder: Path) -> None:
    """The page is saved after each benchmark, and one that fails keeps its old figures."""
    commands = [each.split() for each in BLOCK.findall(page.read_text())]
    if unknown := set(only) - {command[0] for command in commands}:
        raise Failed(f"{page.name} has no figures of {min(unknown)!r}.")
    failed = []
    for command in (each for each in commands if not only or each[0] in only):
        whole = [sys.executable, "-m", "bench", *command, "--folder", folder]
        process = subprocess.run(whole, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        print(process.stdout, end="", flush=True)
        if process.returncode:
            failed.append(command[0])
        else:
            load = f"The machine's load average at the end was {os.getloadavg()[0]:.1f}."
            figures = f"{process.stdout.strip()}\n\n{load}"
            page.write_text(_with_figures(page.read_text(), command, figures))
    if failed:
        raise Failed(f"These failed, and keep their old figures: {', '.join(failed)}.")


def _with_figures(text: str, command: list[str], output: str) -> str:
    block = f"<!-- bench {' '.join(command)} -->\n\n{output}\n\n<!-- end -->"
    return BLOCK.sub(lambda old: block if old[1].split() == command else old[0], text)
