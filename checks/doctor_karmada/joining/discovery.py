"""How `karmadactl register` comes to trust Karmada: the address, cluster-info, the token's signature and the CA."""

from doctor import (
    HERE,
    MAIN,
    Evidence,
    Fix,
    Problem,
    Quote,
    Severity,
    Skip,
    Unavailable,
    kube,
    shell,
)
from doctor.engine.steps import Verdict
from doctor.evidence.descriptions import Certificate
from doctor.evidence.joining import BOOTSTRAP
from doctor.evidence.logins import Discover, Signature
from doctor.evidence.questions import Served
from doctor.evidence.target import Address
from doctor.kube.bootstrap import (
    CLUSTER_INFO,
    Flaw,
    certificate_obstacle,
    connection_failure,
    endpoint,
    info_obstacle,
    pins,
    published,
    quote_certificate,
    served,
)
from doctor.kube.trust import anchor
from doctor.kube.types import ConfigMap
from doctor.text import listing
from doctor_karmada.access.forward_proxy import names_karmada
from doctor_karmada.control_plane.advertised import readvertise
from doctor_karmada.control_plane.kubeconfig import check_command
from doctor_karmada.joining import bootstrap
from doctor_karmada.joining.karmada import NOT_KARMADA
from doctor_karmada.joining.member_address import ADDRESS_UNUSABLE
from doctor_karmada.joining.plan import Plan
from doctor_karmada.members.endpoint_fixes import is_loopback

ENDPOINT_MALFORMED = Problem(
    "joining.endpoint-malformed",
    severity=Severity.FAIL,
    why="`register` puts https:// before its argument. Given a URL, it dials a host named `https` until it times out.",
    fix="Give Karmada's address as HOST:PORT, with no https://.",
    speakers=["karmadactl"],
    signatures=[r"dial tcp: lookup https\b.{0,80}"],
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
)
ANONYMOUS_REFUSED = Problem(
    "joining.anonymous-refused",
    severity=Severity.FAIL,
    why="`register` reads cluster-info before it trusts the server with its token, so it sends no credentials.",
    fix="Start karmada-apiserver with --anonymous-auth=true, and let system:anonymous get kube-public/cluster-info.",
    signatures=[r"couldn't validate the identity of the API Server: .{0,100}(?:provide credentials|Unauthorized)"],
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
    speakers=["karmadactl"],
)
CA_HASH_WRONG = Problem(
    "joining.ca-hash-wrong",
    severity=Severity.FAIL,
    why="`register` trusts the CA in cluster-info only when --discovery-token-ca-cert-hash is `sha256:` and the hash "
    "of its public key. A reinstalled Karmada has a new CA.",
    fix="Print the command again with `karmadactl token create --print-register-command`, against Karmada's "
    "kubeconfig.",
    signatures=[
        r"none of the public keys .* are pinned",
        r"invalid discovery token CA certificate hash",
        r"invalid hash, expected .format:hex-value|expected a \d+ byte SHA-256 hash",
    ],
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
    speakers=["karmadactl"],
)
CERTIFICATE_REFUSED = Problem(
    "joining.karmada-certificate-refused",
    severity=Severity.FAIL,
    why="`register` reads cluster-info unverified at first, and then again with TLS verified against the CA in it "
    "and the dialled address. It retries with no message. An address behind NAT is in no certificate unless it "
    "was named at install time.",
    fix="Dial an address that karmada-apiserver's certificate has, or issue the certificate again with the address "
    "that you dial.",
    signatures=[r"couldn't validate the identity of the API Server: .*x509: "],
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
    speakers=["karmadactl"],
)
ADVERTISED_UNREACHABLE = Problem(
    "joining.advertised-address-unreachable",
    severity=Severity.WARN,
    why="After discovery, karmadactl before v1.16 (and before v1.15.3, v1.14.6 and v1.13.10) leaves the address that "
    "it was given for the one in cluster-info, and hands that one to the agent.",
    fix="Use karmadactl v1.16 or later, or put an address that the member reaches into kube-public/cluster-info.",
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
)


def _known_address(see: Evidence) -> Address | None:
    return see.targets[MAIN].address if MAIN in see.targets else None


async def endpoint_is_well_formed(see: Evidence, plan: Plan) -> Verdict:
    given, address, target = plan.arguments.endpoint, endpoint(see), see.targets[BOOTSTRAP]
    evidence = [Quote("the argument", HERE, given)]
    if is_loopback(address.host):
        summary = f"The agent would dial {address}, which is its own pod"
        fix = Fix("Give an address of Karmada that the member's pods can dial.")
        return ADDRESS_UNUSABLE.found(target, summary, evidence=evidence, fix=fix)
    if "://" not in given:
        return str(address)
    plan.corrections["endpoint"] = target.server.removeprefix("https://")
    fix = Fix("Leave out the scheme, as the command below does.")
    return ENDPOINT_MALFORMED.found(target, "`register` takes HOST:PORT, not a URL", evidence=evidence, fix=fix)


async def endpoint_answers(see: Evidence, plan: Plan) -> Verdict:
    address, known = endpoint(see), _known_address(see)
    try:
        shown = await served(see)
    except Unavailable as error:
        if known and known.host == address.host and known != address:
            plan.corrections["endpoint"] = str(known)
        return connection_failure(error.failure)
    if reason := await _is_another_server(see, shown):
        if known and known != address and not is_loopback(known.host):
            plan.corrections["endpoint"] = str(known)
        return NOT_KARMADA.found(
            see.targets[BOOTSTRAP],
            f"{address} is not {'this ' if known else ''}Karmada's API, or something in front of the API ends TLS",
            evidence=[quote_certificate(see, f"{shown.chain[0].subject}, by {shown.chain[0].issuer}: {reason}")],
            fix=Fix(
                "Give the address of karmada-apiserver. karmadactl init exposes it on port 32443 of the host's nodes."
            ),
        )
    return f"{address} completes a TLS handshake"


async def is_given_karmada(see: Evidence) -> bool | None:
    """Whether the address and --karmada-kubeconfig publish the same CA. None when that cannot be told."""
    discovered = await see.optional(see.ask(Discover(BOOTSTRAP)))
    info = await see.optional(see.get(MAIN, ConfigMap, "cluster-info", "kube-public")) if MAIN in see.targets else None
    stored = info.described["kubeconfig"].kubeconfig if info and "kubeconfig" in info.described else None
    if not (stored and discovered and discovered.kubeconfig):
        return None
    return stored.authorities == discovered.kubeconfig.authorities


async def _is_another_server(see: Evidence, shown: Served) -> str | None:
    """A certificate alone proves nothing against a server whose cluster-info the token has signed."""
    discovered = await see.optional(see.ask(Discover(BOOTSTRAP)))
    if (discovered and discovered.signature is not Signature.ABSENT) or await is_given_karmada(see):
        return None
    leaf, known = shown.chain[0], see.targets.get(MAIN)
    is_karmada = await see.optional(kube.is_karmada(see, MAIN)) if known else False
    if known and known.authorities and is_karmada:
        is_known = await anchor(see, shown.chain, known.authorities)
        return None if is_known else "the CA of --karmada-kubeconfig did not issue it"
    is_plain = "kubernetes.default" in leaf.dns_names and not names_karmada(leaf) and leaf.common_name != "system:admin"
    return "none of its names is Karmada's" if is_plain else None


async def cluster_info_is_public(see: Evidence, plan: Plan) -> Verdict:
    obstacle, address = await info_obstacle(see), endpoint(see)
    if not obstacle:
        return f"holds CA {listing(ca.label for ca in (await published(see)).authorities)}"
    [said] = obstacle.evidence
    if obstacle.flaw is Flaw.INFO_MISSING:
        return bootstrap.info_missing(see, address, said, Severity.FAIL)
    if obstacle.flaw is Flaw.INFO_FORBIDDEN:
        return bootstrap.need_missing(see, bootstrap.READ_INFO, said, Severity.FAIL)
    return ANONYMOUS_REFUSED.found(
        see.targets[BOOTSTRAP],
        f"{address} takes no request without credentials",
        evidence=[said],
        fix=Fix(
            "Take --anonymous-auth=false off karmada-apiserver, which opens cluster-info, /version and the health "
            "paths to anyone. Or do without `register`: use `join`, or deploy the agent with a kubeconfig of its own."
        ),
    )


async def ca_is_pinned(see: Evidence, plan: Plan) -> Verdict:
    hashes = await pins(see)
    if not hashes.given and plan.flag("discovery-token-unsafe-skip-ca-verification") == "true":
        return "not pinned, as asked: whoever knows the token can pose as Karmada"
    if not hashes.mistake:
        return "matches the CA in cluster-info"
    if hashes.vouched:
        plan.corrections["hashes"] = ",".join(hashes.vouched)
        advice = "Use the hash in the command below. The hash belongs to the CA in --karmada-kubeconfig."
    elif hashes.is_signed:
        plan.corrections["hashes"] = ",".join(hashes.right)
        advice = "Use the hash in the command below. The token has signed that CA, so only its holders could forge it."
    else:
        plan.corrections["hashes"] = shell.variable("KARMADA_CA_HASH")
        advice = (
            "Do not copy the hash from here: nothing proves that this server is your Karmada. Set KARMADA_CA_HASH to "
            "the one that `karmadactl token create --print-register-command` prints."
        )
    return CA_HASH_WRONG.found(see.targets[BOOTSTRAP], hashes.mistake, evidence=hashes.evidence, fix=Fix(advice))


async def _same_server_at(see: Evidence, leaf: Certificate, *addresses: Address | None) -> Address | None:
    """The first of them that is in the certificate, and at which this machine is shown that certificate."""
    for address in addresses:
        if address and leaf.covers(address.host) and not is_loopback(address.host):
            shown = await see.optional(served(see, address))
            if shown and shown.chain[0].public_key == leaf.public_key:
                return address
    return None


async def _name_advice(see: Evidence, plan: Plan) -> str:
    advice = (
        f"Reissue the certificate with {endpoint(see).host} among its names; a second `init` would replace the CAs."
    )
    leaf, advertised = (await served(see)).chain[0], Address.parse((await published(see)).server)
    if other := await _same_server_at(see, leaf, advertised, _known_address(see)):
        plan.corrections["endpoint"] = str(other)
        return f"Use {other} if the member's pods can dial that address, as the command below does. If not: {advice}"
    return advice


async def certificate_verifies(see: Evidence, plan: Plan) -> Verdict:
    address = endpoint(see)
    if not (obstacle := await certificate_obstacle(see)):
        return f"holds {address.host}, and is by that CA"
    diagnose = check_command(see, "--external-address", str(address), with_host=True)
    if obstacle.flaw is Flaw.OTHER_ISSUER:
        text = "Let any proxy or load balancer in front of Karmada pass TLS through. If Karmada's CA was replaced, "
        summary = f"The CA in cluster-info did not issue the certificate of {address}"
        fix = bootstrap.publish_info(see, address).reworded(text + "publish the new one:")
    elif obstacle.flaw is Flaw.OUT_OF_DATE:
        summary = f"The certificate of {address} is out of date"
        fix = Fix(
            "Check this machine's clock. The command below prints the commands that renew the certificate:", [diagnose]
        )
    else:
        summary = f"{address.host} is not among the names in Karmada's certificate"
        fix = Fix(f"{await _name_advice(see, plan)} The command below prints the steps:", [diagnose])
    return CERTIFICATE_REFUSED.found(see.targets[BOOTSTRAP], summary, evidence=obstacle.evidence, fix=fix)


async def advertised_address_answers(see: Evidence, plan: Plan) -> Verdict:
    address, server = endpoint(see), (await published(see)).server
    advertised = Address.parse(server)
    if advertised == address:
        return "is the address that was given"
    if await _same_server_at(see, (await served(see)).chain[0], advertised):
        return f"{advertised} answers too"
    info = await see.optional(see.get(MAIN, ConfigMap, "cluster-info", "kube-public")) if MAIN in see.targets else None
    fix = await readvertise(see, info, address) if info else Fix(f"Have cluster-info advertise {address}.")
    return ADVERTISED_UNREACHABLE.found(
        CLUSTER_INFO,
        f"Karmada advertises {advertised or server}, which does not lead to Karmada from here, so an older karmadactl "
        "hangs",
        evidence=[Quote(f"{CLUSTER_INFO} server", HERE, server)],
        fix=fix.reworded(f"Use karmadactl v1.16 or later, or else: {fix.text}"),
    )


async def agent_dials(see: Evidence, plan: Plan) -> Verdict:
    raise Skip(
        f"cannot be tested from here: the member must pull the agent's image, and its pods reach {endpoint(see)}"
    )
