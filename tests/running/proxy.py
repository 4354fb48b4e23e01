"""A loopback proxy in front of the lab's API server. It records requests, and lets a test step in."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = "hang up before the server gets the request"
LOSE_ANSWER = "hang up after the server has answered"
PASSED_ON = ("Content-Type", "Content-Encoding", "Retry-After")


@dataclass
class Request:
    method: str
    path: str
    body: dict | None
    token: str
    at: float
    status: int = 0

    @property
    def evicts(self):
        """The name of the pod, if this is an eviction."""
        *_, name, last = self.path.partition("?")[0].split("/")
        return name if last == "eviction" else None


def refusal(code, message, retry_after=None, causes=()):
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": code}
    status["details"] = {"causes": [{"reason": cause} for cause in causes]}
    return code, {"Retry-After": str(retry_after)} if retry_after else {}, json.dumps(status).encode()


class Proxy(ThreadingHTTPServer):
    """`intercept(request)` runs first. It may block, and may return HANG_UP, LOSE_ANSWER or a `refusal`."""

    daemon_threads = False
    request_queue_size = 128

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lab = lab
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.kubeconfig = lab.write_kubeconfig(lab.dir / "proxied-kubeconfig", lab.token, server=self.url)
        self.requests = []
        self.intercept = lambda request: None
        self.closing = threading.Event()
        self.watches_flow = threading.Event()
        self.watches_flow.set()
        self.sockets = set()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(lab.dir / "tls.crt", lab.dir / "tls.key")
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,))
        self._thread.start()

    @property
    def evictions(self):
        return [request for request in self.requests if request.evicts]

    def get_request(self):
        plain, peer = super().get_request()
        connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self.sockets.add(connection)
        return connection, peer

    def cut(self):
        for connection in list(self.sockets):
            self.sockets.discard(connection)
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self._thread.join()
        self.closing.set()
        self.watches_flow.set()
        self.cut()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.upstream = http.client.HTTPSConnection(
            "127.0.0.1", self.server.lab.port, context=self.server.lab.api.context
        )
        with suppress(OSError, http.client.HTTPException):
            super().handle()
        self.upstream.close()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        request = Request(self.command, self.path, json.loads(body) if body else None, token, time.monotonic())
        self.server.requests.append(request)
        action = self.server.intercept(request)
        if isinstance(action, tuple):
            request.status, headers, answer = action
            self.start_answer(request.status, {**headers, "Content-Type": "application/json"})
            self.send_chunk(answer)
            self.send_chunk(b"")
            return
        if action == HANG_UP:
            raise ConnectionAbortedError
        self.upstream.request(self.command, self.path, body or None, dict(self.headers))
        self.server.sockets.add(self.upstream.sock)
        if self.server.closing.is_set():
            raise ConnectionAbortedError
        with self.upstream.getresponse() as reply:
            request.status = reply.status
            self.start_answer(reply.status, {name: reply.headers[name] for name in PASSED_ON})
            if action == LOSE_ANSWER:
                raise ConnectionAbortedError
            while data := reply.read1(1 << 16):
                if "watch=" in self.path:
                    self.server.watches_flow.wait()
                self.send_chunk(data)
        self.send_chunk(b"")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def start_answer(self, status, headers):
        self.send_response_only(status)
        for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *_):
        pass
