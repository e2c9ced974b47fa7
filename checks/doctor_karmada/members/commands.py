"""Building blocks for the commands that mend a member."""

from collections.abc import Callable, Iterable
from functools import partial

from doctor import MAIN, ApiObject, Evidence, kube
from doctor.shell import Shell, command, pipeline
from doctor_karmada.clusters import Cluster
from doctor_karmada.members.routes import given_route, given_stranger, proxy_route, why_closed

Kubectl = Callable[..., Shell]


async def own_kubectl(see: Evidence, member: Cluster) -> Kubectl:
    """With the member's own kubeconfig: that of --member, unless it is another cluster's, or else a variable."""
    return partial(see.kubectl, f"real {member.name}" if await given_stranger(see, member) else member.inside)


async def kubectl_inside(see: Evidence, member: Cluster) -> Kubectl:
    """Through Karmada's proxy where that spares the user a search for the member's kubeconfig."""
    given, proxy = given_route(see, member), proxy_route(member)
    if (not given or await why_closed(see, member, given)) and not await why_closed(see, member, proxy):
        return partial(see.kubectl, MAIN, *see.targets[MAIN].server_flags(proxy.prefix))
    return await own_kubectl(see, member)


def apply(kubectl: Kubectl, objects: Iterable[dict[str, object]], verb: tuple[str, ...] = ("apply",)) -> Shell:
    listed = kube.compact({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    return pipeline(command("printf", "%s", listed), kubectl(*verb, "-f", "-"))


def file_name(see: Evidence, *parts: str) -> str:
    return "-".join([*(part.replace("/", "_") for part in parts), f"{see.now:%Y%m%d-%H%M%S}"])


def back_up(see: Evidence, kubectl: Kubectl, item: ApiObject) -> Shell:
    """Saves the object in the working directory, for its user's eyes only. An earlier copy is never overwritten."""
    kind, scope = item.resource.kind.lower(), ("-n", item.namespace) if item.namespace else ()
    file = f"./{file_name(see, item.read_from if item.read_from != MAIN else 'karmada', kind, item.name)}.yaml"
    save = command(kubectl(*scope, "get", f"{kind}/{item.name}", "-o", "yaml"), Shell(">"), file)
    return Shell(f"(umask 077; {command('test', '-s', file)} || {save})")


def patch_spec(see: Evidence, member: Cluster, **fields: object) -> Shell:
    return kube.kubectl_on(see, member, "patch", "--type=merge", "-p", kube.compact({"spec": fields}))
