"""How the demo looks."""

import trio
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH = 88
_BEAT = 0.15
_COLOURS = {"Agent": "magenta", "Operator": "yellow"}


class Transcript:
    def __init__(self, console: Console) -> None:
        self._console = console
        console.width = min(console.width, _WIDTH)
        self._marks = ("✓", "✗") if console.encoding.startswith("utf") else ("ok", "NO")
        self.all_held = True

    def title(self, title: str, about: str) -> None:
        self._console.print(Text.assemble("\n", (title, "bold"), "\n", (about, "dim")))

    def scene(self, title: str) -> None:
        self._console.print()
        self._console.rule(Text(title, "bold"), align="left", style="dim")

    async def says(self, speaker: str, text: str) -> None:
        self._row(Text(speaker, f"bold {_COLOURS.get(speaker, 'cyan')}"), Text(text))
        await self._beat()

    async def aside(self, text: str) -> None:
        self._row(Text(), Text(text, "dim italic"))
        await self._beat()

    def check(self, held: bool, claim: str, source: str) -> None:
        """Show a claim as true or false, with the operation that told us."""
        self.all_held &= held
        mark = Text(self._marks[0], "bold green") if held else Text(self._marks[1], "bold red")
        self._row(
            mark, Text.assemble(claim if held else f"Not so: {claim}", (f" ({source})", "dim"))
        )

    def next_step(self, text: str, action: str) -> None:
        self._console.print(Text(f"\n{text}"))
        self._console.print(Text(f"  {action}", "bold"), soft_wrap=True)  # Whole, to be copied.

    def _row(self, margin: Text, text: Text) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_column(width=9, justify="right")
        row.add_row(margin, text)
        self._console.print(row)

    async def _beat(self) -> None:
        await trio.sleep(_BEAT if self._console.is_terminal else 0)
