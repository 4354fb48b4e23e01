"""One HTTP connection, direct or through a proxy, that another thread can cut."""

from __future__ import annotations

import http.client
import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from urllib3 import HTTPHeaderDict, HTTPResponse, make_headers
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError, LocationParseError, NewConnectionError
from urllib3.exceptions import TimeoutError as UrllibTimeout
from urllib3.util import Url, parse_url

from descheduler.errors import DeschedulerError

CONNECT_TIMEOUT = 10.0
NETWORK_ERRORS = (OSError, HTTPError, http.client.HTTPException)


@dataclass(frozen=True)
class Route:
    """Where a server is, and how to get there."""

    url: Url
    proxy: Url | None = None
    tls_name: str | None = None

    @classmethod
    def to(cls, server: str, proxy: str = "", tls_name: str = "") -> Route:
        url = _address(server, "the server", "https")
        proxy = proxy or _proxy_from_environment(url)
        return cls(url, _address(proxy, "the proxy", "http") if proxy else None, tls_name or None)

    @property
    def secure(self) -> bool:
        return self.url.scheme == "https"

    def __str__(self) -> str:
        via = f" through the proxy {self.proxy.netloc}" if self.proxy else ""
        return f"{self.url.scheme}://{self.url.netloc}{via}"


def _address(text: str, what: str, default_scheme: str) -> Url:
    shown = text.rpartition("@")[2]
    try:
        url = parse_url(text if "://" in text else f"{default_scheme}://{text}")
    except LocationParseError:
        url = Url()
    if not url.host or any(char.isspace() for char in text):
        raise DeschedulerError(f"{what} {shown!r} is not a URL")
    if url.scheme not in ("http", "https"):
        raise DeschedulerError(f"{what} {shown!r} must use http or https, not {url.scheme}")
    return url


def _host(url: Url) -> str:
    return (url.host or "").strip("[]")


def _port(url: Url) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _proxy_from_environment(url: Url) -> str:
    """As in Go programs, loopback is never proxied and NO_PROXY may hold address ranges."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name, "")

    exempt = ["localhost", "127.0.0.0/8", "::1", *variable("no_proxy").lower().replace(",", " ").split()]
    return "" if any(_covers(entry, url) for entry in exempt) else variable(f"{url.scheme}_proxy")


def _covers(entry: str, url: Url) -> bool:
    host, entry = _host(url), entry.removesuffix(f":{_port(url)}").strip("[]")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry in ("*", host) or host.endswith("." + entry.lstrip("*."))


class _Cuttable(HTTPConnection):
    """Keeps a twin of its socket: TLS takes the original over, and that one is not safe to share among threads."""

    twin: socket.socket | None = None
    is_cut = False

    def _new_conn(self) -> socket.socket:
        opened = super()._new_conn()
        self.twin = opened.dup()
        if self.is_cut:
            self.twin.shutdown(socket.SHUT_RDWR)
        return opened


class _CuttableTls(_Cuttable, HTTPSConnection):
    pass


class Connection:
    """It sends each request once, and follows no redirect."""

    def __init__(self, route: Route, context: ssl.SSLContext | None) -> None:
        self.context = context
        self.used = False
        self._route = route
        self._response: HTTPResponse | None = None
        self._proxy_headers: dict[str, str] = {}
        proxy, first_hop = route.proxy, route.proxy or route.url
        options: dict[str, Any] = {}
        if proxy:
            options.update(proxy=proxy, proxy_config=ProxyConfig(context, False, None, None))
            self._proxy_headers = make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else {}
        if route.secure:
            options.update(ssl_context=context, server_hostname=route.tls_name)
        kind = _CuttableTls if route.secure or first_hop.scheme == "https" else _Cuttable
        self._http = kind(_host(first_hop), _port(first_hop), **options)
        if proxy and route.secure:
            self._http.set_tunnel(route.url.host or "", _port(route.url), self._proxy_headers, proxy.scheme or "http")

    @property
    def is_open(self) -> bool:
        return self._http.is_connected

    def send(self, method: str, path: str, headers: HTTPHeaderDict, body: bytes | None, timeout: float) -> HTTPResponse:
        """Returns once the headers are in. `timeout` bounds each wait, also those for the body."""
        url = self._route.url
        target = (url.path or "").rstrip("/") + path
        if self._route.proxy and not self._route.secure:
            target, headers = f"http://{url.netloc}{target}", headers | self._proxy_headers
        if self._http.is_closed:
            self._http.timeout = min(timeout, CONNECT_TIMEOUT)
            self._http.connect()
        self._http.timeout = timeout
        self._http.request(method, target, body, headers, preload_content=False)
        self._response = self._http.getresponse()
        return self._response

    def cut(self) -> None:
        """End whatever wait another thread is in."""
        self._http.is_cut = True
        if twin := self._http.twin:
            with suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for part in (self._response, self._http, self._http.twin):
            if part is not None:
                part.close()


def was_dropped(error: BaseException) -> bool:
    return isinstance(error, ConnectionResetError | ConnectionAbortedError | BrokenPipeError | ssl.SSLEOFError)


def describe(error: BaseException) -> str:
    """A network error in an operator's words."""
    if isinstance(error, NewConnectionError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, TimeoutError | UrllibTimeout):
        return "it did not answer in time"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message.rstrip('.')}"
    if was_dropped(error):
        return "it closed the connection"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or str(error)).lower().replace('_', ' ')}"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return "its answer was cut short, or is not HTTP"
