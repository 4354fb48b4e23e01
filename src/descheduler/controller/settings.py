"""How a run is set up: the flags, checked and grouped. Durations are in seconds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ElectionSettings:
    namespace: str
    name: str
    lease_duration: float
    renew_deadline: float
    retry_period: float


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    address: str
    port: int
    metrics: bool = True
    cert_dir: Path | None = None
    key_pair: tuple[Path, Path] | None = None
    """The certificate, and its private key."""
    min_version: str = ""
    cipher_suites: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TracingSettings:
    endpoint: str
    ca_cert: Path | None
    service_name: str
    namespace: str
    sample_rate: float
    optional: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    policy_file: Path
    kubeconfig: str | None
    qps: float
    burst: int
    interval: float
    """0 for a single run."""
    dry_run: bool
    evictions_in_background: bool
    election: ElectionSettings | None
    serving: ServingSettings | None
    tracing: TracingSettings | None
