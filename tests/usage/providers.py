"""A stand-in for metrics-server behind the real API server, and a real Prometheus."""

import json
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import urllib3

from descheduler.kube.auth.credentials import connect
from descheduler.kube.usage.providers import read_usage
from descheduler.planning.needs import needs
from descheduler.policy.files.load import policy_of
from testbed import builders as b
from testbed.lab import free_port, is_listening, program, wait_until
from testbed.lab.stand_in import StandIn

METRICS_API = "/apis/metrics.k8s.io/v1beta1"


def metrics_policy():
    limits = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}
    return b.policy(
        LowNodeUtilization={**limits, "metricsUtilization": {"source": "KubernetesMetrics"}},
        metricsProviders=[{"source": "KubernetesMetrics"}],
    )


def prometheus_policy(url, query="busy", secret="", **more):
    limits = {"thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 60}}
    token = {"authToken": {"secretReference": {"namespace": "default", "name": secret}}} if secret else {}
    return b.policy(
        LowNodeUtilization={**limits, "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": query}}},
        metricsProviders=[{"source": "Prometheus", "prometheus": {"url": url, **token, **more}}],
    )


def usage_under(document, kubeconfig):
    policy = policy_of(document)
    with connect(str(kubeconfig), None, search=False) as client:
        return read_usage(client, policy, needs(policy), datetime.now(UTC))


def node_use(name, cpu, memory="1Gi", age=0):
    usage = {"cpu": cpu, "memory": memory}
    return {"metadata": {"name": name}, "timestamp": b.stamp(time.time() - age), "window": "20s", "usage": usage}


def pod_use(name, *cpus, age=0):
    containers = [{"name": f"c{at}", "usage": {"cpu": cpu, "memory": "1024Ki"}} for at, cpu in enumerate(cpus)]
    meta = {"name": name, "namespace": "default"}
    return {"metadata": meta, "timestamp": b.stamp(time.time() - age), "window": "20s", "containers": containers}


@contextmanager
def metrics_server(lab, nodes=(), pods=(), version="v1beta1"):
    """Registered as metrics-server is, so that the API server checks the caller's role and passes the request on."""
    root = f"/apis/metrics.k8s.io/{version}"
    discovery = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": f"metrics.k8s.io/{version}"}
    answers = {
        root: {**discovery, "resources": []},
        f"{root}/nodes": {"kind": "NodeMetricsList", "items": list(nodes)},
        f"{root}/pods": {"kind": "PodMetricsList", "items": list(pods)},
    }

    def respond(request):
        request.answer(answers[request.path]) if request.path in answers else request.answer(status=404)

    with StandIn(respond, lab.authority) as server:
        lab.create(b.manifest("v1", "Service", "metrics", spec={"type": "ExternalName", "externalName": "localhost"}))
        spec = {"group": "metrics.k8s.io", "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
        spec |= {"service": {"namespace": "default", "name": "metrics", "port": server.port}}
        spec |= {"insecureSkipTLSVerify": True}
        lab.create(b.manifest("apiregistration.k8s.io/v1", "APIService", f"{version}.metrics.k8s.io", spec=spec))
        wait_until(lambda: lab.exists(f"{root}/nodes"), 60, "the metrics API")
        yield server


@contextmanager
def prometheus(folder, exposition):
    """The URL of a Prometheus that has scraped these lines."""
    binary, port = program("prometheus"), free_port()
    url = f"http://127.0.0.1:{port}/prefix"
    text = {"Content-Type": "text/plain; version=0.0.4"}

    def has_scraped():
        assert process.poll() is None, (folder / "log").read_text()
        reply = is_listening(port) and urllib3.request("GET", f"{url}/api/v1/query?query=up==1", retries=False)
        return reply and reply.status == 200 and reply.json()["data"]["result"]

    with StandIn(lambda request: request.answer(exposition.encode(), headers=text)) as exporter:
        targets = [{"targets": [f"127.0.0.1:{exporter.port}"]}]
        job = {"job_name": "nodes", "scrape_interval": "1s", "honor_labels": True, "static_configs": targets}
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--web.listen-address=127.0.0.1:{port}", f"--web.external-url={url}"]
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen([binary, *flags], cwd=folder, stderr=log)
        try:
            wait_until(has_scraped, 60, "Prometheus")
            yield url
        finally:
            process.kill()
            process.wait()
