"""The Secrets, ConfigMaps and files that control-plane pods need."""

import posixpath
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from doctor import Evidence, Finding, Fix, Link, Problem, Quote, Severity, check, kube
from doctor.karmada.fixes.rollback import roll_back
from doctor.karmada.fixes.workloads import flags_fix, template_fix
from doctor.kube import Component
from doctor.kube.files import Source, mount_at, serving_paths, sources_at, variable_sources, volume_sources
from doctor.kube.types import DataHolder, Pod, PodSpec
from doctor.text import listing
from doctor_kubernetes.pods.causes import NOT_READY
from doctor_kubernetes.pods.crashes import CRASH_LOOP
from doctor_kubernetes.pods.placement import STALLED_ROLLOUT, UNSCHEDULABLE
from doctor_kubernetes.pods.restoring import restore, restore_key
from doctor_kubernetes.pods.running import control_plane_workloads

REFERENCE_MISSING = Problem(
    "pod.reference-missing",
    severity=Severity.FAIL,
    why="A pod cannot start without its Secrets and ConfigMaps. A pod that already runs keeps running, but its "
    "replacement will not start.",
    fix="Create the Secret, ConfigMap or key that the error names, in the pod's namespace.",
    signatures=[r"MountVolume.SetUp failed for volume .* (?:not found|non-existent)", r"couldn't find key \S+ in"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
FILE_NOT_MOUNTED = Problem(
    "pod.file-not-mounted",
    severity=Severity.FAIL,
    why="The flag names a file, but no volume is mounted there, and control-plane images hold no such files.",
    fix="Mount the Secret or ConfigMap that holds {file}, or correct the flag that names the file.",
    speakers=["karmada-*", "apiserver", "etcd"],
    signatures=[
        r"(?:open|stat) (?P<file>/(?!proc/|sys/|run/|etc/systemd/|root/|home/|Users/|opt/cni/)\S+): "
        r"no such file or directory"
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)

_READS_A_FILE = re.compile(r"(?!log-file).*(?:file|kubeconfig|-config)")
_IN_EVERY_POD = ("/var/run/secrets/kubernetes.io/", "/etc/ssl/", "/dev/", "/proc/", "/tmp/")


@dataclass(frozen=True)
class _Need:
    source: Source
    key: str | None
    setting: str


def file_flags(component: Component) -> list[tuple[str, str]]:
    """The files that the program cannot start without, each with its flag."""
    found = [(name, path) for name, path in component.flags.items() if _READS_A_FILE.fullmatch(name)]
    # Other programs make up a certificate when their --cert-dir is empty.
    if component.program == "karmada-webhook":
        found += [("cert-dir", path) for path in serving_paths(component) if path]
    return [(name, path) for name, path in found if path.startswith("/") and "$(" not in path]


def _needs(component: Component) -> Iterator[_Need]:
    containers = component.spec.containers + component.spec.init_containers
    # The kubelet does not even look at a volume that no container mounts.
    mounted = {mount.name for container in containers for mount in container.volume_mounts}
    for volume in component.spec.volumes:
        for source in volume_sources(volume) if volume.name in mounted else ():
            if not source.reference.optional:
                keys = [item.key for item in source.reference.items]
                yield from (_Need(source, key, f"volume {volume.name}") for key in [None, *keys])
    for name, path in file_flags(component):
        sources, relative_path = sources_at(component, path)
        if len(sources) == 1 and not sources[0].reference.optional:
            yield _Need(sources[0], sources[0].key_at(relative_path) or relative_path, f"--{name}")
    for container in containers:
        for source, variable in variable_sources(container):
            if not source.reference.optional:
                yield _Need(source, source.reference.key or None, f"env {variable}" if variable else "envFrom")


def _symptoms(component: Component) -> list[Link]:
    return [CRASH_LOOP.on(component), NOT_READY.on(component), UNSCHEDULABLE.on(component, STALLED_ROLLOUT)]


@check(for_each=control_plane_workloads)
async def pod_references_exist(component: Component, see: Evidence) -> AsyncIterator[Finding]:
    """Every Secret, ConfigMap and key that a control-plane pod needs exists."""
    for need in _needs(component):
        holder = await need.source.read(see, component)
        subject = need.source.kind.named(component.cluster, need.source.name, component.namespace)
        if not holder:
            summary, key, state = f"{subject} does not exist", "", "not found"
            fix = await _undo(see, component, need) or await restore(see, component, need.source)
        elif need.key and need.key not in holder.described:
            summary, key, state = f"{subject} has no key {need.key}", need.key, f"has {listing(holder.described, 20)}"
            fix = await _undo(see, component, need) or await restore_key(see, component, need.source, holder, need.key)
        else:
            continue
        is_running = await see.optional(kube.serving_pods(see, component))
        yield REFERENCE_MISSING.found(
            subject,
            f"{summary}; {component} "
            + ("still runs, but could not start again" if is_running else "needs it to start"),
            evidence=[
                component.owner.quote(need.setting, f"needs {need.key or subject}"),
                Quote(str(subject), component.cluster, state),
            ],
            fix=fix,
            severity=Severity.WARN if is_running else None,
            discriminator=key,
            # Several keys go missing at once when the wrong Secret is mounted, or the right one was replaced.
            explained_by=[REFERENCE_MISSING.on(subject)] if holder and _lacks_several(component, holder) else [],
            explains=_symptoms(component),
        )


def _lacks_several(component: Component, holder: DataHolder) -> bool:
    needed = {need.key for need in _needs(component) if need.key and need.source.name == holder.name}
    return len(needed - holder.described.keys()) > 1


def _running(component: Component, spec: PodSpec) -> Component:
    """The component as it would be with another pod spec."""
    return Component(Pod(metadata=component.owner.metadata, spec=spec))


async def _undo(see: Evidence, component: Component, need: _Need) -> Fix | None:
    """Only to a revision that did without it, and only when no pod has shown that this one works."""

    def is_needed(spec: PodSpec) -> bool:
        return any((n.source.name, n.key) == (need.source.name, need.key) for n in _needs(_running(component, spec)))

    if any(is_needed(pod.spec) for pod in await see.optional(kube.serving_pods(see, component)) or ()):
        return None
    return await roll_back(see, component, is_needed, "what it mounts or reads")


async def _undo_flag(see: Evidence, component: Component, flag: str, path: str) -> Fix | None:
    def is_unmounted(spec: PodSpec) -> bool:
        earlier = _running(component, spec)
        return (flag, path) in file_flags(earlier) and not mount_at(earlier.container, path)

    return await roll_back(see, component, is_unmounted, "what it mounts or reads")


@check(for_each=control_plane_workloads)
async def pod_files_are_mounted(component: Component, see: Evidence) -> AsyncIterator[Finding]:
    """Every file that a control-plane flag names lies inside a mount."""
    pods = await kube.pods_of(see, component)
    is_running = await kube.serving_pods(see, component)
    # A pod may have mounts that were injected, and so are not in the template.
    containers = [
        component.container,
        *(c for pod in pods for c in pod.spec.containers if c.name == component.container.name),
    ]
    for name, path in file_flags(component):
        if path.startswith(_IN_EVERY_POD) or any(mount_at(container, path) for container in containers):
            continue
        # The image of a program that we do not know may well hold the file.
        if not component.program and not any(path in line.text for line in await kube.recent_log(see, component)):
            continue
        mounts = listing(mount.mount_path for mount in component.container.volume_mounts)
        yield FILE_NOT_MOUNTED.found(
            component,
            f"--{name} of {component} names {path}, which is outside every mount",
            evidence=[component.quote_flag(name), component.owner.quote("mounts", mounts)],
            fix=await _undo_flag(see, component, name, path) or await _repoint(see, component, name, path),
            severity=Severity.WARN if is_running else None,
            discriminator=name,
            explains=_symptoms(component),
        )


async def _repoint(see: Evidence, component: Component, flag: str, path: str) -> Fix:
    for mount in component.container.volume_mounts if flag != "cert-dir" else ():
        candidate = posixpath.join(mount.mount_path, posixpath.basename(path))
        if await see.optional(kube.stored_file(see, component, candidate)):
            return flags_fix(
                see, component, f"Use {candidate}, where a file of that name is mounted.", {flag: candidate}
            )
    return template_fix(see, component, f"Mount a volume that holds {path}, or correct the flag.", None)
