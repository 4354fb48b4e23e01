"""A Page's blocks, sorted into the header, notices, sections and lists of the template."""

from __future__ import annotations

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import compress

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from descheduler.report.html.flow_chart import flow_chart
from descheduler.report.html.use_chart import use_charts
from descheduler.report.page import FAINT, Block, Page, Words, styled
from descheduler.report.phrases import count
from descheduler.wording import printable

FIRST_ROWS = 50


def as_html(page: Page, command: str, warnings: Sequence[str]) -> str:
    headline, *blocks = (block for block in page.blocks if block.kind not in ("gap", "notice", "listing"))
    scope = blocks.pop(0).words if blocks and blocks[0].words and styled(blocks[0].words[0])[1] == FAINT else ()
    sections: list[list[Block]] = [[]]
    for block in blocks:
        if block.kind == "heading" or (block.kind == "figure" and block.words[0] == "tiles"):
            sections.append([])
        sections[-1].append(block)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_displayed,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"styled": styled, "slug": lambda text: re.sub(r"\W+", "-", text.lower()).strip("-")}
    environment.globals |= {each.__name__: each for each in (count, flow_chart, use_charts, folders)}
    script = _asset("report.js")
    return environment.get_template("page.html").render(
        command=command,
        basis=page.basis,
        headline=headline.words,
        scope=scope,
        warnings=warnings,
        notices=[block.words for block in page.blocks if block.kind == "notice"],
        sections=filter(None, sections),
        listings=[_filled(block) for block in page.blocks if block.kind == "listing"],
        first_rows=FIRST_ROWS,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _filled(listing: Block) -> Block:
    """Without the columns that are empty in every row."""
    rows = list(listing.rows)
    used = [any(column) for column in zip(*rows, strict=True)] or [True] * len(listing.columns)
    return listing._replace(columns=[*compress(listing.columns, used)], rows=[[*compress(row, used)] for row in rows])


def folders(listing: Block) -> list[tuple[str, list[tuple[int, Sequence[Words]]]]]:
    """All rows with their numbers, by namespace. They are read without scripts, and are the script's data."""
    column = next((at for at, (_, kind) in enumerate(listing.columns) if kind == "p"), None)
    found = defaultdict(list)
    for number, row in enumerate(listing.rows):
        namespace, slash, _ = ("" if column is None else styled(row[column])[0]).partition("/")
        found[namespace if slash else ""].append((number, row))
    return sorted(found.items())


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _displayed(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.1f}"
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
