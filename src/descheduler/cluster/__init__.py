"""Kubernetes objects, cut down to what decisions need, and the indexed Cluster."""
