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
from descheduler.report import as_json
from descheduler.report.basis import Basis
from descheduler.report.check.page import check_json, print_check
from descheduler.report.drain import drain_json, print_drain
from descheduler.report.explanation import Answer, print_answer, print_explanation
from descheduler.report.history import History, print_history
from descheduler.report.markdown import as_markdown
from descheduler.report.page import CODE, FAINT, Page
from descheduler.report.plan import Part, print_part, print_plan
from descheduler.report.simulation import Comparison, Demo, print_comparison, print_simulation

_FORMS: dict[type, tuple[str, Callable[[Any], as_json.Document], Callable[[Any, Page], None]]] = {
    Audit: ("check", check_json, print_check),
    Drain: ("drain", drain_json, print_drain),
    Plan: ("plan", as_json.plan_json, print_plan),
    Part: ("plan", as_json.part_json, print_part),
    Explanation: ("explain", as_json.explanation_json, print_explanation),
    Answer: ("explain", as_json.answer_json, print_answer),
    History: ("history", as_json.history_json, print_history),
    Simulation: ("simulate", as_json.simulation_json, print_simulation),
    Comparison: ("simulate", as_json.comparison_json, print_comparison),
    Demo: ("demo", as_json.demo_json, print_comparison),
}
"""For each type of result: its command, its JSON, and how it is written on a Page."""


def render(result: object, format: str, basis: Basis | None = None) -> bytes:
    """Text is fitted to standard output: its width, its colours and its encoding. The rest is UTF-8."""
    command, document, write = _FORMS[type(result)]
    basis = basis or Basis()
    warnings = list(dict.fromkeys([*basis.warnings, *getattr(result, "warnings", ())]))
    if format == "json":
        return as_json.encoded(as_json.after_loss(document(result), basis.damage) if basis.damage else document(result))

    def write_all(page: Page) -> Page:
        write(result, page)
        if page.is_shortened and not page.in_browser and command != "check":
            page.gap()
            page.line(
                ("This is a summary: ", FAINT), ("-o html", CODE), " or ", ("-o json", CODE), " lists everything."
            )
        return page

    if format == "html":
        from descheduler.report.html.document import as_html

        return as_html(write_all(Page(basis, in_browser=True)), command, warnings).encode()
    if format == "markdown":
        return as_markdown(write_all(Page(basis)), warnings).encode()
    from descheduler.report.terminal import as_text

    return as_text(write_all, sys.stdout, basis)
