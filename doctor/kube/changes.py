"""kubectl commands for fixes that change or restart a workload."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import timedelta

from doctor.evidence.evidence import Evidence
from doctor.evidence.objects import ApiObject
from doctor.evidence.scrub import REDACTED
from doctor.kube.component import Component
from doctor.kube.files import mount_at
from doctor.kube.lasting import installer_caveat as installer_caveat
from doctor.kube.lasting import workload_caveat
from doctor.kube.spellings import CHART_WAIT, UNSET, Aspect, Setting
from doctor.kube.types import Deployment, Job, Pod, PodSpec, ReplicaSet, Volume, VolumeMount
from doctor.model.finding import Fix
from doctor.shell import Shell, all_of, command, concat, output_of, pipeline

HOLE = "\0"
_REVISION = "deployment.kubernetes.io/revision"
_PROVEN = timedelta(days=1)
_ONE_AT_A_TIME = {"maxSurge": 0, "maxUnavailable": 1}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def compact_with(value: object, filling: Shell) -> Shell:
    """The value as one word of JSON, in which the shell puts `filling` in place of the string HOLE."""
    before, _, after = compact(value).rpartition(r'"\u0000"')
    return concat(f'{before}"', filling, f'"{after}')


def kubectl_on(see: Evidence, item: ApiObject, verb: str, *arguments: str) -> Shell:
    """kubectl with `verb`, such as "patch" or "rollout undo", applied to the object."""
    scope = ("-n", item.namespace) if item.namespace else ()
    return see.kubectl(item.read_from, *scope, *verb.split(), f"{item.resource.kind.lower()}/{item.name}", *arguments)


def json_patch(see: Evidence, item: ApiObject, *operations: dict[str, object]) -> Shell:
    return kubectl_on(see, item, "patch", "--type=json", "-p", compact(operations))


def create(see: Evidence, cluster: str, manifest: dict[str, object]) -> Shell:
    return pipeline(command("printf", "%s", compact(manifest)), see.kubectl(cluster, "create", "-f", "-"))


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


def _data_mount(etcd: Component) -> VolumeMount | None:
    mount = mount_at(etcd.container, etcd.flags.get("data-dir", "/"))
    return mount[0] if mount else None


def data_volume(etcd: Component) -> Volume | None:
    """None when nothing is mounted there, or a StatefulSet's claim is."""
    mount = _data_mount(etcd)
    return next((volume for volume in etcd.spec.volumes if mount and volume.name == mount.name), None)


def loses_data_on_restart(component: Component) -> bool:
    """Whether this is an etcd whose data lives in its pod, or on whichever node that happens to be."""
    if component.program != "etcd":
        return False
    mount, volume = _data_mount(component), data_volume(component)
    is_pinned = component.spec.node_selector or component.spec.node_name or "nodeAffinity" in component.spec.affinity
    return not mount or bool(volume and (volume.empty_dir is not None or (volume.host_path and not is_pinned)))


def restart(see: Evidence, component: Component) -> list[Shell]:
    """None for a pod that nothing would replace, or whose data would go with it."""
    if isinstance(component.owner, Pod | Job) or loses_data_on_restart(component):
        return []
    if component.replicas > 1:
        return [kubectl_on(see, component.owner, "rollout restart"), *roll_out(see, component)]
    if _blocks_own_successor(component) and (delete := _on_pods(see, component, "delete")):
        return delete
    return [kubectl_on(see, component.owner, "rollout restart")]


def _stops_a_pod_first(deployment: Deployment, replicas: int) -> bool:
    """Whether its strategy makes room by itself, as that of the chart's API server does."""
    strategy = deployment.spec.strategy
    spare = re.fullmatch(r"(\d{1,9})(%?)", str(strategy.rolling_update.get("maxUnavailable", "25%")))
    # A share is rounded down, but one pod goes in any case when none may be added.
    may_lack_one = spare and int(spare[1]) * (replicas if spare[2] else 100) >= 100
    return strategy.type == "Recreate" or bool(may_lack_one) or strategy.rolling_update.get("maxSurge") in (0, "0%")


def roll_out(see: Evidence, component: Component) -> list[Shell]:
    """What must follow a change to the pod template, where the old pod would keep the new one from starting."""
    owner = component.owner
    if not isinstance(owner, Deployment) or not _blocks_own_successor(component):
        return []
    if _stops_a_pod_first(owner, component.replicas):
        return []
    if component.replicas > 1:
        patch = compact({"spec": {"strategy": {"rollingUpdate": _ONE_AT_A_TIME}}})
        return [kubectl_on(see, owner, "patch", "--type=merge", "-p", patch)]
    return [kubectl_on(see, owner, "scale", f"--replicas={count}") for count in (0, component.replicas)]


def template_fix(see: Evidence, component: Component, text: str, change: Shell | None, *settings: Setting) -> Fix:
    """A fix that changes these settings of the pod template with `change`, and sees the change through."""
    caveat = workload_caveat(component, *settings)
    if component.is_static:
        return Fix(
            f"{text} This is a static pod: edit its file in /etc/kubernetes/manifests on {component.spec.node_name}."
        )
    if loses_data_on_restart(component):
        return Fix(f"{text} That replaces its pod, which can take etcd's data with it: save a snapshot first.{caveat}")
    if not change or isinstance(component.owner, Pod):
        return Fix(text + caveat)
    follow_up = roll_out(see, component)
    gap = " Its pods repel each other, so an old one is stopped first." if follow_up else ""
    return Fix(text + gap + caveat, [change, *follow_up])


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


def flags_fix(see: Evidence, component: Component, text: str, flags: Mapping[str, str]) -> Fix:
    """A fix that sets these flags, given by name without dashes."""
    changes = [set_flag(see, component, name, value) for name, value in flags.items()]
    change = all_of(*filter(None, changes)) if all(changes) else None
    return template_fix(see, component, text, change, *(Setting(Aspect.FLAG, v, name) for name, v in flags.items()))


def _differences(now: Component, before: PodSpec) -> list[Setting]:
    """The settings that a return to the earlier pod spec changes."""
    then = Component(Pod(metadata=now.owner.metadata, spec=before))
    places = [(c.spec.node_selector, c.spec.affinity, c.spec.tolerations) for c in (now, then)]
    waits = [[init.image for init in c.spec.init_containers if init.name == CHART_WAIT] for c in (now, then)]
    changed = {
        Setting(Aspect.IMAGE, then.container.image): now.container.image != then.container.image,
        Setting(Aspect.WAIT_IMAGE): waits[0] != waits[1],
        Setting(Aspect.RESOURCES): now.container.resources != then.container.resources,
        Setting(Aspect.PLACEMENT): places[0] != places[1],
    }
    flags = [name for name in then.flags | now.flags if now.flags.get(name) != then.flags.get(name)]
    return [*filter(changed.get, changed), *(Setting(Aspect.FLAG, then.flags.get(name, UNSET), name) for name in flags)]


async def roll_back(see: Evidence, component: Component, aspect: Callable[[PodSpec], object], what: str) -> Fix | None:
    """A return to the revision before this one, when that differed in the `aspect` at fault."""
    owner = component.owner
    if not isinstance(owner, Deployment):
        return None
    done = owner.status.condition("Progressing")
    # A revision that has long worked is not what broke, and the one before it may be an older release.
    if done and done.reason == "NewReplicaSetAvailable" and see.now - (done.last_update_time or see.now) > _PROVEN:
        return None
    replica_sets = (
        await see.optional(see.list(component.cluster, ReplicaSet, component.namespace, allow_partial=True)) or ()
    )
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
    text = f"The last rollout changed {what}. Go back to revision {earlier}."
    return template_fix(see, component, text, undo, *_differences(component, revisions[earlier]))
