"""The nodes that may be lost together: a zone, a node, all spot nodes, or those of a selector."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.nodes import HOSTNAME, ZONE, Node
from descheduler.cluster.spot import spot_label
from descheduler.errors import DeschedulerError, not_found
from descheduler.policy.selector_text import parse_selector


class LossKind(StrEnum):
    """The values appear in JSON output."""

    ZONE = "zone"
    SPOT = "spot"
    NODE = "node"
    SELECTOR = "selector"


class Loss(NamedTuple):
    kind: LossKind
    selector: str
    name: str
    """Such as "the zone eu-west-1b"."""
    nodes: tuple[str, ...]


def usual_losses(cluster: Cluster) -> Iterator[Loss]:
    """Nodes that are not Ready are lost already."""
    ready = [node for node in cluster.nodes if node.ready]
    zones = defaultdict(list)
    for node in (node for node in ready if node.labels.get(ZONE)):
        zones[node.labels[ZONE]].append(node.name)
    for zone, names in sorted(zones.items()):
        yield Loss(LossKind.ZONE, f"{ZONE}={zone}", f"the zone {zone}", tuple(names))
    if spot := {node.name: label for node in ready if (label := spot_label(node))}:
        yield Loss(LossKind.SPOT, " or ".join(sorted(set(spot.values()))), "all spot nodes", tuple(spot))
    yield from map(_of_node, ready)


def loss_named(cluster: Cluster, text: str) -> Loss:
    """`text` is a node's name, or a label selector."""
    table = cluster.node_table
    if text in table.position:
        return _of_node(cluster.nodes[table.position[text]])._replace(selector=text)
    if not text.strip():
        raise DeschedulerError(f"--lose needs the name of a node, or a selector such as {ZONE}=eu-west-1b")
    try:
        selector = parse_selector(text)
    except ValueError as error:
        raise DeschedulerError(f"--lose: {error}") from None
    if not (names := tuple(node.name for node in cluster.nodes if selector.matches(node.labels))):
        if all(each.operator == "Exists" for each in selector.requirements):
            raise not_found("node", text, table.position)
        raise DeschedulerError(f"--lose: no node matches the selector {text}")
    if text == f"{ZONE}={(zone := cluster.nodes[table.position[names[0]]].labels.get(ZONE))}":
        return Loss(LossKind.ZONE, text, f"the zone {zone}", names)
    return Loss(LossKind.SELECTOR, text, f"the nodes with {text}", names)


def _of_node(node: Node) -> Loss:
    selector = f"{HOSTNAME}={node.labels[HOSTNAME]}" if HOSTNAME in node.labels else node.name
    return Loss(LossKind.NODE, selector, f"the node {node.name}", (node.name,))
