"""Spot nodes, which their cloud can take back all at once."""

from __future__ import annotations

from descheduler.cluster.nodes import Node

_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "cloud.google.com/gke-provisioning": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "kubernetes.azure.com/priority": "spot",
    "node.kubernetes.io/lifecycle": "spot",
    "node-role.kubernetes.io/spot-worker": "true",
}


def spot_label(node: Node) -> str:
    """The label that marks it as one, as `key=value`; or empty."""
    labels = node.labels
    return next((f"{key}={labels[key]}" for key, value in _LABELS.items() if labels.get(key, "").lower() == value), "")
