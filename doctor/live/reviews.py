"""Self-reviews: POSTs that an API server answers and never stores."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from doctor.evidence.failure import FailureKind, Unavailable, unavailable
from doctor.evidence.logins import Permission, User
from doctor.evidence.questions import Route
from doctor.evidence.scrub import Scrubber
from doctor.live.api import Api, refusal

T = TypeVar("T")


class _UserInfo(Struct):
    username: str
    groups: list[str] = []


class _Identified(Struct, rename="camel"):
    user_info: _UserInfo


class _Decided(Struct):
    allowed: bool


async def _review(api: Api, route: Route, api_version: str, kind: str, spec: object, status: type[T]) -> T:
    body = {"apiVersion": api_version, "kind": kind} | ({"spec": spec} if spec else {})
    response = await api.request(route, f"/apis/{api_version}/{kind.lower()}s", method="POST", json=body)
    if response.status not in (200, 201):
        raise refusal(response, kind)
    try:
        return msgspec.convert(msgspec.json.decode(response.body, type=dict).get("status"), status)
    except (ValueError, RecursionError):
        raise unavailable(FailureKind.GARBLED, f"the answer is not a {kind}") from None


async def who_am_i(api: Api, route: Route, scrub: Scrubber) -> User:
    try:
        status = await _review(api, route, "authentication.k8s.io/v1", "SelfSubjectReview", None, _Identified)
    except Unavailable as error:
        if error.failure.kind is not FailureKind.NOT_SERVED:
            raise
        status = await _review(api, route, "authentication.k8s.io/v1beta1", "SelfSubjectReview", None, _Identified)
    return User(scrub(status.user_info.username), tuple(map(scrub, status.user_info.groups)))


async def can_i(api: Api, route: Route, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    attributes = msgspec.structs.asdict(permission) | {"resource": resource, "subresource": subresource}
    spec = {"resourceAttributes": attributes}
    return (await _review(api, route, "authorization.k8s.io/v1", "SelfSubjectAccessReview", spec, _Decided)).allowed
