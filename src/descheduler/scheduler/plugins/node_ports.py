"""Two pods on a node cannot have the same host port."""

from __future__ import annotations

from functools import cached_property, partial

from descheduler.cluster.pods import HostPort, Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.what_if import View

ANY_ADDRESS = "0.0.0.0"


class NodePorts(Plugin):
    def filters(self, template: Template, view: View) -> Filters:
        for port in template.spec.host_ports:
            takes = partial(_takes, port)
            users = self.what_if.tally(port, partial(filter, takes, self._users), takes)
            yield f"host port {port.port} is taken", users.on_nodes(view) == 0

    @cached_property
    def _users(self) -> list[Template]:
        return [template for template in self.cluster.replicas if template.spec.host_ports]


def _takes(port: HostPort, template: Template) -> bool:
    same_port = (own for own in template.spec.host_ports if (own.port, own.protocol) == (port.port, port.protocol))
    return any(own.ip == port.ip or ANY_ADDRESS in (own.ip, port.ip) for own in same_port)
