"""A bound volume's node affinity. Where a volume that is not bound yet will be, nobody can say."""

from __future__ import annotations

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.objects import STORAGE_KINDS, Kind, Volume
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.what_if import View


def volumes_of(cluster: Cluster, template: Template) -> list[Volume]:
    claims = (cluster.claims.get((template.namespace, name)) for name in template.spec.claims)
    return [volume for claim in claims if claim and (volume := cluster.volumes.get(claim.volume))]


class VolumeBinding(Plugin):
    def unknown(self, template: Template) -> str | None:
        for kind in STORAGE_KINDS if template.spec.attaches_volumes else ():
            if kind in self.cluster.unread:
                return f"it has a claim, and {kind} objects could not be read"
        if template.spec.inline_drivers and Kind.CSI_NODE in self.cluster.unread:
            return f"it has a CSI volume, and {Kind.CSI_NODE} objects could not be read"
        for name in template.spec.claims:
            claim = self.cluster.claims.get((template.namespace, name))
            if claim is None:
                return f"its claim {name} was not found"
            if claim.deleting:
                return f"its claim {name} is being deleted, and would go with it"
            if not claim.volume:
                return f"its claim {name} is not bound"
            if claim.volume not in self.cluster.volumes:
                return f"the volume of its claim {name} was not found"
        return None

    def filters(self, template: Template, view: View) -> Filters:
        for volume in volumes_of(self.cluster, template):
            if volume.node_terms is not None:
                yield f"volume {volume.name} cannot be mounted there", self.table.matching_any(volume.node_terms)

    def reaches_beyond_a_node(self, template: Template) -> bool:
        return bool(template.spec.claims)
