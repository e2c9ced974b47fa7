"""Every member must say where it is. This file also works alone, with `--plugin`."""

from collections.abc import AsyncIterator

from doctor import MAIN, ApiObject, Evidence, Fields, Finding, Fix, Problem, Resource, Severity, Skip, check, kube
from doctor.shell import concat, variable

NO_REGION = Problem(
    "acme.member-has-no-region",
    severity=Severity.WARN,
    why="Our policies spread replicas by region, and the scheduler leaves out a member that has none.",
)


class MemberSpec(Fields):
    region: str = ""


class Member(ApiObject):
    resource = Resource("cluster.karmada.io", "v1alpha1", "clusters", "Cluster")
    spec: MemberSpec | None = None


async def members(see: Evidence) -> list[Member]:
    if not await kube.is_karmada(see, MAIN):
        raise Skip("this is not a Karmada API")
    return await see.list(MAIN, Member)


@check(for_each=members)
async def members_have_a_region(member: Member, see: Evidence) -> AsyncIterator[Finding]:
    """Each member has a region."""
    if not (member.spec and member.spec.region):
        patch = concat('{"spec":{"region":"', variable("REGION"), '"}}')
        yield NO_REGION.found(
            member,
            f"{member.name} gets no workload that is spread by region",
            evidence=[member.quote("spec.region", "not set")],
            fix=Fix(
                "Set its region.", [see.kubectl(MAIN, "patch", "cluster", member.name, "--type=merge", "-p", patch)]
            ),
        )
