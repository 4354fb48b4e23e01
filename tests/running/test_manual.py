"""The tables of docs/operating.md say what the code does."""

import re
from pathlib import Path

import yaml
from cyclopts import App

from descheduler.cli.run import run
from descheduler.controller.telemetry.metrics import Metrics
from descheduler.reading.wire.kinds import RESOURCES
from tests.shipping.rendering import CHART, ELECTED, chart, grants

PAGE = (Path(__file__).parents[2] / "docs" / "operating.md").read_text()


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]


def spans(text):
    return re.findall("`([^`]+)`", text)


def table(title):
    """For each row, the code spans of each cell."""
    rows = [line for line in section(title).splitlines() if line.startswith("|")]
    return [[spans(cell) for cell in row.split("|")[1:]] for row in rows[2:]]


def flags(*, shown):
    app = App()
    app.default(run)
    return [flag for flag in app.assemble_argument_collection() if not flag.children and bool(flag.show) == shown]


def served_metrics():
    metrics = Metrics(dry_run=False, interval=1)
    metrics.evictions.add(*"abcde")
    metrics.replacements.add(*"abcd")
    metrics.loop_duration.observe(1)
    metrics.strategy_duration.observe(1, *"ab")
    metrics.moves.add(*"abcd")
    metrics.in_progress.add("a")
    metrics.unstable.add(*"abc")
    metrics.overdue.add("a")
    metrics.planned.add(*"ab")
    metrics.held_back.add(*"abc")
    samples = [family.samples[-1] for family in metrics.collect()]
    return {sample.name.removesuffix("_sum"): sorted(sample.labels) for sample in samples}


def test_every_flag_is_listed_with_its_default():
    def default(value):
        return [] if value is False or value in (None, ()) else [str(value)]

    listed = [(row[0], row[1]) for row in table("Flags")]
    assert listed == [(list(flag.names), default(flag.field_info.default)) for flag in flags(shown=True)]


def test_every_flag_without_effect_is_listed():
    assert spans(section("Flags without effect")) == [flag.name for flag in flags(shown=False)]


def test_every_metric_is_listed_with_its_labels():
    assert {row[0][0]: row[1] for row in table("Metrics")} == served_metrics()


def test_every_alert_is_listed():
    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
    assert [row[0][0] for row in table("Alerts")] == [rule["alert"] for rule in rules]


def test_every_permission_that_the_chart_grants_is_listed():
    token = {"authToken": {"secretReference": {"namespace": "monitoring", "name": "token"}}}
    needs_all = {
        "metricsProviders": [{"source": "KubernetesMetrics"}, {"source": "Prometheus", "prometheus": token}],
        "profiles": [{"pluginConfig": [{"args": {"priorityThreshold": {"name": "vital"}}}]}],
        "moves": {"surge": "Always", "steer": True},
    }
    granted = {grant.split()[1] for grant in grants(chart(**ELECTED, deschedulerPolicy=needs_all))}
    assert granted == {".".join([plural, *row[1]]) for row in table("Permissions") for plural in row[2]}


def test_every_kind_that_is_read_has_its_permission():
    granted = {("".join(row[1]), plural) for row in table("Permissions") for plural in row[2]}
    assert granted >= {(resource.group, resource.plural) for resource in RESOURCES.values()}
