"""Results as one HTML file that loads nothing else."""

from descheduler.report.html.pages import comparison_html, explanation_html, plan_html, simulation_html

__all__ = ["comparison_html", "explanation_html", "plan_html", "simulation_html"]
