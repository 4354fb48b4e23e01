"""Results for a terminal or a pipe."""

from descheduler.report.text.plan import print_plan

__all__ = ["print_plan"]
