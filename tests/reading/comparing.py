"""Clusters compare by identity, so tests compare what they hold."""

import msgspec


def contents(cluster):
    objects = [(type(each).__name__, msgspec.to_builtins(each, order="deterministic")) for each in cluster.objects()]
    return {
        "objects": sorted(objects, key=lambda each: (each[0], each[1]["name"], str(each[1]))),
        "replicas": [[str(pod) for pod in pods] for pods in cluster.replicas.values()],
        "unread": cluster.unread,
        "usage": cluster.usage,
    }
