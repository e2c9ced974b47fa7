"""Why a member refuses an object that Karmada accepted, and what would make it accept."""

import re

from doctor import Fix, kube
from doctor.text import listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation import overrides
from doctor_karmada.propagation.remedies import in_member
from doctor_karmada.propagation.workload import Fault, Workload


def narrow(workload: Workload, fault: Fault, members: list[Cluster], message: str) -> None:
    """Gives the fault the fix and the cause that the member's message points to."""
    if fix := _appease(workload, members, message):
        fault.fix = fix
    elif re.search(r'User "[^"]+" cannot \w+ resource', message):
        fault.fix = Fix(
            "Give Karmada's login in the member that right. Then have Karmada try again.", fault.fix.commands
        )
        fault.explained_by = [link for member in members for link in routes.cut_off_links(member)]
    elif re.search("is invalid|cannot be handled as", message) and (
        policies := overrides.reaching(workload, members[0])
    ):
        fault.evidence = [
            *fault.evidence,
            *(policy.quote("", f"changes it for {members[0].name}") for policy in policies),
        ]
        fault.fix = Fix(
            f"Karmada found the template valid, so look first at what {listing(str(p.subject) for p in policies)} "
            "writes to the field that the message names."
        )


def _appease(workload: Workload, members: list[Cluster], message: str) -> Fix | None:
    if "field is immutable" in message or "updates to statefulset spec" in message:
        return Fix(
            "The member's object has a field that cannot be changed in place. Undo the change, or delete the member's "
            "object, with its pods and data, so that Karmada makes it anew.",
            [*(in_member(workload, member, "delete", *workload.reference) for member in members), workload.touch()],
        )
    if quota := re.search(r"exceeded quota: (\S+), requested: ([^=\s]+)=(\d+), used: \2=(\d+),", message):
        needed = int(quota[3]) + int(quota[4])
        raised = kube.compact({"spec": {"hard": {quota[2]: str(needed)}}})
        patch = in_member(
            workload,
            members[0],
            "-n",
            workload.namespace,
            "patch",
            f"resourcequota/{quota[1]}",
            "--type=merge",
            "-p",
            raised,
        )
        return Fix(
            f"Free some of {members[0].name}'s ResourceQuota {quota[1]}, or raise it to {needed}.",
            [patch, workload.touch()],
        )
    if gate := re.search(
        r"""admission webhook "[^"]+"|failed calling webhook "[^"]+"|ValidatingAdmissionPolicy '[^']+'""", message
    ):
        name = gate[0].removeprefix("failed calling ")
        text = (
            f"Satisfy the member's {name}, in the template or in an override for that member, or mend it. Then "
            "have Karmada try again."
        )
        return Fix(text, [workload.touch()])
    return None
