"""What is wrong in the simulated fleet."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from benchmarks.fleet.store import Collection, moment
from benchmarks.fleet.world import BINDINGS, CLUSTERS, DEPLOYMENTS, SEARCHED, SECRETS, WORKS, World, account_token
from benchmarks.measuring import Root
from fixtures.faults.shell import Json
from tests.support.api_server import encoded
from tests.support.servers import filtered_port

COPY_DIFFERS = "propagation.copy-differs"
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_APISERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


def _turn_false(item: Json, kind: str, reason: str, message: str) -> None:
    [condition] = [condition for condition in item["status"]["conditions"] if condition["type"] == kind]
    condition.update(status="False", reason=reason, message=message)


def plant(world: World) -> set[Root]:
    """Breaks three members and four workloads, spread from the first page of the lists to the last."""
    return _break_members(world) | _break_workloads(world) | _edit_copy(world)


def _break_members(world: World) -> set[Root]:
    lists, names = world.karmada.lists, list(world.members)
    expiring, unsearched, partial = names[1], names[len(names) // 2 + 1], names[-2]

    soon = datetime.now(UTC) + timedelta(days=3)
    token = world.members[expiring].token = account_token(f"karmada-{expiring}", exp=int(soon.timestamp()))
    lists[SECRETS].edit(("karmada-cluster", expiring))["data"]["token"] = encoded(token.encode())

    leave_out_of_search(world, {unsearched})

    inside = world.members[partial].lists
    inside[_APISERVICES] = Collection(
        [
            {
                "metadata": {"name": "v1beta1.metrics.k8s.io", "creationTimestamp": moment(0)},
                "spec": {"group": "metrics.k8s.io", "version": "v1beta1"}
                | {"service": {"namespace": "kube-system", "name": "metrics-server", "port": 443}},
                "status": {"conditions": [{"type": "Available", "status": "False", "reason": "ServiceNotFound"}]},
            }
        ]
    )
    cluster = lists[CLUSTERS].edit(("", partial))
    _turn_false(cluster, "CompleteAPIEnablements", "Partial", "might collect partial APIEnablements")
    return {
        ("member.token-expiring", expiring),
        ("search.member-missing", unsearched),
        ("member.apiservice-unavailable", "v1beta1.metrics.k8s.io"),
    }


def _break_workloads(world: World) -> set[Root]:
    lists, workloads = world.karmada.lists, world.workloads
    suspended, stuck, refused = workloads[0], workloads[len(workloads) // 2], workloads[-1]

    lists[BINDINGS].edit(suspended.binding)["spec"]["suspension"] = {"scheduling": True}

    work = lists[WORKS].edit(stuck.work(stuck.members[0]))["metadata"]
    work.update(deletionTimestamp=moment(stuck.number), finalizers=["example.com/audit"])

    message = 'Failed to apply all manifests (0/1): admission webhook "images.example.com" denied the request: no'
    hook = {"name": "images.example.com", "clientConfig": {"url": "https://images.example.com/"}}
    metadata = {"name": "images", "creationTimestamp": moment(0)}
    world.members[refused.members[-1]].lists[_WEBHOOKS] = Collection([{"metadata": metadata, "webhooks": [hook]}])
    binding = lists[BINDINGS].edit(refused.binding)
    binding["status"]["aggregatedStatus"][-1] = {"clusterName": refused.members[-1], "appliedMessage": message}
    _turn_false(binding, "FullyApplied", "FullyAppliedFailed", "Failed to apply all works")
    _turn_false(lists[WORKS].edit(refused.work(refused.members[-1])), "Applied", "AppliedFailed", message)
    return {
        ("propagation.scheduling-suspended", suspended.name),
        ("propagation.deletion-stuck", work["name"]),
        ("admission.webhook-denies", "images"),
    }


def _edit_copy(world: World) -> set[Root]:
    """Only the member shows this one."""
    edited = world.workloads[1]
    copy = world.members[edited.members[0]].lists[DEPLOYMENTS].edit((edited.namespace, edited.name))
    copy["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example.com/hotfix:1"
    owned = {"f:spec": {"f:template": {"f:spec": {"f:containers": {"f:image": {}}}}}}
    copy["metadata"]["managedFields"].append({"manager": "kubectl-set", "time": moment(1000), "fieldsV1": owned})
    return {(COPY_DIFFERS, edited.name)}


def leave_out_of_search(world: World, members: set[str]) -> None:
    searched = world.karmada.lists[SEARCHED]
    for key in [key for key in searched.keys() if key[1].partition(" ")[2] in members]:  # noqa: SIM118
        searched.remove(key)


def black_hole(world: World, names: list[str], stack: ExitStack) -> None:
    """Their ports drop every packet, and Karmada's proxy waits for them. Karmada has noticed every second one."""
    noticed = names[::2]
    for name in names:
        world.members[name].is_black_hole = True
        cluster = world.karmada.lists[CLUSTERS].edit(("", name))
        cluster["spec"]["apiEndpoint"] = f"https://{stack.enter_context(filtered_port())}"
        if name in noticed:
            _turn_false(cluster, "Ready", "ClusterNotReachable", "cluster is not reachable")
    leave_out_of_search(world, set(noticed))
