"""Credentials that another program or an issuer hands out."""

import base64
import json
import subprocess
import sys
import time
from urllib.parse import parse_qs

import pytest
import yaml

from descheduler.errors import DeschedulerError
from descheduler.kube.auth import auth_provider, exec_plugin
from descheduler.kube.auth.saving import replace_file
from descheduler.kube.client import Unreachable
from testbed.lab.certificates import Authority
from testbed.lab.stand_in import StandIn
from tests.connection.users import ACCOUNT, encoded, user_of, whoami
from tests.reading.clients import client_of

VERSION = "client.authentication.k8s.io/v1"
PAST, FUTURE = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00+02:00"


class Plugin:
    """A program that prints `status`, and notes each of its runs."""

    def __init__(self, lab, folder):
        self._lab, self._folder = lab, folder

    def kubeconfig(self, body='cat "$FOLDER/output"', cluster=None, **settings):
        script = self._folder / "plugin"
        script.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$1"\n{body}\n')
        script.chmod(0o755)
        given = {"args": [str(self._folder / "runs")], "env": [{"name": "FOLDER", "value": str(self._folder)}]}
        plugin = {"apiVersion": VERSION, "command": "./plugin", **given, **settings}
        return self._lab.write_kubeconfig(self._folder / "config", {"exec": plugin}, **(cluster or {}))

    def gives(self, **status):
        output = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status}
        (self._folder / "output").write_text(json.dumps(output))

    def runs(self):
        return [json.loads(line) for line in (self._folder / "runs").read_text().splitlines()]


@pytest.fixture
def plugin(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    return Plugin(lab, tmp_path)


def test_a_plugin_runs_once_while_its_token_holds_and_may_learn_of_the_cluster(lab, plugin):
    plugin.gives(token=lab.token, expirationTimestamp=FUTURE)
    with client_of(plugin.kubeconfig(provideClusterInfo=True)) as client:
        assert [whoami(client), whoami(client)] == ["admin", "admin"]
    cluster = {"server": lab.server, "certificate-authority-data": encoded(lab.authority.pem)}
    assert [run["spec"] for run in plugin.runs()] == [{"interactive": False, "cluster": cluster}]


def test_a_plugin_learns_that_compression_is_disabled(lab, plugin):
    plugin.gives(token=lab.token)
    with client_of(plugin.kubeconfig(cluster={"disable-compression": True}, provideClusterInfo=True)) as client:
        whoami(client)
    assert plugin.runs()[0]["spec"]["cluster"]["disable-compression"] is True


def test_an_expired_token_is_replaced_before_it_is_sent(lab, plugin):
    plugin.gives(token=lab.account_token("first"), expirationTimestamp=PAST)
    with client_of(plugin.kubeconfig()) as client:
        plugin.gives(token=lab.account_token("second"))
        assert whoami(client) == f"{ACCOUNT}second"


def test_a_token_that_is_refused_before_its_time_is_replaced_once(lab, plugin):
    plugin.gives(token="revoked", expirationTimestamp=FUTURE)
    with client_of(plugin.kubeconfig()) as client:
        plugin.gives(token="revoked too")
        assert client.request("GET", "/api/v1/nodes").status == 401
        assert len(plugin.runs()) == 2
        plugin.gives(token=lab.token)
        with client.stream("/api/v1/nodes") as stream:
            assert b"NodeList" in stream.read()


def test_an_expired_certificate_is_replaced_on_a_new_connection(lab, plugin):
    def issue(name):
        certificate, key = (pem.decode() for pem in lab.authority.issue(name))
        plugin.gives(clientCertificateData=certificate, clientKeyData=key, expirationTimestamp=PAST)

    issue("first")
    with client_of(plugin.kubeconfig()) as client:
        assert whoami(client) == "first"
        issue("second")
        assert whoami(client) == "second"


def test_a_plugin_that_fails_later_is_an_outage_that_passes(lab, plugin, tmp_path):
    plugin.gives(token=lab.token, expirationTimestamp=PAST)
    with client_of(plugin.kubeconfig()) as client:
        (tmp_path / "output").unlink()
        with pytest.raises(Unreachable, match="failed with exit code 1"):
            whoami(client)
        plugin.gives(token=lab.token)
        assert whoami(client) == "admin"


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("echo 'Your login\nhas expired' >&2; exit 3", {}, "failed with exit code 3: Your login has expired"),
        ("echo Welcome", {}, "did not print an ExecCredential"),
        (f"""echo '{{"apiVersion": "{VERSION}", "status": {{}}}}'""", {}, "gave neither a token nor a certificate"),
        ("""echo '{"apiVersion": "v0", "status": {}}'""", {}, f"speaks v0, but the kubeconfig says {VERSION}"),
        ("", {"command": "./gone", "installHint": "Ask\nyour admin"}, "is not installed.*: Ask your admin"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_failed_plugin_stops_the_run_and_does_not_make_it_anonymous(plugin, body, settings, message):
    with pytest.raises(DeschedulerError, match=f"the credential plugin \\S+ {message}"):
        user_of(plugin.kubeconfig(body, **settings))


def test_a_plugin_that_hangs_is_stopped(plugin, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT", 0.2)
    with pytest.raises(DeschedulerError, match=r"gave no answer in 0\.2 s"):
        user_of(plugin.kubeconfig("exec sleep 600"))


def id_token(lifetime):
    claims = json.dumps({"exp": int(time.time()) + lifetime}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"


def oidc_kubeconfig(path, server, authority, trusts_issuer=True):
    """One stand-in plays both the issuer and the API server."""
    settings = {"client-id": "id", "client-secret": "secret", "idp-issuer-url": server.url}
    settings |= {"id-token": id_token(-60), "refresh-token": "old"}
    settings |= {"idp-certificate-authority-data": encoded(authority.pem)} if trusts_issuer else {}
    return provider_kubeconfig(path, server, authority, "oidc", settings)


def provider_kubeconfig(path, server, authority, name, settings):
    cluster = {"server": server.url, "certificate-authority-data": encoded(authority.pem)}
    document = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "c", "user": {"auth-provider": {"name": name, "config": settings}}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    }
    path.write_text(yaml.safe_dump(document))
    return path


def test_an_expired_oidc_token_is_renewed_once_and_saved_for_kubectl(tmp_path):
    authority, fresh = Authority(), id_token(3600)
    tokens = {"id_token": fresh, "refresh_token": "new", "access_token": "unused", "token_type": "Bearer"}
    with StandIn(lambda r: r.answer({"token_endpoint": f"{r.server.url}/token", **tokens}), authority) as server:
        path = oidc_kubeconfig(tmp_path / "config", server, authority)
        with client_of(path) as client:
            client.request("GET", "/version")
    _, renewal, request = server.seen
    assert parse_qs(renewal.body.decode())["refresh_token"] == ["old"]
    assert request.headers["Authorization"] == f"Bearer {fresh}"
    saved = yaml.safe_load(path.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (saved["id-token"], saved["refresh-token"]) == (fresh, "new")


def test_a_file_that_is_replaced_keeps_its_mode_and_its_links(tmp_path):
    file, link = tmp_path / "config", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    replace_file(link, "new")
    assert (file.read_text(), file.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


def test_a_renewal_that_cannot_be_saved_leaves_the_kubeconfig_whole(tmp_path):
    authority, fresh = Authority(), id_token(3600)
    with StandIn(
        lambda r: r.answer({"token_endpoint": f"{r.server.url}/token", "id_token": fresh}), authority
    ) as server:
        path = oidc_kubeconfig(tmp_path / "config", server, authority)
        before = path.read_bytes()
        script = (
            "import resource, sys; from descheduler.kube.auth.credentials import connect;"
            "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
            "connect(sys.argv[1], None, search=False).request('GET', '/version')"
        )
        subprocess.run([sys.executable, "-B", "-c", script, path], check=True, capture_output=True)
    assert server.seen[-1].headers["Authorization"] == f"Bearer {fresh}"
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_an_issuer_that_is_not_trusted_is_told_nothing(tmp_path):
    authority = Authority()
    with StandIn(lambda r: r.answer({}), authority) as server, pytest.raises(DeschedulerError, match="gave no token"):
        client_of(oidc_kubeconfig(tmp_path / "config", server, authority, trusts_issuer=False))
    assert server.seen == []


def test_an_issuer_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(auth_provider, "TIMEOUT", 0.5)
    authority = Authority()
    with (
        StandIn(lambda r: r.stall(), authority) as server,
        pytest.raises(DeschedulerError, match=r"no token: .* did not answer in time"),
    ):
        client_of(oidc_kubeconfig(tmp_path / "config", server, authority))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (({"error": "invalid_grant"}, 400), "answered 400: .*invalid_grant"),
        (({"access_token": "a"}, 200), "lacks 'id_token'"),
        ((b"<html>", 200), "gave no token"),
    ],
)
def test_a_renewal_that_fails_says_why_and_leaves_the_file_alone(tmp_path, answer, message):
    def respond(request):
        request.answer(*answer) if request.body else request.answer({"token_endpoint": f"{request.server.url}/token"})

    authority = Authority()
    with StandIn(respond, authority) as server:
        before = (path := oidc_kubeconfig(tmp_path / "config", server, authority)).read_text()
        with pytest.raises(DeschedulerError, match=message):
            client_of(path)
    assert path.read_text() == before


@pytest.mark.parametrize(("expiry", "sent"), [(FUTURE, "stored"), (PAST, "fresh")])
def test_a_gcp_token_is_used_until_it_expires_and_then_comes_from_its_command(tmp_path, expiry, sent):
    (tmp_path / "output").write_text(json.dumps({"credential": {"access_token": "fresh", "token_expiry": FUTURE}}))
    settings = {"access-token": "stored", "expiry": expiry, "cmd-path": "cat", "cmd-args": str(tmp_path / "output")}
    authority = Authority()
    with (
        StandIn(lambda r: r.answer({}), authority) as server,
        client_of(provider_kubeconfig(tmp_path / "config", server, authority, "gcp", settings)) as client,
    ):
        (tmp_path / "output").unlink()
        client.request("GET", "/version")
    assert server.seen[0].headers["Authorization"] == f"Bearer {sent}"
