"""`--help` in kubectl's layout. cyclopts' own tables break long flags across lines, where grep cannot find them."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

_WIDTH = 80


def print_section(console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
    if not panel.entries:
        return
    lines = [f"{panel.title}:"]
    for entry in panel.entries:
        name, text = ", ".join(entry.display_labels), _description(entry, console)
        if panel.format == "command":
            lines.append(fill(text, _WIDTH, initial_indent=f"  {name:12}", subsequent_indent=" " * 14))
        else:
            value = "|".join(entry.choices or ()) or (entry.metavar if name.startswith("-") else None)
            lines.append(f"  {name} {value}" if value else f"  {name}")
            lines.append(fill(text, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6, break_on_hyphens=False))
    console.out(*lines, "", sep="\n", highlight=False)


def _description(entry: HelpEntry, console: Console) -> str:
    words = "".join(segment.text for segment in console.render(entry.description or "")).split()
    if entry.default not in (None, "False"):
        words.append(f"Default: {entry.default}.")
    return " ".join(words)
