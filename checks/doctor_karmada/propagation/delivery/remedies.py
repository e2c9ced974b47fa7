"""Fixes for a member that has an object of the same name, or lacks the namespace."""

from doctor import Fix, kube
from doctor.karmada.members.commands import member_kubectl
from doctor.karmada.types.clusters import Cluster
from doctor.kube.fixes.objects import file_name, save
from doctor_karmada.model.workload import Workload


async def take_over(workload: Workload, members: list[Cluster]) -> Fix:
    see, backups = workload.see, []
    for member in members:
        read = (await member_kubectl(see, member))("get", *workload.reference, "-o", "yaml")
        name = file_name(see, member.name, workload.kind.plural, *filter(None, [workload.namespace]), workload.name)
        backups.append(save(read, f"./{name}.yaml"))
    contents = ", with all that the Namespace holds" if workload.kind.kind == "Namespace" else ""
    return workload.edit_template(
        "Rename one of the two objects if they are different things. If they are the same, let Karmada manage the "
        "member's object. The commands save the member's object here, and the template then overwrites it, replicas "
        f"included. Deleting the template later deletes that object too{contents}.",
        *backups,
        workload.kubectl("annotate", "--overwrite", "work.karmada.io/conflict-resolution=overwrite"),
    )


async def create_namespace(workload: Workload, members: list[Cluster]) -> Fix:
    see, manifest = workload.see, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": workload.namespace}}
    creations = [kube.create(see, await member_kubectl(see, member), manifest) for member in members]
    return workload.retry("Create the namespace there, and have Karmada try again.", *creations)
