"""Finds, merges and resolves kubeconfigs as kubectl does. Mistakes inside one become the target's defects."""

import os
from base64 import b64decode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from doctor.evidence.describe import Describer
from doctor.evidence.kubeconfig_format import (
    MAX_KUBECONFIG_BYTES,
    ClusterEntry,
    ContextEntry,
    UserEntry,
    parse_kubeconfig,
)
from doctor.evidence.scrub import Scrubber
from doctor.evidence.target import Address, Defect, DefectKind, KubeContext, Target
from doctor.live.login import Login, read_small_file, with_scheme
from doctor.live.proxies import choose_proxy, is_proxy_url
from doctor.model.errors import BadInput, NoKubeconfig, nearest
from doctor.text import listing

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

T = TypeVar("T")


@dataclass
class _Defined(Generic[T]):
    entry: T
    file: str


@dataclass
class _Merged:
    files: list[str] = field(default_factory=list)
    missing_files: list[str] = field(default_factory=list)
    current_context: str = ""
    clusters: dict[str, _Defined[ClusterEntry]] = field(default_factory=dict)
    users: dict[str, _Defined[UserEntry]] = field(default_factory=dict)
    contexts: dict[str, _Defined[ContextEntry]] = field(default_factory=dict)

    def add(self, path: str) -> None:
        """The first file to define a name wins."""
        try:
            data = read_small_file(path, MAX_KUBECONFIG_BYTES)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        try:
            config = parse_kubeconfig(data)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        self.files.append(path)
        self.current_context = self.current_context or config.current_context
        for cluster in config.clusters:
            self.clusters.setdefault(cluster.name, _Defined(cluster.cluster, path))
        for user in config.users:
            self.users.setdefault(user.name, _Defined(user.user, path))
        for context in config.contexts:
            self.contexts.setdefault(context.name, _Defined(context.context, path))


def _merge(path: str | None) -> _Merged:
    merged = _Merged()
    if path:
        merged.add(os.path.abspath(os.path.expanduser(path)))
        return merged
    listed = [os.path.abspath(entry) for entry in os.environ.get("KUBECONFIG", "").split(os.pathsep) if entry]
    for entry in dict.fromkeys(listed or [os.path.expanduser("~/.kube/config")]):
        if os.path.exists(entry):
            merged.add(entry)
        elif listed:
            merged.missing_files.append(entry)
    return merged


def _add_in_cluster_login(merged: _Merged) -> None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "")
    token = str(SERVICE_ACCOUNT / "token")
    if host and port.isdecimal() and os.path.exists(token):
        name = merged.current_context = "in-cluster"
        cluster = ClusterEntry(f"https://{Address(host, int(port))}", certificate_authority="ca.crt")
        merged.clusters[name] = _Defined(cluster, token)
        merged.users[name] = _Defined(UserEntry(token_file=token), token)
        merged.contexts[name] = _Defined(ContextEntry(name, name), token)


def load_login(cluster: str, path: str | None, context: str | None, scrub: Scrubber, describe: Describer) -> Login:
    """Raises BadInput when a file cannot be read or parsed, or when the named context does not exist."""
    merged = _merge(path)
    if not (path or merged.contexts or merged.clusters):
        _add_in_cluster_login(merged)
    if not (merged.contexts or merged.clusters):
        if path:
            raise BadInput(f"{path}: not a kubeconfig: it defines no cluster and no context")
        places = listing(merged.files + merged.missing_files or ["~/.kube/config"])
        raise NoKubeconfig(f"no kubeconfig in {places}: give --kubeconfig FILE, or try `doctor demo`")
    if context and context not in merged.contexts:
        known = nearest(context, merged.contexts) or merged.contexts
        raise BadInput(f"{listing(merged.files)}: no context {context!r}; it has {listing(known)}")
    return _Resolver(merged, scrub, describe).resolve(cluster, context or merged.current_context)


class _Resolver:
    def __init__(self, merged: _Merged, scrub: Scrubber, describe: Describer) -> None:
        self._merged, self._scrub, self._describe = merged, scrub, describe
        self._defects = [
            Defect(DefectKind.LISTED_FILE_MISSING, path, "KUBECONFIG", f"{path} does not exist")
            for path in merged.missing_files
        ]

    def resolve(self, name: str, context_name: str) -> Login:
        merged = self._merged
        contexts = [
            KubeContext(known, self._scrub(defined.entry.server))
            for known, context in merged.contexts.items()
            if (defined := merged.clusters.get(context.entry.cluster))
        ]
        login = Login(Target(cluster=name, files=tuple(merged.files), context=context_name, contexts=tuple(contexts)))
        if context := self._entry("context", merged.contexts, context_name, listing(merged.files), "current-context"):
            entry, place = context.entry, f"contexts[{context_name}]"
            login.target = replace(
                login.target, cluster_name=entry.cluster, user_name=entry.user, namespace=entry.namespace
            )
            if cluster := self._entry("cluster", merged.clusters, entry.cluster, context.file, f"{place}.cluster"):
                self._apply_cluster(login, cluster, f"clusters[{entry.cluster}]")
            if entry.user and (user := self._entry("user", merged.users, entry.user, context.file, f"{place}.user")):
                self._apply_user(login, user, f"users[{entry.user}]")
        login.target = replace(login.target, defects=tuple(self._defects))
        return login

    def _entry(self, kind: str, known: dict[str, _Defined[T]], name: str, file: str, place: str) -> _Defined[T] | None:
        if name not in known:
            detail = f"names {kind} {name!r}, which is not defined" if name else "is not set"
            candidates = tuple(nearest(name, known) or known)
            self._defects.append(Defect(DefectKind.ENTRY_MISSING, file, place, detail, candidates))
        return known.get(name)

    def _invalid(self, file: str, place: str, detail: str) -> None:
        self._defects.append(Defect(DefectKind.INVALID, file, place, detail))

    def _material(self, file: str, place: str, path: str, data: str = "") -> bytes:
        """A value that is given inline, or as a path relative to the kubeconfig that defines it."""
        if path and data:
            self._invalid(file, place, "is given both as a file and as data")
        try:
            if data or not path:
                return b64decode("".join(data.split()), validate=True)
            path = os.path.join(os.path.dirname(file), path)
            return read_small_file(path, MAX_KUBECONFIG_BYTES)
        except ValueError:
            self._invalid(file, f"{place}-data", "is not base64")
        except OSError as error:
            # Users paste the data into the field for the path.
            shown = self._scrub(path) if len(path) < 300 else "a value too long for a path"
            self._defects.append(Defect(DefectKind.FILE_MISSING, file, place, f"names {shown}: {error.strerror}"))
        return b""

    def _apply_cluster(self, login: Login, defined: _Defined[ClusterEntry], place: str) -> None:
        entry, file = defined.entry, defined.file
        ca_field = f"{place}.certificate-authority"
        login.authority = self._material(file, ca_field, entry.certificate_authority, entry.certificate_authority_data)
        authorities = self._describe.certificates(login.authority)
        if login.authority and not authorities:
            self._invalid(file, ca_field, "holds no PEM certificate")
        if login.authority and entry.insecure_skip_tls_verify:
            self._invalid(file, ca_field, "is set together with insecure-skip-tls-verify")
        login.server = (with_scheme(entry.server) or "").rstrip("/")
        if not login.server:
            self._invalid(file, f"{place}.server", "is not an http or https URL" if entry.server else "is not set")
        login.proxy_url = entry.proxy_url
        login.target = replace(
            login.target,
            server=self._scrub(login.server),
            authorities=authorities,
            insecure=entry.insecure_skip_tls_verify,
            tls_server_name=entry.tls_server_name,
        )
        if not describe_proxy(login, self._scrub):
            self._invalid(file, login.target.proxy_source, "is not an http, https or socks5 URL")

    def _apply_user(self, login: Login, defined: _Defined[UserEntry], place: str) -> None:
        entry, file = defined.entry, defined.file
        certificate_field, key_field = f"{place}.client-certificate", f"{place}.client-key"
        defects = len(self._defects)
        login.certificate = self._material(
            file, certificate_field, entry.client_certificate, entry.client_certificate_data
        )
        login.key = self._material(file, key_field, entry.client_key, entry.client_key_data)
        # The file wins over an inline token, which stands in when the file is missing.
        token_path = os.path.join(os.path.dirname(file), entry.token_file)
        token_file = "" if entry.token and not os.path.isfile(token_path) else entry.token_file
        from_file = self._material(file, f"{place}.tokenFile", token_file).decode(errors="replace")
        provided = entry.auth_provider.config if entry.auth_provider else {}
        login.token = from_file.strip() or entry.token or provided.get("id-token", "")
        identity = self._describe.identity(login.certificate, login.key, login.token)
        self._scrub.remember(entry.password)
        if len(self._defects) == defects:
            if login.certificate and not identity.certificates:
                self._invalid(file, certificate_field, "holds no PEM certificate")
            elif login.certificate and not identity.private_key:
                self._invalid(file, key_field, "holds no unencrypted PEM key" if login.key else "is not set")
            elif not (login.token.isascii() and login.token.isprintable()):
                self._invalid(file, f"{place}.token", "holds a line break or another character that HTTP forbids")
            elif entry.auth_provider and not login.token:
                self._invalid(file, f"{place}.auth-provider", "has no id-token; use an exec plugin in its place")
        login.basic_auth = (entry.username, entry.password) if entry.username else None
        login.impersonation = _impersonation_headers(entry)
        if entry.exec and not (login.token or login.certificate or login.basic_auth):
            login.plugin = entry.exec
            if os.sep in entry.exec.command:
                login.plugin.command = os.path.join(os.path.dirname(file), entry.exec.command)
            for variable in entry.exec.env:
                self._scrub.remember_named(variable.name, variable.value)
        login.target = replace(
            login.target,
            identity=identity,
            plugin=self._scrub(login.plugin.command) if login.plugin else "",
            impersonates=entry.as_user,
            impersonates_groups=tuple(entry.as_groups),
        )


def describe_proxy(login: Login, scrub: Scrubber) -> bool:
    """Notes on the target which proxy it goes through. False when that proxy's URL is unusable."""
    if not (address := Address.parse(login.server)):
        return True
    proxy, source = choose_proxy(login.proxy_url, address, login.server.partition(":")[0])
    login.target = replace(login.target, proxy=scrub(proxy), proxy_source=source)
    return not proxy or is_proxy_url(proxy)


def _impersonation_headers(entry: UserEntry) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", entry.as_user), ("Impersonate-Uid", entry.as_uid)]
    headers += [("Impersonate-Group", group) for group in entry.as_groups]
    for key, values in entry.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def url_login(cluster: str, url: str, ca_file: str | None, scrub: Scrubber, describe: Describer) -> Login:
    """A bare address, with no credentials."""
    if not (server := with_scheme(url)):
        raise BadInput(f"{scrub(url)}: not a URL of the form https://HOST[:PORT][/PATH]")
    if "@" in server.split("/")[2]:
        raise BadInput(f"{scrub(server)}: leave the user and password out of the URL")
    try:
        authority = read_small_file(ca_file, MAX_KUBECONFIG_BYTES) if ca_file else b""
    except OSError as error:
        raise BadInput(f"{ca_file}: {error.strerror}") from None
    authorities = describe.certificates(authority)
    if ca_file and not authorities:
        raise BadInput(f"{ca_file}: holds no PEM certificate (-----BEGIN CERTIFICATE-----, in ASCII or UTF-8)")
    login = Login(
        Target(cluster=cluster, server=scrub(server), is_api=False, authorities=authorities), server, authority
    )
    if not describe_proxy(login, scrub):
        raise BadInput(f"{login.target.proxy_source}: not an http, https or socks5 URL")
    return login
