"""Figures from Prometheus, and where its token may go."""

import base64
import time

import pytest

from descheduler.kube.auth import credentials
from descheduler.kube.connection import Route
from descheduler.kube.usage.prometheus import _may_see_account_token
from descheduler.policy.model import PrometheusProvider
from testbed.builders import manifest
from testbed.lab import free_port
from testbed.lab.certificates import Authority
from testbed.lab.stand_in import StandIn
from tests.usage.providers import prometheus_policy, usage_under


def shares(kubeconfig, url, query="busy", secret="", **more):
    usage, warnings = usage_under(prometheus_policy(url, query, secret, **more), kubeconfig)
    return usage.queries[query], "\n".join(warnings)


def test_the_instance_label_names_the_node(lab, prometheus_url):
    query = 'max by (instance) (busy{instance=~"hot|cool|a&b"}) + 0'
    assert shares(lab.kubeconfig, prometheus_url, query) == ({"hot": 0.9, "cool": 0.05}, "")


def test_a_value_that_is_not_one_share_is_left_out_and_the_rest_are_kept(lab, prometheus_url):
    found, warnings = shares(lab.kubeconfig, prometheus_url, "odd")
    assert found == {"none": 0, "all": 1}
    assert "nodes infinite, nan, negative and 1 more, whose figure is not a number from 0 to 1" in warnings
    assert "node twice, whose figure comes in several samples" in warnings


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("busy{", "answered 400: invalid parameter"),
        ("busy[1m]", "it gives a matrix"),
        ("scalar(max(busy))", "it gives a scalar"),
        ("max(busy)", "lack the label `instance`"),
        ("misspelt", "it matches nothing"),
    ],
)
def test_a_query_that_yields_no_figures_says_why(lab, prometheus_url, query, cause):
    found, warnings = shares(lab.kubeconfig, prometheus_url, query)
    assert found == {}
    assert cause in warnings


def test_a_wrong_address_says_why(lab, prometheus_url):
    assert "answered 404" in shares(lab.kubeconfig, f"{prometheus_url}/wrong")[1]
    assert "Connection refused" in shares(lab.kubeconfig, f"http://127.0.0.1:{free_port()}")[1]


def vector(request, age=0):
    sample = {"metric": {"instance": "n1"}, "value": [time.time() - age, "0.5"]}
    request.answer({"status": "success", "data": {"resultType": "vector", "result": [sample]}})


def tokens(server):
    return [seen.headers["Authorization"] for seen in server.seen]


def secret(name, **data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return manifest("v1", "Secret", name, "default", data=encoded)


@pytest.fixture
def in_a_pod(lab, monkeypatch):
    folder = credentials.SERVICE_ACCOUNT
    folder.mkdir()
    (folder / "token").write_text("of-the-account")
    (folder / "ca.crt").write_bytes(lab.authority.pem)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")


def test_an_old_answer_from_a_cache_is_left_out(lab):
    with StandIn(lambda request: vector(request, age=400)) as cache:
        found, warnings = shares(lab.kubeconfig, cache.url)
    assert found == {}
    assert "more than 5 minutes off" in warnings


def test_a_gateway_that_allows_only_get_is_asked_that_way(lab):
    with StandIn(lambda request: vector(request) if request.command == "GET" else request.answer(status=405)) as gate:
        assert shares(lab.kubeconfig, gate.url) == ({"n1": 0.5}, "")
    assert gate.seen[-1].path == "/api/v1/query?query=busy"


def test_the_token_of_a_secret_comes_first_and_is_read_anew_each_time(lab, in_a_pod):
    reader = lab.grant([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["prom"], "verbs": ["get"]}])
    lab.create(secret("prom", prometheusAuthToken="first\n"))
    with StandIn(vector, lab.authority) as gate:
        assert shares(reader, gate.url, secret="prom") == ({"n1": 0.5}, "")
        lab.call("PATCH", "/api/v1/namespaces/default/secrets/prom", {"stringData": {"prometheusAuthToken": "second"}})
        shares(reader, gate.url, secret="prom")
    assert tokens(gate) == ["Bearer first", "Bearer second"]


def test_a_secret_that_cannot_be_used_is_named_and_no_other_token_stands_in(lab, in_a_pod):
    lab.load([secret("misnamed", token="x"), secret("blank", prometheusAuthToken="\n")])
    with StandIn(vector, lab.authority) as gate:
        for kubeconfig, name, cause in (
            (lab.kubeconfig, "absent", "the Secret default/absent does not exist"),
            (lab.kubeconfig, "misnamed", "has no key prometheusAuthToken"),
            (lab.kubeconfig, "blank", "the token in the Secret default/blank is empty"),
            (lab.grant([]), "blank", "the role lacks the rule: get on the Secret default/blank"),
        ):
            assert cause in shares(kubeconfig, gate.url, secret=name)[1]
    assert gate.seen == []


def test_the_service_accounts_token_goes_over_https_to_a_trusted_server_only(lab, in_a_pod):
    asked = {"sendServiceAccountToken": True}
    with StandIn(vector, lab.authority) as trusted, StandIn(vector, Authority("other")) as untrusted:
        assert shares(lab.kubeconfig, trusted.url) == shares(lab.kubeconfig, trusted.url, **asked) == ({"n1": 0.5}, "")
        assert "certificate is not trusted" in shares(lab.kubeconfig, untrusted.url, **asked)[1]
    with StandIn(lambda request: request.answer(status=401)) as plain:
        assert "token is sent only over https" in shares(lab.kubeconfig, plain.url, **asked)[1]
    assert (tokens(trusted), tokens(untrusted), tokens(plain)) == ([None, "Bearer of-the-account"], [], [None])


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://prometheus.monitoring.svc:9091/prefix", True),
        ("https://Prometheus.monitoring.SVC.cluster.local.", True),
        ("http://prometheus.monitoring.svc", False),
        ("https://prometheus.monitoring", False),
        ("https://prometheus.monitoring.svc.example.test", False),
        ("https://example.test/prometheus.monitoring.svc", False),
    ],
)
def test_unasked_the_service_accounts_token_goes_only_to_a_service(url, sent):
    assert _may_see_account_token(PrometheusProvider(url=url), Route.to(url)) == sent


def test_a_redirect_is_not_followed(lab, in_a_pod):
    with (
        StandIn(vector, lab.authority) as elsewhere,
        StandIn(lambda request: request.answer(status=307, headers={"Location": elsewhere.url}), lab.authority) as gate,
    ):
        assert f"a redirect to {elsewhere.url}" in shares(lab.kubeconfig, gate.url)[1]
    assert elsewhere.seen == []


def test_a_password_in_the_url_is_sent_and_never_shown_and_a_kubeconfigs_token_is_never_sent(lab):
    with StandIn(lambda request: request.answer(status=401)) as gate:
        shares(lab.kubeconfig, gate.url)
        _, warnings = shares(lab.kubeconfig, gate.url.replace("//", "//me:hunter2@"))
    assert tokens(gate) == [None, f"Basic {base64.b64encode(b'me:hunter2').decode()}"]
    assert "answered 401" in warnings
    assert "hunter2" not in warnings
