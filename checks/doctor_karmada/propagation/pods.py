"""What is wrong with a pod in a member, and what can be done about an image that cannot be pulled."""

import msgspec

from doctor import REDACTED, Fix, Quote, Time, kube, shell
from doctor.kube.types import Pod, PodSpec
from doctor.text import count, listing
from doctor_karmada.propagation.scope import dig
from doctor_karmada.propagation.workload import Workload

NO_IMAGE = "ImagePullBackOff"
_STARTING = ("ContainerCreating", "PodInitializing")
_PULL_ERRORS = (NO_IMAGE, "ErrImagePull", "ErrImageNeverPull", "InvalidImageName")


def pod_error(workload: Workload, pod: Pod) -> tuple[str, Quote] | None:
    """What waiting will not cure."""
    if (crash := kube.crash_of(pod, workload.scope.now)) and crash.is_certain:
        ending = (
            f"{crash.ended.reason} with exit code {crash.ended.exit_code}, "
            f"{count(crash.status.restart_count, 'restart')}"
        )
        return "OOMKilled" if crash.ended.reason == "OOMKilled" else "CrashLoopBackOff", pod.quote(
            f"container {crash.status.name}", ending
        )
    for status in *pod.status.init_container_statuses, *pod.status.container_statuses:
        if (waiting := status.state.waiting) and waiting.reason not in _STARTING:
            reason = NO_IMAGE if waiting.reason in _PULL_ERRORS else waiting.reason
            return reason, pod.quote(f"container {status.name}", f"{waiting.reason}: {waiting.message}")
    return None


def unready_since(pod: Pod) -> Time | None:
    ready = pod.status.condition("Ready")
    return (ready and ready.last_transition_time) or pod.metadata.creation_timestamp


def _images(spec: PodSpec) -> dict[str, str]:
    return {container.name: container.image for container in (*spec.init_containers, *spec.containers)}


def _unpulled(pods: list[Pod]) -> tuple[str, str]:
    """The first such container's name and image."""
    found = (
        (status.name, _images(pod.spec).get(status.name, ""))
        for pod in pods
        for status in (*pod.status.init_container_statuses, *pod.status.container_statuses)
        if status.state.waiting and status.state.waiting.reason in _PULL_ERRORS
    )
    return next(found, ("", ""))


async def image_fix(workload: Workload, member: str, pods: list[Pod], running_on: list[str]) -> Fix | None:
    """None when the template is not what to change. `running_on` are the members where all is well."""
    name, image = _unpulled(pods)
    if not image or workload.kind.group != "apps" or not (template := await workload.see.optional(workload.document())):
        return None
    wanted = _images(msgspec.convert(dig(template, "spec", "template", "spec") or {}, PodSpec)).get(name)
    if wanted != image:
        return Fix(
            f"The template does not ask for {image}: an override for {member}, or a webhook in it, wrote that. "
            f"Correct it there, or give {member} a way to that registry."
        )
    if running_on:
        return Fix(
            f"It runs on {listing(running_on)}, so look first at {member}'s way to the registry of {image} and at its "
            "credentials. An imageOverrider can send it to a mirror."
        )
    served = (_images(pod.spec).get(name, image) for pod in pods if pod.status.is_true("Ready"))
    if earlier := next((other for other in served if other != image and REDACTED not in other), None):
        text = f"Push {image}, or go back on every member to {earlier}, which the older pods still run."
        return Fix(text, [workload.kubectl("set image", f"{name}={earlier}")])
    text = f"If {image} is right, give {member} a way to its registry. If not, set IMAGE to the right one."
    return Fix(text, [workload.kubectl("set image", shell.concat(f"{name}=", shell.variable("IMAGE")))])
