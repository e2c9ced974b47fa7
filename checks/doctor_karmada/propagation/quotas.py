"""A FederatedResourceQuota that refuses a binding, whether the scheduler or an edit asks for more."""

import re

from doctor import MAIN, Fix, Problem, Severity, Subject, kube
from doctor_karmada.propagation.workload import Fault, Workload

QUOTA_EXCEEDED = Problem(
    "propagation.quota-exceeded",
    severity=Severity.FAIL,
    why="With FederatedQuotaEnforcement, karmada-webhook refuses a binding that would exceed a FederatedResourceQuota.",
    signatures=[r"FederatedResourceQuota\(\S+\) exceeded for resource"],
    confirm="why {kind}/{name} [-n {namespace}]",
)

_QUOTA = re.compile(r"FederatedResourceQuota\((\S+)/(\S+)\) exceeded for resource (\S+): requested sum (\S+), limit")


def blame(workload: Workload, fault: Fault, message: str, then: str) -> bool:
    """Makes the quota that the message names the fault's cause. False when it names none."""
    if not (quota := _QUOTA.search(message)):
        return False
    namespace, name, resource, needed = quota.groups()
    raised = kube.compact({"spec": {"overall": {resource: needed}}})
    patch = workload.see.kubectl(
        MAIN, "-n", namespace, "patch", f"federatedresourcequota/{name}", "--type=merge", "-p", raised
    )
    fault.problem, fault.discriminator = QUOTA_EXCEEDED, ""
    fault.cause = Subject(MAIN, "policy.karmada.io", "FederatedResourceQuota", namespace, name)
    fault.summary += f": it would exceed the {resource} of FederatedResourceQuota {name}"
    fault.fix = Fix(f"Ask for less, or raise the quota to {needed}.", [patch, then])
    fault.brief = f"over quota {name}"
    return True
