"""Credentials from a kubeconfig's `auth-provider`: an OpenID Connect issuer, or gcloud."""

from __future__ import annotations

import base64
import math
import ssl
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import urlencode, urljoin

import certifi
import msgspec
import yaml

from descheduler.errors import DeschedulerError
from descheduler.kube.auth.documents import documents
from descheduler.kube.auth.exec_plugin import output_of
from descheduler.kube.auth.identity import Credential, Identity, basic, bearer, pem
from descheduler.kube.auth.kubeconfig import Entry, Provider, User
from descheduler.kube.auth.saving import replace_file
from descheduler.kube.auth.tls import Trust
from descheduler.kube.client import Client
from descheduler.kube.connection import Route
from descheduler.kube.status import Unreachable, excerpt

TIMEOUT = 30.0
_RENEW_BEFORE = 300.0
_TOKEN_KEYS = {"oidc": "id-token", "gcp": "access-token"}
_FORM = "application/x-www-form-urlencoded"


class AuthProvider:
    """Renews its token shortly before that expires."""

    def __init__(self, provider: Provider, user: Entry[User], rest: Identity) -> None:
        if provider.name not in _TOKEN_KEYS:
            raise DeschedulerError(f"the auth-provider {provider.name} is not supported; use an exec plugin")
        self._kind, self._settings, self._user, self._rest = provider.name, dict(provider.config), user, rest
        self._name = f"the auth-provider {provider.name}"
        self._lock = threading.Lock()

    def credential(self, refused: Credential | None = None) -> Credential:
        key = _TOKEN_KEYS[self._kind]
        with self._lock:
            try:
                if not self._settings.get(key) or self._expiry() - _RENEW_BEFORE <= time.time():
                    self._settings |= self._from_issuer() if self._kind == "oidc" else self._from_gcloud()
                token = bearer(self._settings[key], f"the token of {self._name}")
            except KeyError as error:
                raise DeschedulerError(f"{self._name} lacks {error}") from None
            except (Unreachable, msgspec.DecodeError, ValueError, TypeError) as error:
                raise Unreachable(f"{self._name} gave no token: {error}") from None
        return Credential(token, self._rest.credential().key_pair)

    def _expiry(self) -> float:
        if self._kind == "gcp":
            expiry = self._settings.get("expiry")
            return datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        claims = base64.urlsafe_b64decode(self._settings["id-token"].partition(".")[2].partition(".")[0] + "==")
        return float(msgspec.json.decode(claims, type=dict).get("exp", math.inf))

    def _from_gcloud(self) -> dict[str, str]:
        path, arguments = self._settings.get("cmd-path", "").strip(), self._settings.get("cmd-args")
        if not path:
            raise DeschedulerError(f"{self._name} has no valid token and no cmd-path; use gke-gcloud-auth-plugin")
        command = path.split() if arguments is None else [path, *arguments.split()]
        given = msgspec.json.decode(output_of(command, command[0], {}))["credential"]
        return {"access-token": str(given["access_token"]), "expiry": given["token_expiry"]}

    def _from_issuer(self) -> dict[str, str]:
        settings = self._settings
        grant = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
        client = {"client_id": settings["client-id"], "client_secret": settings.get("client-secret", "")}
        discovered = self._ask(f"{settings['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration")
        form = urlencode(grant | {key: value for key, value in client.items() if value})
        answer = self._ask(str(discovered["token_endpoint"]), form.encode(), basic(*client.values()))
        renewed = {"id-token": str(answer["id_token"])}
        renewed["refresh-token"] = str(answer.get("refresh_token") or grant["refresh_token"])
        self._save(renewed)
        return renewed

    def _ask(self, url: str, form: bytes | None = None, authorization: str = "", redirects: int = 3) -> dict[str, Any]:
        address = Route.to(url)
        if form and not address.secure:
            raise DeschedulerError(f"{self._name} sends its refresh token only over https, and not to {address}")
        headers = [("Authorization", authorization)] if authorization else []
        origin = Route.to(f"{address.url.scheme}://{address.url.netloc}")
        with Client(origin, name="the issuer", trust=self._trust(), headers=headers) as issuer:
            method = "POST" if form else "GET"
            reply = issuer.request(method, address.url.request_uri, body=form, content_type=_FORM, timeout=TIMEOUT)
        if not form and redirects and "Location" in reply.headers:
            return self._ask(urljoin(url, reply.headers["Location"]), redirects=redirects - 1)
        if not reply.ok:
            raise Unreachable(f"the issuer at {address} answered {reply.status}: {excerpt(reply.body)}")
        return msgspec.json.decode(reply.body, type=dict[str, Any])

    def _trust(self) -> Trust:
        if data := self._settings.get("idp-certificate-authority-data"):
            return Trust(authority=base64.b64decode(data), system=False)
        if file := self._settings.get("idp-certificate-authority"):
            return Trust(authority=pem(self._user.path(file), "the issuer's certificate authority"), system=False)
        return Trust(authority=None if ssl.get_default_verify_paths().cafile else certifi.contents().encode())

    def _save(self, renewed: dict[str, str]) -> None:
        """An issuer may honour a refresh token only once, so kubectl must find the new one in the file."""
        # A mounted kubeconfig is read-only, and this process holds the new token anyway.
        with suppress(OSError, DeschedulerError, StopIteration, KeyError):
            saved = documents(self._user.file)
            users = (entry for document in saved for entry in document.get("users") or ())
            entry = next(entry for entry in users if entry and entry.get("name") == self._user.name)
            entry["user"]["auth-provider"]["config"].update(renewed)
            replace_file(self._user.file, yaml.safe_dump_all(saved, sort_keys=False))
