"""A Page in GitHub's Markdown, for a pull request.

A backslash does not keep GitHub from turning `@name` into a mention, or `#1` and addresses into links. A code span
does, so every word that is not plainly harmless goes into one.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from descheduler.report.page import CODE, STRONG, Page, Words, styled
from descheduler.wording import printable

_HARMLESS = re.compile(r"""(?!.*(?:://|www\.|gh-\d|:.+:))(?:[^\W_]|[-+=/.,:;%()'"?])+|->""", re.IGNORECASE)
_MOST_WARNINGS = 20
_STARTS_A_BLOCK = re.compile(r"[-+=]+|\d+[.)]")


def as_markdown(page: Page, warnings: Sequence[str] = ()) -> str:
    """It is read far from the command line, so it also says what the command was given and warned of."""
    if warnings:
        page.heading("Warnings", f": {len(warnings):,}")
    for warning in warnings[:_MOST_WARNINGS]:
        page.line(warning, indent=2)
    parts, in_list = [_inline(["; ".join(f"{label}: {name}" for label, name in page.basis.sources)])], False
    for block in page.in_print():
        text = _inline(block.words)
        if block.kind == "table":
            rule = ["--:" if kind == ">" else ":--" for _, kind in block.columns]
            lines = [(_cell(title) for title, _ in block.columns), rule, *(map(_cell, row) for row in block.rows)]
            parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
        elif block.kind == "heading":
            parts.append(f"### {text}")
        elif text and block.indent and in_list:
            parts[-1] += f"\n{'  ' if block.indent > 2 else ''}- {text}"
        elif text:
            parts.append(
                f"- {text}" if block.indent else f"**{text}**" if styled(block.words[0])[1] == STRONG else text
            )
        in_list = block.kind == "line" and bool(block.indent)
    return "\n\n".join(filter(None, parts)) + "\n"


def _cell(words: Words) -> str:
    detail = "&emsp;" if styled(words)[0].startswith("  ") else ""
    return detail + _inline([words]).replace("|", r"\|")


def _inline(words: Iterable[Words]) -> str:
    parts: list[str] = []
    for is_code, run in groupby(map(styled, words), lambda piece: piece[1] == CODE):
        text = printable("".join(content for content, _ in run))
        parts += [_span(text)] if is_code else (w if _HARMLESS.fullmatch(w) else _span(w) for w in text.split())
    if parts and _STARTS_A_BLOCK.fullmatch(parts[0]):
        parts[0] = _span(parts[0])
    return " ".join(parts)


def _span(text: str) -> str:
    """Its ends are more backticks in a row than the text has anywhere."""
    ticks = "`" + max(re.findall("`+", text), default="")
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"
