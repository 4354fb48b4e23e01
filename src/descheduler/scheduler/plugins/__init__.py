"""One file for each of kube-scheduler's plugins, and the table of them."""

from descheduler.scheduler.plugin import Plugin
from descheduler.scheduler.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from descheduler.scheduler.plugins.dynamic_resources import DynamicResources
from descheduler.scheduler.plugins.image_locality import ImageLocality
from descheduler.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from descheduler.scheduler.plugins.node_affinity import NodeAffinity
from descheduler.scheduler.plugins.node_declared_features import NodeDeclaredFeatures
from descheduler.scheduler.plugins.node_ports import NodePorts
from descheduler.scheduler.plugins.node_resources_fit import NodeResourcesFit
from descheduler.scheduler.plugins.node_unschedulable import NodeUnschedulable
from descheduler.scheduler.plugins.node_volume_limits import NodeVolumeLimits
from descheduler.scheduler.plugins.pod_topology_spread import PodTopologySpread
from descheduler.scheduler.plugins.taint_toleration import TaintToleration
from descheduler.scheduler.plugins.volume_binding import VolumeBinding
from descheduler.scheduler.plugins.volume_restrictions import VolumeRestrictions
from descheduler.scheduler.plugins.volume_zone import VolumeZone

PLUGINS: tuple[type[Plugin], ...] = (
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodeDeclaredFeatures,
    NodePorts,
    NodeResourcesFit,
    DynamicResources,
    VolumeBinding,
    VolumeZone,
    NodeVolumeLimits,
    VolumeRestrictions,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
"""In the order in which they filter. Each class has the name that a KubeSchedulerConfiguration gives it."""
