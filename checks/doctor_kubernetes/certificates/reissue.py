"""Fixes that replace one certificate or one CA in place. Keys stay as they are, so tokens and data do too."""

import re
from collections.abc import Iterable, Sequence

from doctor import Certificate, Evidence, Fix, Target, is_ip, kube
from doctor.kube import Component, StoredFile
from doctor.kube.secret_commands import encode, fetch, fetch_from_kubeconfig, into, store
from doctor.kube.types import Secret
from doctor.shell import Shell, all_of, command, concat, output_of, pipeline
from doctor.text import listing
from doctor_kubernetes.certificates.store import SERVING, Use, find_file, neighbouring_files, neighbouring_uses
from doctor_kubernetes.connections import CaBundle

CERT_MANAGER = "cert-manager.io/certificate-name"
_PLAIN_NAME = re.compile(r"[\w*.:-]+", re.ASCII)


def _subject_argument(certificate: Certificate) -> str:
    parts = [*(("O", name) for name in certificate.organizations), ("CN", certificate.common_name or "server")]
    return "".join(f"/{field}=" + re.sub(r"([\\/+])", r"\\\1", value) for field, value in parts)


def _extensions(certificate: Certificate, names: Iterable[str]) -> list[str]:
    # A comma or line break in a name would add extensions of its own.
    entries = [
        f"{'IP' if is_ip(name) else 'DNS'}:{name}" for name in dict.fromkeys(names) if _PLAIN_NAME.fullmatch(name)
    ]
    return [
        "basicConstraints=critical,CA:FALSE",
        "keyUsage=critical,digitalSignature,keyEncipherment",
        *([f"extendedKeyUsage={','.join(certificate.usages)}"] if certificate.usages else []),
        *([f"subjectAltName={','.join(entries)}"] if entries else []),
    ]


async def _authority_file(see: Evidence, near: Component, authority: Certificate) -> StoredFile | None:
    return await find_file(see, near, lambda file: file.content.certificates[:1] == (authority,))


def _backup(see: Evidence, file: StoredFile, folder: str) -> tuple[Shell, str]:
    """A second run must not overwrite the backup with what the first run stored."""
    path = f"{folder}/{file.holder.name}.{file.key}.old"
    return Shell(f"{{ {command('test', '-s', path)} || {into(fetch(see, file), path)}; }}"), path


def _edit_kubeconfig(see: Evidence, file: StoredFile, folder: str, *change: str) -> Shell:
    backup, old = _backup(see, file, folder)
    new = old.removesuffix(".old")
    edit = command("kubectl", "--kubeconfig", new, "config", *change, "--embed-certs")
    return all_of(backup, command("cp", old, new), edit, store(see, file.holder, file.key, encode(new)))


def _replace(see: Evidence, file: StoredFile, folder: str, path: str) -> Shell:
    return all_of(_backup(see, file, folder)[0], store(see, file.holder, file.key, encode(path)))


def _reloads(use: Use) -> bool:
    """API servers, controller-runtime and etcd watch their serving certificate; etcd's clients reread theirs."""
    mount = kube.mount_at(use.component.container, use.path)
    is_watched = use.flag in (SERVING, "--etcd-certfile") and bool(use.component.program)
    return is_watched and bool(mount and not mount[0].sub_path)


async def _take_effect(see: Evidence, near: Component, files: Sequence[StoredFile]) -> tuple[list[Shell], str]:
    """The commands that make the readers of these files use the new ones, and sentences about them."""
    places = {file.place for file in files}
    uses = [use for use in await neighbouring_uses(see, near) if use.file.place in places]
    stale = dict.fromkeys(use.component for use in uses if not _reloads(use))
    reloading = dict.fromkeys(use.component for use in uses if use.component not in stale)
    restarts = {component: kube.restart(see, component) for component in stale}
    text = ""
    if reloading:
        text += f" No restart is needed for {listing(c.name for c in reloading)}; the annotation hurries the kubelet."
    if restarted := [component.name for component, lines in restarts.items() if lines]:
        text += f" It restarts {listing(restarted)}."
    if left := [component.name for component, lines in restarts.items() if not lines]:
        text += f" Restart {listing(left)} yourself, once you know that its data outlives its pod."
    nudges = [line for component in reloading for line in kube.refresh_mounts(see, component)]
    return [*nudges, *(line for lines in restarts.values() for line in lines)], text


async def reissue(
    see: Evidence, near: Component, file: StoredFile, authority: Certificate | None, add_names: Sequence[str] = ()
) -> Fix:
    """Signs a new certificate for the existing key with `authority`, and stores it wherever the old one is."""
    old = file.chain[0]
    task = f"Reissue {file}" + (f" with {listing(add_names)} added to its names" if add_names else "")
    if name := file.holder.metadata.annotations.get(CERT_MANAGER):
        return Fix(f"{task}. cert-manager issues it: correct its Certificate {name}, or see why that is not renewed.")
    files = await neighbouring_files(see, near)
    key = next((f for f in files if f.content.private_key == old.public_key), file if file.content.kubeconfig else None)
    ca = authority and authority.not_after > see.now and await _authority_file(see, near, authority)
    ca_key = authority and next((f for f in files if f.content.private_key == authority.public_key), None)
    if not (key and ca and ca_key and isinstance(file.holder, Secret)):
        signer = authority.label if authority else old.issuer
        return Fix(
            f"{task}, signed by {signer}. No mounted Secret holds a usable key for that, so there is no command."
        )

    folder = f"doctor-fix-{old.fingerprint[:8]}"
    root, request, extensions, new = (f"{folder}/{name}" for name in ("ca.crt", "request.csr", "extensions", "new.crt"))
    own_key = (
        fetch_from_kubeconfig(see, key, ".users[0].user.client-key-data") if key.content.kubeconfig else fetch(see, key)
    )
    serial = concat("0x", output_of(command("openssl", "rand", "-hex", "16")))
    signing = ("-CA", root, "-CAkey", "/dev/stdin", "-set_serial", serial, "-days", "365", "-extfile", extensions)
    commands = [
        all_of(command("mkdir", "-p", "-m", "700", folder), into(fetch(see, ca), root)),
        into(command("printf", r"%s\n", *_extensions(old, [*old.names, *add_names])), extensions),
        pipeline(
            own_key,
            command("openssl", "req", "-new", "-key", "/dev/stdin", "-subj", _subject_argument(old), "-out", request),
        ),
        pipeline(fetch(see, ca_key), command("openssl", "x509", "-req", "-in", request, *signing, "-out", new)),
    ]
    verified = command("openssl", "verify", "-partial_chain", "-CAfile", root, new)
    copies = [f for f in files if f.chain[:1] == (old,) and isinstance(f.holder, Secret)]
    for copy in copies:
        if config := copy.content.kubeconfig:
            change = _edit_kubeconfig(
                see, copy, folder, "set-credentials", config.user_name, f"--client-certificate={new}"
            )
        else:
            change = _replace(see, copy, folder, new)
        commands.append(all_of(verified, change))
    own = [t for t in see.targets.values() if t.identity.certificates[:1] == (old,) and len(t.files) == 1]
    for target in own:
        change = see.kubectl(
            target.cluster,
            "config",
            "set-credentials",
            target.user_name,
            f"--client-certificate={new}",
            "--embed-certs",
        )
        commands.append(all_of(verified, _backup_kubeconfig(target, folder), change))
    restarts, restart_text = await _take_effect(see, near, copies)
    text = f"{task}, for a year. The key and the CA stay the same, so no data and no token is lost."
    text += f" Its {len(copies) - 1} other copies are replaced too." if len(copies) > 1 else ""
    text += " So is the one in your kubeconfig." if own else ""
    text += f"{restart_text} What is replaced is kept in ./{folder}.{kube.installer_caveat(file.holder)}"
    return Fix(text, [*commands, *restarts])


def _backup_kubeconfig(target: Target, folder: str) -> Shell:
    return command("cp", target.files[0], f"{folder}/{target.cluster}.kubeconfig.old")


async def replace_authority(
    see: Evidence, near: Component, trust: StoredFile | CaBundle | Target, authority: Certificate | None
) -> Fix:
    """Makes a client trust `authority`."""
    source = authority and await _authority_file(see, near, authority)
    if not (authority and source):
        return Fix("Put the CA that signed the server's certificate there. No mounted Secret holds it.")
    folder = f"doctor-fix-{authority.fingerprint[:8]}"
    root = f"{folder}/ca.crt"
    text = f"Replace it with {source}, which signed the certificate. What is replaced is kept in ./{folder}."
    prepare = all_of(command("mkdir", "-p", "-m", "700", folder), into(fetch(see, source), root))
    fetched = command("test", "-s", root)
    if isinstance(trust, CaBundle):
        backup = into(kube.kubectl_on(see, trust.owner, "get", "-o", "yaml"), f"{folder}/{trust.owner.name}.old.yaml")
        # One sed expression fills in every place, so the line stays short however many webhooks there are.
        patch = kube.compact([{"op": "add", "path": pointer, "value": "CA_BUNDLE"} for pointer in trust.pointers])
        fill = command("sed", concat("s|CA_BUNDLE|", output_of(encode(root)), "|g"))
        apply = kube.kubectl_on(see, trust.owner, "patch", "--type=json", "--patch-file=/dev/stdin")
        change = pipeline(command("printf", "%s", patch), fill, apply)
        return Fix(text + kube.installer_caveat(trust.owner), [prepare, all_of(fetched, backup, change)])
    if isinstance(trust, Target):
        change = see.kubectl(
            trust.cluster,
            "config",
            "set-cluster",
            trust.cluster_name,
            f"--certificate-authority={root}",
            "--embed-certs",
        )
        backups = [_backup_kubeconfig(trust, folder)] if len(trust.files) == 1 else []
        return Fix(
            f"{text} If the install is newer than the kubeconfig, its login is stale too.",
            [prepare, all_of(fetched, *backups, change)],
        )
    if not isinstance(trust.holder, Secret):
        return Fix(f"Replace it with {source}, which signed the certificate.")
    if config := trust.content.kubeconfig:
        change = _edit_kubeconfig(
            see, trust, folder, "set-cluster", config.cluster_name, f"--certificate-authority={root}"
        )
    else:
        change = _replace(see, trust, folder, root)
    restarts, restart_text = await _take_effect(see, near, [trust])
    return Fix(text + restart_text + kube.installer_caveat(trust.holder), [prepare, all_of(fetched, change), *restarts])
