"""`history`, and what `explain` takes from the journal."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from descheduler.cluster.journal import DAY, Journal
from descheduler.cluster.pods import Owner
from descheduler.kube.auth.credentials import connect
from descheduler.kube.events import EventWriter
from descheduler.planning.results import Nomination
from descheduler.reading.journal import encode_journal
from descheduler.reading.snapshot import cluster_of
from testbed.builders import manifest
from tests.commands.sample import CLUSTER, FILES, JOURNAL, POLICY, save
from tests.report.results import MARKUP, MARKUP_AS_SHOWN, words

HISTORY = "descheduler history --snapshot cluster.json"


@pytest.fixture(autouse=True)
def _journal(folder):
    save(CLUSTER, encode_journal(JOURNAL))


def names(result):
    return [move["name"] for move in result.json["moves"]]


@pytest.mark.parametrize(
    ("scope", "moved"),
    [
        ("", ["web-x1", "web-x2", "api-x3", "web-x4"]),
        ("-n shop", ["web-x1", "web-x2"]),
        ("shop/ReplicaSet/web", ["web-x1", "web-x2"]),
        ("deploy/web -n shop-2", ["web-x4"]),
        ("rs/api", ["api-x3"]),
        ("shop/web", ["web-x1", "web-x2"]),
        ("shop/web-x2", ["web-x2"]),
        ("deploy/web", []),
    ],
)
def test_history_is_of_the_cluster_a_namespace_a_workload_or_a_pod(run, scope, moved):
    result = run(f"kubectl deschedule history --snapshot cluster.json {scope} -o json")
    assert (names(result), result.json["totals"]["moves"]) == (moved, len(moved))


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_it_gives_totals_and_then_the_newest_move_first(run, form):
    shown = words(run(f"{HISTORY} -n shop -o {form}").out)
    assert "The journal has 2 moves for the namespace shop: 1 succeeded, 1 failed; 1 with an outage." in shown
    assert shown.index("shop/web-x2") < shown.index("shop/web-x1")
    for part in ("2026-01-06", "does not tolerate the taint", "succeeded after 12s; the replacement is web-0 on new"):
        assert part in shown
    assert "shop/ReplicaSet/web: not Ready within 5m" in shown


def test_since_gives_what_was_achieved_from_then_on_beyond_the_records(run):
    good = replace(JOURNAL.moves[0], avoided_outage=True, frees=("old",), saves_per_hour=0.01)
    start = time.time() // DAY * DAY - 39 * DAY
    moves = (replace(good, uid=str(n), at=start + DAY * (n // 100)) for n in range(4000))
    save(CLUSTER, encode_journal(Journal(tuple(moves))))
    assert run(f"{HISTORY} --since 30d -o json").json["totals"]["moves"] == 3100
    since = f"--since {datetime.fromtimestamp(start + 10 * DAY, UTC):%Y-%m-%d}"
    shown = words(run(f"{HISTORY} {since} -n shop").out)
    assert "3,000 outages avoided" in shown and "3,000 nodes freed, which cost 30.00 an hour" in shown
    assert run(f"{HISTORY} {since} -n other -o json").json["totals"]["moves"] == 0
    assert "are not counted" in words(run(f"{HISTORY} {since} shop/web").out)


@pytest.mark.parametrize("group", ["", "events.k8s.io"])
def test_a_team_that_may_not_read_the_journal_gets_its_moves_from_events(lab, run, group):
    moved, failed = JOURNAL.moves[:2]
    lab.create(manifest("v1", "Namespace", "shop"))
    evicted = cluster_of(CLUSTER).pod("shop", "web-0")
    with connect(str(lab.kubeconfig), None, search=False) as client:
        events = EventWriter(client, pytest.fail, 1)
        events.evicted(Nomination(evicted, "shop", "web-0", "old", "", "", "PodLifeTime", "it is old"))
        for record in (replace(moved, avoided_outage=True), failed):
            events.moved(record, Owner("ReplicaSet", "web"))
        events.close(lambda: 5)
    kubeconfig = lab.grant([{"apiGroups": [group], "resources": ["events"], "verbs": ["list"]}])
    result = run(f"descheduler history -n shop --kubeconfig {kubeconfig} -o json")
    assert (names(result), result.json["source"]) == (["web-x1", "web-x2", "web-0"], "events")
    assert [result.json["totals"][key] for key in ("outagesAvoided", "failures")] == [1, 1]
    assert names(run(f"descheduler history shop/rs/web --kubeconfig {kubeconfig} -o json")) == ["web-x1", "web-x2"]


def test_text_in_the_journal_stays_text(run):
    save(CLUSTER, encode_journal(Journal((replace(JOURNAL.moves[0], pod=MARKUP, reason=MARKUP, detail=MARKUP),))))
    assert MARKUP_AS_SHOWN in words(run(HISTORY).out)
    assert "<img" not in run(f"{HISTORY} -o html").out


def test_an_empty_journal_says_what_would_fill_it(run):
    save(CLUSTER)
    assert "no move for the cluster. A run keeps it under a policy with `moves`" in words(run(HISTORY).out)


@pytest.mark.parametrize(
    ("data", "says"), [({"version": "9"}, "version '9'"), ({"version": "1", "moves": "["}, "damaged")]
)
def test_a_damaged_journal_is_not_taken_for_an_empty_one(run, data, says):
    save(CLUSTER, data)
    assert says in run(HISTORY).error


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (f"{HISTORY} --since soon", "like 30d"),
        ("descheduler history --journal name", "NAMESPACE/NAME"),
        ("descheduler history --journal a/../b", "NAMESPACE/NAME"),
        (f"{HISTORY} shop/ReplicaSet/web -n default", "leave out --namespace"),
    ],
)
def test_bad_input_is_named(run, line, says):
    assert says in run(line).error


def test_explain_answers_for_a_pod_that_has_been_evicted(run):
    result = run(f"descheduler explain shop/web-x1 {FILES} -o json")
    assert (names(result), result.json["pods"]) == (["web-x1"], [])
    for form in ("text", "html"):
        shown = words(run(f"descheduler explain shop/web-x1 {FILES} -o {form}").out)
        assert "1 move for shop/web-x1" in shown and "does not tolerate the taint" in shown


@pytest.mark.parametrize("spelling", ["shop/ReplicaSet/web", "rs/web -n shop"])
def test_explain_gives_each_pod_of_a_workload_and_its_past_moves(run, spelling):
    result = run(f"descheduler explain {spelling} {FILES} -o json")
    assert [(pod["name"], pod["method"]) for pod in result.json["pods"]] == [("web-0", "evict"), ("web-1", None)]
    assert names(result) == ["web-x1", "web-x2"]
    for form in ("text", "html", "markdown"):
        shown = run(f"descheduler explain {spelling} {FILES} -o {form}").out
        assert "shop/ReplicaSet/web: 1 of 2 pods would be evicted." in shown and "shop/web-x2" in shown


def test_a_live_journal_needs_only_get_on_its_name(lab, run):
    lab.create(manifest("v1", "ConfigMap", "moves", "default", data=encode_journal(JOURNAL)))
    kubeconfig = lab.grant(
        [{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["moves"], "verbs": ["get"]}]
    )
    history = f"descheduler history --kubeconfig {kubeconfig} -o json"
    Path("policy.yaml").write_text(json.dumps({**POLICY, "moves": {"journal": "default/moves"}}))
    for place in ("--journal default/moves", "--policy-config-file policy.yaml"):
        assert run(f"{history} {place}").json == run(f"{HISTORY} -o json").json
    assert "cannot get the ConfigMap kube-system/descheduler-journal" in run(history).error
    as_admin = f"descheduler history --kubeconfig {lab.kubeconfig} -o json"
    assert run(as_admin).json["moves"] == []
    lab.create(manifest("v1", "Namespace", "shop"))
    lab.create(manifest("v1", "ConfigMap", "descheduler-journal", "shop", data=encode_journal(JOURNAL)))
    assert run(as_admin).json == run(f"{HISTORY} -o json").json
    explain = f"descheduler explain shop/web-x1 --policy-config-file policy.yaml --kubeconfig {lab.kubeconfig} -o json"
    assert names(run(explain)) == ["web-x1"]
