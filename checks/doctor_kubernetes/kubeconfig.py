"""The kubeconfigs that the user gave, and the credentials in them."""

from collections.abc import AsyncIterator
from datetime import timedelta

from doctor import (
    HERE,
    Credentials,
    Defect,
    DefectKind,
    Evidence,
    Failure,
    FailureKind,
    Finding,
    Fix,
    Identity,
    Outage,
    Problem,
    Quote,
    Severity,
    Skip,
    Target,
    Unavailable,
    check,
    kube,
)
from doctor.text import duration, listing, timestamp
from doctor_kubernetes.scope import api_targets

FILE_MISSING = Problem(
    "kubeconfig.file-missing",
    severity=Severity.FAIL,
    why="A kubeconfig may keep its CA, certificate, key and token in other files, found relative to the kubeconfig "
    "itself. A copy of the kubeconfig alone leaves them behind.",
    signatures=[
        r"unable to read (?:client-cert|client-key|certificate-authority) (?P<file>\S+)"
        r"(?: for \S+ due to open \S+ no such file)?"
    ],
)
ENTRY_MISSING = Problem(
    "kubeconfig.entry-missing",
    severity=Severity.FAIL,
    why="A context joins a cluster entry and a user entry by name. With either missing, kubectl falls back to "
    "localhost:8080 or asks for a user name.",
    signatures=[
        r"context was not found for specified context(?:: (?P<context>[\w@./:-]+))?",
        r'context "(?P<context>[^"]+)" does not exist',
        r"The connection to the server localhost:8080",
        r"no configuration has been provided",
    ],
)
INVALID = Problem(
    "kubeconfig.invalid",
    severity=Severity.FAIL,
    why="Clients refuse a kubeconfig whose settings contradict each other or cannot be decoded.",
    signatures=[r"specifying a root certificates file with the insecure flag is not allowed"],
)
PLUGIN_FAILED = Problem(
    "kubeconfig.plugin-failed",
    severity=Severity.FAIL,
    why="The kubeconfig gets its credential by running a program. Without its answer no request can be made.",
    signatures=[
        r"getting credentials: exec: executable (?P<plugin>\S+) (?:not found|failed)",
        r"exec plugin: invalid apiVersion",
    ],
)
KEY_MISMATCH = Problem(
    "kubeconfig.key-mismatch",
    severity=Severity.FAIL,
    why="A client certificate works only with the key that it was issued for.",
    signatures=[r"tls: private key (?:type )?does not match public key"],
)
EXPIRED = Problem(
    "kubeconfig.credential-expired",
    severity=Severity.FAIL,
    why="The API server answers an expired certificate or token with a bare 401.",
    symptoms=[r"You must be logged in to the server", r"the server has asked for the client to provide credentials"],
)
EXPIRING = Problem(
    "kubeconfig.credential-expiring",
    severity=Severity.WARN,
    why="Nothing renews a client certificate that is written into a kubeconfig.",
)
NOT_YET_VALID = Problem(
    "kubeconfig.credential-not-yet-valid",
    severity=Severity.FAIL,
    why="The certificate was issued by a machine whose clock is ahead of the API server's.",
)
REJECTED = Problem(
    "kubeconfig.credential-rejected",
    severity=Severity.FAIL,
    why="The API server does not recognise the credential. It gives no reason to the client, only to its own log.",
    signatures=[r"You must be logged in to the server", r"the server has asked for the client to provide credentials"],
)
IMPERSONATION_DENIED = Problem(
    "kubeconfig.impersonation-denied",
    severity=Severity.FAIL,
    why="The kubeconfig's `as` settings go with every request, and need the `impersonate` verb.",
    signatures=[r'User "(?P<user>[^"]+)(?<!karmada-impersonator)" cannot impersonate'],
)

_PROBLEMS = {
    DefectKind.LISTED_FILE_MISSING: FILE_MISSING,
    DefectKind.FILE_MISSING: FILE_MISSING,
    DefectKind.ENTRY_MISSING: ENTRY_MISSING,
    DefectKind.INVALID: INVALID,
}
_RENEW_OIDC = "A token of an oidc auth-provider needs none: any kubectl command renews it."
_GET_A_NEW_ONE = "Get a fresh kubeconfig from the cluster's administrator or installer."


def _defect_fix(see: Evidence, target: Target, defect: Defect) -> Fix:
    if defect.kind is DefectKind.LISTED_FILE_MISSING:
        return Fix("kubectl passes over it in silence. Correct the path in KUBECONFIG, or take it out.")
    if defect.kind is DefectKind.FILE_MISSING:
        return Fix(
            "Copy the files here too, or export the kubeconfig with `kubectl config view --flatten` at its origin."
        )
    if defect.field.lower().endswith("_proxy"):
        return Fix(f"Correct the environment variable {defect.field}.")
    if defect.kind is DefectKind.INVALID:
        return Fix(f"Correct {defect.field} in {defect.file}.")
    if len(defect.candidates) != 1:
        return Fix(f"Define the entry, add its file to KUBECONFIG, or name one of: {listing(defect.candidates)}.")
    [name] = defect.candidates
    change = ("set-context", target.context, f"--{defect.field.rpartition('.')[2]}={name}")
    arguments = ("use-context", name) if defect.field == "current-context" else change
    return Fix(f"If {name} is the one you mean, select it.", [see.kubectl(target.cluster, "config", *arguments)])


@check(for_each=api_targets)
async def kubeconfig_is_whole(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The kubeconfig's context leads to a cluster, a user and their files."""
    if target.saved_groups:
        raise Skip("saved output has no kubeconfig")
    # A kubeconfig that was copied without its files is one fault, however many they are.
    lost = [defect for defect in target.defects if defect.kind is DefectKind.FILE_MISSING]
    for defect in (defect for defect in target.defects if defect not in lost[1:]):
        is_harmless = defect.kind is DefectKind.LISTED_FILE_MISSING
        place = "environment" if defect.field.lower().endswith("_proxy") else "kubeconfig"
        yield _PROBLEMS[defect.kind].found(
            target.kubeconfig_subject,
            f"{defect.field}: {defect.detail}" if is_harmless else f"In the {place}, {defect.field} {defect.detail}",
            evidence=[Quote(f"{d.file} {d.field}", HERE, d.detail) for d in (lost if defect in lost else [defect])],
            fix=_defect_fix(see, target, defect),
            severity=Severity.INFO if is_harmless else None,
            discriminator=defect.file if is_harmless else defect.field,
            blocks=[] if is_harmless else [Outage(target.cluster)],
        )


def _user(target: Target, text: str) -> Quote:
    return Quote(f"user {target.user_name or '(none)'} in {listing(target.files)}", HERE, text)


@check(for_each=api_targets)
async def credentials_work(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The kubeconfig's credentials are current, and the API server accepts them."""
    subject, outage = target.kubeconfig_subject, [Outage(target.cluster)]
    identity = await see.attempt(Credentials(target.cluster))
    if isinstance(identity, Failure):
        if identity.kind is not FailureKind.PLUGIN:
            raise Unavailable(identity)
        yield PLUGIN_FAILED.found(
            subject,
            f"The credential plugin {target.plugin} gave no credential",
            evidence=[_user(target, identity.detail)],
            fix=Fix(
                "The doctor gives plugins no terminal. Set interactiveMode to IfAvailable, and log in with kubectl."
                if "interactiveMode" in identity.detail
                else "Install the plugin or log in to its provider. kubectl shows its prompts.",
                [see.kubectl(target.cluster, "get", "--raw", "/version")],
            ),
            blocks=outage,
        )
        return

    if identity.certificates and identity.private_key != (certificate := identity.certificates[0]).public_key:
        yield KEY_MISMATCH.found(
            subject,
            f"The key of user {target.user_name} does not belong to its certificate",
            evidence=[_user(target, f"certificate {certificate.label}; key {(identity.private_key or '')[:8]}")],
            fix=Fix(f"Put back the key that the certificate was issued for. {_GET_A_NEW_ONE}"),
            blocks=outage,
        )
        return

    answer = await see.optional(see.http(target.cluster, "/apis"))
    is_accepted = answer is not None and answer.status == 200
    out_of_date = [finding async for finding in _dates(see, target, identity, is_accepted)]
    for finding in out_of_date:
        yield finding
    if any(finding.severity is Severity.FAIL for finding in out_of_date):
        return

    answer = await see.http(target.cluster, "/apis")
    refusal = Quote("GET /apis", HERE, f"HTTP {answer.status}: {kube.status_message(answer)}")
    if answer.status == 403 and "cannot impersonate" in answer.body:
        yield IMPERSONATION_DENIED.found(
            subject,
            f"User {target.user_name} may not act as {target.impersonates}",
            evidence=[_user(target, f"as: {target.impersonates}"), refusal],
            fix=Fix(
                "Remove `as` and `as-groups` from the user, or have the `impersonate` verb granted for those names."
            ),
            blocks=outage,
        )
    elif answer.status == 401 or (answer.status == 403 and "system:anonymous" in answer.body):
        summary, text = _rejection(target, identity)
        yield REJECTED.found(
            subject, summary, evidence=[_user(target, text), refusal], fix=Fix(_GET_A_NEW_ONE), blocks=outage
        )
    elif answer.status != 200:
        await kube.api_groups(see, target.cluster)


def _rejection(target: Target, identity: Identity) -> tuple[str, str]:
    refuses = f"{target.address} rejects"
    if target.server.startswith("http://"):
        return f"{refuses} the request: credentials are never sent over plain HTTP", f"server {target.server}"
    if identity.certificates:
        certificate = identity.certificates[0]
        return (
            f"{refuses} the client certificate of {target.user_name}: it is from a CA that the server does not "
            "trust, or a proxy in between ends TLS",
            f"certificate {certificate.subject}, issued by {certificate.issuer}",
        )
    if identity.has_token:
        claims = f"a token for {identity.token.subject} from {identity.token.issuer}" if identity.token else "a token"
        return f"{refuses} the token of {target.user_name}: it was revoked, or is for another cluster", claims
    return f"{refuses} the request: the context has no certificate or token", "no certificate and no token"


async def _dates(see: Evidence, target: Target, identity: Identity, is_accepted: bool) -> AsyncIterator[Finding]:
    # The server's clock decides, and a handshake shows it even when this machine's is too wrong for a request.
    served = await see.optional(kube.served_by(see, target))
    offset = served.clock_offset if served else None
    now = await kube.cluster_time(see, target.cluster) if offset is None else see.now + timedelta(seconds=offset)
    certificate = identity.certificates[0] if identity.certificates else None
    ends = {
        "client certificate": certificate and certificate.not_after,
        "token": identity.token and identity.token.expires,
    }
    fix = Fix(f"Log in to the provider of {target.plugin} again." if target.plugin else _GET_A_NEW_ONE)
    for what, end in ends.items():
        if not end:
            continue
        evidence = [_user(target, f"{what} valid until {timestamp(end)}")]
        if end < now:
            yield EXPIRED.found(
                target.kubeconfig_subject,
                f"The {what} of user {target.user_name} expired {duration(now - end)} ago",
                evidence=evidence,
                fix=fix if target.plugin or what != "token" else Fix(f"{_GET_A_NEW_ONE} {_RENEW_OIDC}"),
                # With both a certificate and a token, one is enough.
                severity=Severity.WARN if is_accepted else None,
                discriminator=what,
                blocks=[] if is_accepted else [Outage(target.cluster)],
            )
        elif what != "token" and not target.plugin and end < now + timedelta(days=see.options.expiry_warning_days):
            summary = f"The {what} of user {target.user_name} expires in {duration(end - now)}"
            yield EXPIRING.found(target.kubeconfig_subject, summary, evidence=evidence, fix=fix)
    if certificate and certificate.not_before > now and not is_accepted:
        yield NOT_YET_VALID.found(
            target.kubeconfig_subject,
            f"The client certificate of user {target.user_name} is valid only in "
            f"{duration(certificate.not_before - now)}",
            evidence=[_user(target, f"valid from {timestamp(certificate.not_before)}")],
            fix=Fix(
                "Correct the clock that is wrong, the issuer's or the server's, and have the certificate reissued."
            ),
            blocks=[Outage(target.cluster)],
        )
