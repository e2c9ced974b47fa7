"""Finds the Karmada install: its API among the targets, and its components in the host."""

import re
from dataclasses import dataclass

from doctor import HOST, MAIN, Address, Evidence, Skip, derived, kube
from doctor.kube import Component
from doctor_karmada.access.forward_proxy import karmada_as_proxy

# These also run where Karmada's control plane does not.
_ELSEWHERE = ("karmada-agent", "karmada-operator", "karmada-scheduler-estimator")

Release = tuple[int, int]


@dataclass(eq=False)
class Install:
    components: list[Component]

    def running(self, program: str) -> list[Component]:
        return [component for component in self.components if component.program == program]

    @property
    def api_server(self) -> Component | None:
        return next(iter(self.running("kube-apiserver")), None)

    @property
    def releases(self) -> dict[Component, Release]:
        """By image tag, for those of Karmada's own programs whose tag is a release."""
        own = [c for c in self.components if is_karmada_program(c)]
        tags = {c: re.search(r":v?(\d+)\.(\d+)\.\d+[^/]*$", c.container.image) for c in own}
        return {component: (int(tag[1]), int(tag[2])) for component, tag in tags.items() if tag}


def is_karmada_program(component: Component) -> bool:
    return component.program.startswith("karmada-") and component.program not in _ELSEWHERE


async def karmada_programs(see: Evidence, cluster: str) -> list[Component]:
    return list(filter(is_karmada_program, await kube.components(see, cluster)))


@derived
async def main_is_karmada(see: Evidence) -> bool:
    """The host can tell while the API is down, or has lost its CRDs."""
    if await see.optional(kube.is_karmada(see, MAIN)):
        return True
    server = await see.optional(kube.api_server_of(see, MAIN))
    if server and any(c.namespace == server.namespace for c in await karmada_programs(see, HOST)):
        return True
    return await kube.is_karmada(see, MAIN)


async def applies(see: Evidence) -> None:
    if not (targets := kube.distinct_targets(see)):
        raise Skip("no cluster was given")
    if any([await karmada_as_proxy(see, target.cluster) for target in targets]):
        return
    if await main_is_karmada(see):
        return
    for target in targets:
        if await kube.is_karmada(see, target.cluster) or await karmada_programs(see, target.cluster):
            return
    raise Skip("this is not Karmada, and Karmada does not run here")


async def identify(see: Evidence) -> str | None:
    if not kube.distinct_targets(see):
        return None
    if await main_is_karmada(see):
        return "karmada"
    if len(kube.distinct_targets(see)) == 1 and await karmada_programs(see, MAIN):
        return HOST
    return MAIN if HOST in see.targets else None


async def karmada_api(see: Evidence) -> str:
    """The cluster that is Karmada's API."""
    if not await main_is_karmada(see):
        raise Skip("needs Karmada's own API: give its kubeconfig as --kubeconfig")
    return MAIN


@derived
async def find_install(see: Evidence) -> Install:
    """The components of the Karmada that the main target is: those whose kubeconfigs lead to its API server."""
    has_host = len(kube.distinct_targets(see)) > 1
    if not has_host and await main_is_karmada(see):
        raise Skip("Karmada's pods run in another cluster: give --host-kubeconfig")
    host = HOST if has_host and not await see.optional(karmada_programs(see, MAIN)) else MAIN
    programs = await karmada_programs(see, host)
    namespaces = {component.namespace for component in programs}
    servers = [server for server in await kube.hosted_api_servers(see, host) if server.namespace in namespaces]
    server = await kube.api_server_of(see, MAIN) or (servers[0] if len(servers) == 1 else None)
    if not programs or (not server and len(servers) > 1):
        raise Skip(
            "several Karmadas run in the host"
            if programs
            else "no Karmada pod runs in the cluster of --host-kubeconfig"
        )
    if not server:
        return Install(programs)
    managers = [
        c for c in await kube.components(see, host) if c.program == "kube-controller-manager" and not c.is_static
    ]
    return Install([server, *[c for c in programs + managers if await _belongs_to(see, c, server, servers)]])


async def _belongs_to(see: Evidence, component: Component, server: Component, servers: list[Component]) -> bool:
    file = await see.optional(kube.stored_file(see, component, component.flags.get("kubeconfig")))
    address = file and file.content.kubeconfig and Address.parse(file.content.kubeconfig.server)
    wanted = address and await kube.service_name(
        see, component.cluster, address.host, address.port, component.namespace
    )
    backend = wanted and await kube.follow(see, wanted, component.cluster)
    if backend and (reached := [c for c in backend.components if c in servers or c is server]):
        return server in reached
    return component.namespace == server.namespace
