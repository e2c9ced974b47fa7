"""kubectl commands for fixes that change or restart a workload."""

import json
from collections.abc import Callable
from datetime import timedelta

from doctor.evidence.evidence import Evidence
from doctor.evidence.objects import ApiObject
from doctor.evidence.scrub import REDACTED
from doctor.kube.component import Component
from doctor.kube.files import mount_at
from doctor.kube.types import Deployment, Pod, PodSpec, ReplicaSet
from doctor.model.finding import Fix
from doctor.shell import Shell, command, concat, output_of, pipeline

_REVISION = "deployment.kubernetes.io/revision"
_PROVEN = timedelta(days=1)
_ONE_AT_A_TIME = {"maxSurge": 0, "maxUnavailable": 1}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def kubectl_on(see: Evidence, item: ApiObject, verb: str, *arguments: str) -> Shell:
    """kubectl with `verb`, such as "patch" or "rollout undo", applied to the object."""
    scope = ("-n", item.namespace) if item.namespace else ()
    return see.kubectl(item.read_from, *scope, *verb.split(), f"{item.resource.kind.lower()}/{item.name}", *arguments)


def json_patch(see: Evidence, item: ApiObject, *operations: dict[str, object]) -> Shell:
    return kubectl_on(see, item, "patch", "--type=json", "-p", compact(operations))


def create(see: Evidence, cluster: str, manifest: dict[str, object]) -> Shell:
    return pipeline(command("printf", "%s", compact(manifest)), see.kubectl(cluster, "create", "-f", "-"))


def installer_caveat(item: ApiObject) -> str:
    """A sentence for fixes that edit an object which its installer will write again."""
    manager = item.metadata.labels.get("app.kubernetes.io/managed-by", "")
    if manager == "Helm":
        return " Helm manages this object: make the same change in the release's values, or an upgrade undoes it."
    if manager.endswith("operator"):
        return f" {manager} manages this object: make the same change in its custom resource, or it may undo this."
    return ""


def _blocks_own_successor(component: Component) -> bool:
    """karmadactl init forbids two replicas on a node, so with no spare node a rolling update never ends."""
    return bool(
        component.spec.affinity.get("podAntiAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    )


def _on_pods(see: Evidence, component: Component, verb: str, *arguments: str) -> list[Shell]:
    if isinstance(component.owner, Pod):
        return [kubectl_on(see, component.owner, verb, *arguments)]
    selector = ",".join(f"{key}={value}" for key, value in component.owner.spec.selector.match_labels.items())
    line = see.kubectl(component.cluster, "-n", component.namespace, verb, "pod", "-l", selector, *arguments)
    return [line] if selector else []


def refresh_mounts(see: Evidence, component: Component) -> list[Shell]:
    """Any change to a pod makes the kubelet update its Secret volumes now, and not within the next two minutes."""
    stamp = concat("fleet-doctor/refreshed=", output_of(command("date", "+%s")))
    return _on_pods(see, component, "annotate", "--overwrite", stamp)


def loses_data_on_restart(component: Component) -> bool:
    """Whether this is an etcd whose data lives in its pod, or on whichever node that happens to be."""
    if component.program != "etcd":
        return False
    mount = mount_at(component.container, component.flags.get("data-dir", "/"))
    volume = next((v for v in component.spec.volumes if mount and v.name == mount[0].name), None)
    is_pinned = component.spec.node_selector or component.spec.node_name or "nodeAffinity" in component.spec.affinity
    return not mount or bool(volume and (volume.empty_dir is not None or (volume.host_path and not is_pinned)))


def restart(see: Evidence, component: Component) -> list[Shell]:
    """None for a pod that nothing would replace, or whose data would go with it."""
    if isinstance(component.owner, Pod) or loses_data_on_restart(component):
        return []
    if component.replicas > 1:
        return [kubectl_on(see, component.owner, "rollout restart"), *roll_out(see, component)]
    if _blocks_own_successor(component) and (delete := _on_pods(see, component, "delete")):
        return delete
    return [kubectl_on(see, component.owner, "rollout restart")]


def roll_out(see: Evidence, component: Component) -> list[Shell]:
    """What must follow a change to the pod template, where the old pod would keep the new one from starting."""
    owner = component.owner
    if not isinstance(owner, Deployment) or not _blocks_own_successor(component):
        return []
    if owner.spec.strategy.type == "Recreate" or owner.spec.strategy.rolling_update == _ONE_AT_A_TIME:
        return []
    if component.replicas > 1:
        patch = compact({"spec": {"strategy": {"rollingUpdate": _ONE_AT_A_TIME}}})
        return [kubectl_on(see, owner, "patch", "--type=merge", "-p", patch)]
    return [kubectl_on(see, owner, "scale", f"--replicas={count}") for count in (0, component.replicas)]


def template_fix(see: Evidence, component: Component, text: str, change: Shell | None) -> Fix:
    """A fix that changes the pod template with `change`, and sees the change through."""
    if component.is_static:
        return Fix(
            f"{text} This is a static pod: edit its file in /etc/kubernetes/manifests on {component.spec.node_name}."
        )
    if loses_data_on_restart(component):
        return Fix(f"{text} That replaces its pod, which can take etcd's data with it: save a snapshot first.")
    if not change or isinstance(component.owner, Pod):
        return Fix(text + installer_caveat(component.owner))
    follow_up = roll_out(see, component)
    gap = " Its pods repel each other, so an old one is stopped first." if follow_up else ""
    return Fix(text + gap + installer_caveat(component.owner), [change, *follow_up])


def set_flag(see: Evidence, component: Component, name: str, value: str) -> Shell | None:
    """A patch that sets the flag, or None when the command line is a script or the flag comes from the environment."""
    container = component.container
    root = f"/spec/template/spec/containers/{component.spec.containers.index(container)}"
    for field, words in ("args", container.args), ("command", container.command):
        for index in reversed(range(len(words))):
            if words[index] == f"--{name}" and index + 1 < len(words):
                index, word = index + 1, value
            elif words[index].startswith(f"--{name}="):
                word = f"--{name}={value}"
            else:
                continue
            path = f"{root}/{field}/{index}"
            guard: list[dict[str, object]] = [{"op": "test", "path": path, "value": words[index]}]
            replace: dict[str, object] = {"op": "replace", "path": path, "value": word}
            return json_patch(see, component.owner, *([] if REDACTED in words[index] else guard), replace)
    field = "args" if container.args else "command"
    if name in component.flags or "-c" in container.command + container.args or not getattr(container, field):
        return None
    return json_patch(see, component.owner, {"op": "add", "path": f"{root}/{field}/-", "value": f"--{name}={value}"})


async def roll_back(see: Evidence, component: Component, aspect: Callable[[PodSpec], object], what: str) -> Fix | None:
    """A return to the revision before this one, when that differed in the `aspect` at fault."""
    owner = component.owner
    if not isinstance(owner, Deployment):
        return None
    done = owner.status.condition("Progressing")
    # A revision that has long worked is not what broke, and the one before it may be an older release.
    if done and done.reason == "NewReplicaSetAvailable" and see.now - (done.last_update_time or see.now) > _PROVEN:
        return None
    replica_sets = await see.optional(see.list(component.cluster, ReplicaSet, component.namespace)) or ()
    revisions = {
        int(number): replica_set.spec.template.spec
        for replica_set in replica_sets
        if any(parent.uid == owner.metadata.uid for parent in replica_set.metadata.owner_references)
        and (number := replica_set.metadata.annotations.get(_REVISION, "")).isdecimal()
    }
    # A restart makes a revision too, so those equal to the present one are passed over.
    earlier = max((number for number, spec in revisions.items() if spec != component.spec), default=None)
    if earlier is None or aspect(revisions[earlier]) == aspect(component.spec):
        return None
    undo = kubectl_on(see, owner, "rollout undo", f"--to-revision={earlier}")
    return template_fix(see, component, f"The last rollout changed {what}. Go back to revision {earlier}.", undo)
