"""Lines and tables that fit 80 columns, and in which nothing from a cluster or a policy is more than text."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import IO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from descheduler.wording import printable

WIDTH = 80
STRONG, FAINT, GOOD, BAD = "bold", "dim", "cyan", "yellow"

Words = str | tuple[str, str]
"""Text, or text with its style."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, as if the command had failed."""
        raise BrokenPipeError


def console(file: IO[str]) -> Console:
    on_terminal = file.isatty()
    styled = on_terminal and not os.environ.get("NO_COLOR")
    made = _Console(file=file, color_system="auto" if styled else None, markup=False, emoji=False, highlight=False)
    made.width = min(made.width, WIDTH) if on_terminal else WIDTH
    return made


class Page:
    def __init__(self, out: Console) -> None:
        self._out = out

    def gap(self) -> None:
        self._out.line()

    def line(self, *words: Words, indent: int = 0) -> None:
        """An indented line is one of a list, so where it wraps, the rest is indented beyond its details."""
        hanging = indent + 4 if indent else 0
        rows = self._text(words).wrap(self._out, max(self._out.width - hanging, 1), overflow="fold")
        for number, row in enumerate(rows):
            self._write(row, hanging if number else indent)

    def heading(self, title: str, *words: Words) -> None:
        self.gap()
        self.line((title, STRONG), *words)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Words]], align: str, indent: int = 0) -> None:
        """`align` has a `<` or a `>` for each column."""
        table = Table(box=None, pad_edge=False, header_style=FAINT)
        for title, side in zip(header, align, strict=True):
            table.add_column(self._text([title]), justify="left" if side == "<" else "right", overflow="fold")
        for row in rows:
            table.add_row(*(self._text([cell]) for cell in row))
        options = self._out.options.update_width(self._out.width - indent)
        for segments in self._out.render_lines(table, options, pad=False):
            self._write(Text.assemble(*((segment.text, segment.style or "") for segment in segments)), indent)

    def _write(self, row: Text, indent: int) -> None:
        row.rstrip()
        self._out.print(Text(" " * indent) + row, soft_wrap=True)

    def _text(self, words: Iterable[Words]) -> Text:
        text = Text()
        encoding = self._out.encoding
        for word in words:
            content, style = (word, "") if isinstance(word, str) else word
            text.append(printable(content).encode(encoding, "backslashreplace").decode(encoding), style)
        return text
