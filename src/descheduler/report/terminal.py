"""A Page for a terminal or a pipe, within 80 columns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from descheduler.report.basis import Basis
from descheduler.report.page import CODE, FAINT, Block, Page, Words, styled
from descheduler.wording import printable

WIDTH = 80


def as_text(write: Callable[[Page], object], stream: IO[str], basis: Basis | None = None) -> bytes:
    write(page := Page(basis))
    in_colour = stream.isatty() and not os.environ.get("NO_COLOR")
    out = Console(file=stream, color_system="auto" if in_colour else None)
    out.width = min(out.width, WIDTH) if stream.isatty() else WIDTH
    with out.capture() as captured:
        for indent, row in (row for block in page.in_print() for row in _rows(block, out)):
            row.rstrip()
            out.print(Text(" " * indent) + row, soft_wrap=True)
    return captured.get().encode(out.encoding)


def _rows(block: Block, out: Console) -> Iterator[tuple[int, Text]]:
    indent = block.indent
    if block.kind in ("gap", "heading"):
        yield 0, Text()
    if block.kind == "table":
        table = Table(box=None, pad_edge=False, header_style=FAINT)
        for title, kind in block.columns:
            table.add_column(_text([title], out), justify="right" if kind == ">" else "left", overflow="fold")
        for row in block.rows:
            table.add_row(*(_text([cell], out) for cell in row))
        for segments in out.render_lines(table, out.options.update_width(out.width - indent), pad=False):
            yield indent, Text.assemble(*((segment.text, segment.style or "") for segment in segments))
    elif block.words:
        # Where an item of a list wraps, the rest is indented further than its details are.
        hanging = indent + 4 if indent else 0
        rows = _text(block.words, out).wrap(out, max(out.width - hanging, 1), overflow="fold")
        yield from ((hanging if number else indent, row) for number, row in enumerate(rows))


def _text(words: Iterable[Words], out: Console) -> Text:
    text = Text()
    for content, style in map(styled, words):
        if style == CODE:
            content, style = f"`{content}`", ""
        text.append(printable(content).encode(out.encoding, "backslashreplace").decode(out.encoding), style)
    return text
