"""Each node's share of use according to a Prometheus query."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote, urlencode

import msgspec

from descheduler.errors import DeschedulerError
from descheduler.kube.auth.credentials import service_account
from descheduler.kube.auth.identity import Stored, basic, bearer, bearer_from, pem
from descheduler.kube.auth.tls import Trust
from descheduler.kube.client import Client, Reply
from descheduler.kube.connection import Route
from descheduler.kube.status import excerpt
from descheduler.kube.usage.figures import STALE, Figures, is_stale
from descheduler.policy.model import PrometheusProvider

_TOKEN_KEY = "prometheusAuthToken"
_NODE_LABEL = "instance"
_POD_AUTHORITIES = ("ca.crt", "service-ca.crt")
# No public authority signs these names, so only the cluster's own can vouch for such a server.
_SERVICE_NAMES = (".svc", ".svc.cluster.local")


class _Sample(msgspec.Struct):
    metric: dict[str, str] = {}
    value: tuple[float, str] | None = None


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: Any = None


class _Answer(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []


class _Secret(msgspec.Struct):
    data: dict[str, bytes] = {}


def query_figures(cluster: Client, provider: PrometheusProvider, query: str, now: datetime) -> Figures[str, float]:
    route = Route.to(provider.url)
    identity = Stored(_authorization(cluster, provider, route))
    with Client(route, identity, name="Prometheus", trust=_trust()) as prometheus:
        answer = _answer(_ask(prometheus, query), route, provider)
    figures: Figures[str, float] = Figures(f"the Prometheus query {query!r}", "node")
    figures.remarks += [excerpt(warning.encode()) for warning in answer.warnings]
    by_node: dict[str, list[_Sample]] = defaultdict(list)
    for sample in _vector(answer):
        by_node[sample.metric.get(_NODE_LABEL, "")].append(sample)
    if not by_node:
        figures.remarks.append("it matches nothing, so every node is left alone")
    if by_node.pop("", None):
        figures.remarks.append(f"left out the samples that lack the label `{_NODE_LABEL}`, which must name the node")
    for node, samples in by_node.items():
        measured, share = _reading(samples[0])
        if not 0 <= share <= 1:
            figures.leave_out(node, "is not a number from 0 to 1")
        elif any(other.value != samples[0].value for other in samples):
            figures.leave_out(node, f"comes in several samples; aggregate them `by ({_NODE_LABEL})`")
        elif is_stale(measured, now):
            figures.leave_out(node, STALE)
        else:
            figures.sound[node] = share
    return figures


def _reading(sample: _Sample) -> tuple[float, float]:
    measured, text = sample.value or (0.0, "NaN")
    try:
        return measured, float(text)
    except ValueError:
        return measured, float("NaN")


def _authorization(cluster: Client, provider: PrometheusProvider, route: Route) -> str:
    if provider.token_secret:
        return _secret_token(cluster, *provider.token_secret)
    if route.url.auth:
        user, _, password = route.url.auth.partition(":")
        return basic(unquote(user), unquote(password))
    account = service_account()
    return bearer_from(account / "token") if account and _may_see_account_token(provider, route) else ""


def _may_see_account_token(provider: PrometheusProvider, route: Route) -> bool:
    """That token can evict pods."""
    is_service = (route.url.host or "").removesuffix(".").endswith(_SERVICE_NAMES)
    return route.secure and (is_service or provider.sends_account_token)


def _secret_token(cluster: Client, namespace: str, name: str) -> str:
    what = f"the Secret {namespace}/{name}"
    reply = cluster.request("GET", f"/api/v1/namespaces/{quote(namespace, safe='')}/secrets/{quote(name, safe='')}")
    if reply.status == HTTPStatus.NOT_FOUND:
        raise DeschedulerError(f"{what} does not exist")
    if reply.status == HTTPStatus.FORBIDDEN:
        raise DeschedulerError(f"the role lacks the rule: get on {what}")
    data = msgspec.convert(reply.json(), _Secret).data
    if _TOKEN_KEY not in data:
        raise DeschedulerError(f"{what} has no key {_TOKEN_KEY}")
    return bearer(data[_TOKEN_KEY].decode(errors="replace"), f"the token in {what}")


def _trust() -> Trust:
    account = service_account()
    files = [account / name for name in _POD_AUTHORITIES if (account / name).exists()] if account else []
    return Trust(authority=b"\n".join(pem(file, "the certificate authority") for file in files) or None)


def _ask(prometheus: Client, query: str) -> Reply:
    """POST has room for a long query, but some gateways allow only GET."""
    path, form = "/api/v1/query", urlencode({"query": query})
    reply = prometheus.request("POST", path, body=form.encode(), content_type="application/x-www-form-urlencoded")
    if reply.status in (HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED):
        return prometheus.request("GET", f"{path}?{form}")
    return reply


def _answer(reply: Reply, route: Route, provider: PrometheusProvider) -> _Answer:
    answered = f"Prometheus at {route} answered {reply.status}"
    if HTTPStatus.MULTIPLE_CHOICES <= reply.status < HTTPStatus.BAD_REQUEST:
        target = excerpt(reply.headers.get("Location", "").encode())
        raise DeschedulerError(f"{answered}, a redirect to {target}, which is not followed; give the final URL")
    if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        withheld = not (provider.token_secret or route.url.auth or _may_see_account_token(provider, route))
        rule = "only over https, to NAME.NAMESPACE.svc or with sendServiceAccountToken: true"
        advice = f"the service account's token is sent {rule}" if withheld else "check the token and its rights"
        raise DeschedulerError(f"{answered}; {advice}")
    try:
        answer = msgspec.json.decode(reply.body, type=_Answer)
    except (msgspec.DecodeError, ValueError):
        raise DeschedulerError(f"{answered}, and not with a query's result: {excerpt(reply.body)}") from None
    if not reply.ok or answer.status != "success":
        raise DeschedulerError(f"{answered}: {excerpt(answer.error.encode())}")
    return answer


def _vector(answer: _Answer) -> list[_Sample]:
    if answer.data is None or answer.data.result_type != "vector":
        given = f"a {answer.data.result_type}" if answer.data else "nothing"
        raise DeschedulerError(f"it gives {given}, and must give an instant vector with one sample for each node")
    try:
        return msgspec.convert(answer.data.result or [], list[_Sample])
    except msgspec.ValidationError as error:
        raise DeschedulerError(f"its result is unreadable: {error}") from None
