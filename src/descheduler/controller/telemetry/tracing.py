"""OpenTelemetry spans, sent to a collector over gRPC. The libraries are an extra, loaded only when asked for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from descheduler.controller.settings import TracingSettings
from descheduler.controller.shutdown import Shutdown
from descheduler.controller.telemetry import logs
from descheduler.errors import DeschedulerError

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

Span = Callable[[str, Mapping[str, str]], AbstractContextManager[object]]
"""Opens a span, given its name and attributes."""

_EXPORT_TIMEOUT = 3.0


def no_span(_name: str, _attributes: Mapping[str, str]) -> AbstractContextManager[object]:
    return nullcontext()


@contextmanager
def tracing(settings: TracingSettings | None, shutdown: Shutdown) -> Iterator[Span]:
    provider = None
    if settings:
        try:
            provider = _provider(settings)
        except DeschedulerError as error:
            if not settings.optional:
                raise
            logs.warning("Running without tracing", err=str(error))
    if provider is None:
        yield no_span
        return
    tracer = provider.get_tracer("sigs.k8s.io/descheduler")
    try:
        yield lambda name, attributes: tracer.start_as_current_span(name, attributes=attributes)
    finally:
        # The library's own shutdown takes no deadline, and a collector that is down must not hold up the exit.
        flush = threading.Thread(target=provider.shutdown, name="tracing", daemon=True)
        flush.start()
        flush.join(shutdown.patience(_EXPORT_TIMEOUT + 1, after_signal=1.3))


def _provider(settings: TracingSettings) -> TracerProvider:
    try:
        from grpc import ssl_channel_credentials  # type: ignore[import-untyped]
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased
    except ImportError as error:
        raise DeschedulerError(
            f"--otel-collector-endpoint needs this package's `tracing` extra, which is not installed: {error}"
        ) from error
    credentials = ssl_channel_credentials(_read_certificate(settings.ca_cert)) if settings.ca_cert else None
    exporter = OTLPSpanExporter(
        settings.endpoint, insecure=credentials is None, credentials=credentials, timeout=_EXPORT_TIMEOUT
    )
    service = {"service.name": settings.service_name, "service.namespace": settings.namespace}
    provider = TracerProvider(
        sampler=ParentBased(TraceIdRatioBased(settings.sample_rate)),
        resource=Resource.create({key: value for key, value in service.items() if value}),
        shutdown_on_exit=False,
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _read_certificate(path: Path) -> bytes:
    try:
        pem = path.read_bytes()
    except OSError as error:
        raise DeschedulerError(f"--otel-transport-ca-cert: cannot read {path}: {error.strerror}") from error
    if b"-----BEGIN CERTIFICATE-----" not in pem:
        raise DeschedulerError(f"--otel-transport-ca-cert: {path} holds no PEM certificate")
    return pem
