"""The host's kubeconfig, given where Karmada's was meant."""

from collections.abc import AsyncIterator

from doctor import (
    HOST,
    MAIN,
    Address,
    Evidence,
    Finding,
    Fix,
    Problem,
    Quote,
    Severity,
    Skip,
    Target,
    check,
    kube,
    shell,
)
from doctor.kube import Component
from doctor.text import listing
from doctor_karmada.install import karmada_programs, main_is_karmada

HOST_GIVEN = Problem(
    "karmada.host-kubeconfig-given",
    severity=Severity.WARN,
    why="Karmada has an API server of its own, which runs as pods in a host cluster. The host's API knows no Clusters "
    "and no policies, and whatever is applied to it is never propagated.",
    signatures=[
        r"could not find the requested resource \(\w+ clusters\.cluster\.karmada\.io",
        r"doesn't have a resource type \W+(?:clusters|\w*propagationpolic\w+)",
        r"no matches for kind \W+\w+\W+ in version \W+\w+\.karmada\.io",
    ],
)
NOT_KARMADA = Problem(
    "karmada.other-kubeconfig-given",
    severity=Severity.WARN,
    why="--kubeconfig should lead to Karmada's own API. This cluster neither is Karmada nor runs it.",
)

_INIT_KUBECONFIG = "/etc/karmada/karmada-apiserver.config"


@check
async def kubeconfig_is_karmadas(see: Evidence) -> AsyncIterator[Finding]:
    """--kubeconfig leads to Karmada's API, not to the cluster that hosts it."""
    if see.targets[MAIN].saved_groups:
        raise Skip("saved output has no kubeconfig")
    if await main_is_karmada(see):
        return
    target, programs = see.targets[MAIN], await karmada_programs(see, MAIN)
    evidence = [Quote("API discovery", MAIN, "has no policy.karmada.io")]
    if not programs:
        summary = f"Context {target.context} is neither Karmada nor its host"
        fix = Fix("Give Karmada's kubeconfig as --kubeconfig, and its host's as --host-kubeconfig.")
        yield NOT_KARMADA.found(target.kubeconfig_subject, summary, evidence=evidence, fix=fix)
        return
    evidence.append(
        Quote(f"workloads in {listing(c.namespace for c in programs)}", MAIN, listing(c.name for c in programs))
    )
    yield HOST_GIVEN.found(
        target.kubeconfig_subject,
        f"Context {target.context} is the cluster that hosts Karmada, not Karmada; it is checked as the host",
        evidence=evidence,
        fix=await _right_kubeconfig(see, target, programs),
    )


def target_flags(target: Target, prefix: str = "", context: str = "") -> list[str]:
    file = [f"--{prefix}kubeconfig", *target.files] if len(target.files) == 1 else []
    return [*file, f"--{prefix}context", context or target.context]


def check_command(see: Evidence, *more: str, with_host: bool = False) -> shell.Shell:
    """`doctor check` on this run's Karmada. `with_host` asks for the host even when this run had none."""
    unknown_main = ["--kubeconfig", shell.variable("KARMADA_KUBECONFIG")]
    main = target_flags(see.targets[MAIN]) if MAIN in see.targets else unknown_main
    unknown_host = ["--host-kubeconfig", shell.variable("HOST_KUBECONFIG")] if with_host else []
    host = target_flags(see.targets[HOST], "host-") if HOST in see.targets else unknown_host
    return shell.command("doctor", "check", *main, *host, *more)


async def _right_kubeconfig(see: Evidence, target: Target, programs: list[Component]) -> Fix:
    as_host = target_flags(target, "host-")
    if HOST in see.targets and await see.optional(kube.is_karmada(see, HOST)):
        return Fix(
            "The two are swapped.", [shell.command("doctor", "check", *target_flags(see.targets[HOST]), *as_host)]
        )
    servers = [s for s in await kube.hosted_api_servers(see, MAIN) if s.namespace == programs[0].namespace]
    ports = [
        port for s in servers for port in kube.outside_ports(s, await see.optional(kube.services_of(see, s)) or [])
    ]
    others = [context for context in target.contexts if context.server != target.server]
    fitting = [c for c in others if (address := Address.parse(c.server)) and address.port in ports]
    fitting = fitting or [context for context in others if "karmada" in context.name and "host" not in context.name]
    if len(fitting) == 1:
        line = shell.command("doctor", "check", *target_flags(target, context=fitting[0].name), *as_host)
        return Fix(f"Context {fitting[0].name} ({fitting[0].server}) looks like Karmada's.", [line])
    if any("karmada.io/bootstrapping" in server.owner.metadata.labels for server in servers):
        text = f"karmadactl init wrote Karmada's kubeconfig to {_INIT_KUBECONFIG}, on the machine where it ran."
        return Fix(text, [shell.command("doctor", "check", "--kubeconfig", _INIT_KUBECONFIG, *as_host)])
    files = [await see.optional(kube.stored_file(see, c, c.flags.get("kubeconfig"))) for c in programs]
    where = next((f" The host keeps one as {file}; its server may need replacing." for file in files if file), "")
    line = shell.command("doctor", "check", "--kubeconfig", shell.variable("KARMADA_KUBECONFIG"), *as_host)
    return Fix(f"Give Karmada's kubeconfig too.{where}", [line])
