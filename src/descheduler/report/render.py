"""Any result in any format. A format's library is loaded only when that format is asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from descheduler.planning.audit.audit import Audit
from descheduler.planning.drain.outcome import Drain
from descheduler.planning.explanation import Explanation
from descheduler.planning.results import Plan
from descheduler.planning.simulation import Simulation
from descheduler.report import as_json, text
from descheduler.report.basis import Basis
from descheduler.report.check import check_json, print_check
from descheduler.report.course import Comparison, Demo
from descheduler.report.drain import drain_json, print_drain
from descheduler.report.history import Answer, History
from descheduler.report.markdown import Markdown
from descheduler.report.page import BAD, Page
from descheduler.report.part import Part

_FORMS: dict[type, tuple[Callable[[Any], as_json.Document], Callable[[Any, Page], None]]] = {
    Audit: (check_json, print_check),
    Drain: (drain_json, print_drain),
    Plan: (as_json.plan_json, text.print_plan),
    Part: (as_json.part_json, text.print_part),
    Explanation: (as_json.explanation_json, text.print_explanation),
    Answer: (as_json.answer_json, text.print_answer),
    History: (as_json.history_json, text.print_history),
    Simulation: (as_json.simulation_json, text.print_simulation),
    Comparison: (as_json.comparison_json, text.print_comparison),
    Demo: (as_json.demo_json, text.print_comparison),
}
"""For each type of result, its JSON and how it is written on a Page."""

_MOST_WARNINGS = 20


def render(result: object, format: str, basis: Basis | None = None) -> bytes:
    """Text is fitted to standard output: its width, its colours and its encoding. The rest is UTF-8."""
    document, write = _FORMS[type(result)]
    basis = basis or Basis()
    warnings = list(dict.fromkeys([*basis.warnings, *getattr(result, "warnings", ())]))

    def write_all(page: Page) -> None:
        if basis.assumed:
            page.line((basis.assumption, BAD))
        write(result, page)

    if format == "json":
        return as_json.encoded(document(result))
    if format == "html":
        from descheduler.report.html.pages import as_html

        return as_html(result, basis, warnings, write).encode()
    if format == "markdown":
        # It is read far from the command line, so it also says what the command was given and warned of.
        page = Markdown()
        page.line("; ".join(f"{label}: {name}" for label, name in basis.sources))
        write_all(page)
        if warnings:
            page.heading("Warnings", f": {len(warnings):,}")
        for warning in warnings[:_MOST_WARNINGS]:
            page.line(warning, indent=2)
        return page.text.encode()
    from descheduler.report.terminal import as_text

    return as_text(write_all, sys.stdout)
