"""From a path in a container to the Secret or ConfigMap entry behind it."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from doctor.evidence.descriptions import Certificate, Content
from doctor.evidence.evidence import Evidence
from doctor.evidence.questions import SecretKey
from doctor.kube.component import Component
from doctor.kube.types import ConfigMap, Container, DataHolder, Reference, References, Secret, Volume, VolumeMount
from doctor.model.finding import Quote
from doctor.model.subject import Subject


@dataclass(frozen=True)
class Source:
    """A Secret or ConfigMap that a pod names."""

    kind: type[DataHolder]
    reference: Reference

    @property
    def name(self) -> str:
        return self.reference.name or self.reference.secret_name

    async def read(self, see: Evidence, component: Component) -> DataHolder | None:
        return await see.get(component.cluster, self.kind, self.name, component.namespace)

    def key_at(self, relative_path: str) -> str | None:
        if not self.reference.items:
            return relative_path
        return next((item.key for item in self.reference.items if item.path == relative_path), None)


@dataclass(eq=False)
class StoredFile:
    holder: DataHolder
    key: str

    @property
    def subject(self) -> Subject:
        return self.holder.subject

    @property
    def place(self) -> tuple[Subject, str]:
        return self.subject, self.key

    @property
    def content(self) -> Content:
        return self.holder.described[self.key]

    @property
    def authorities(self) -> tuple[Certificate, ...]:
        """The certificates in it, when it is read as the CAs to trust."""
        return self.content.kubeconfig.authorities if self.content.kubeconfig else self.content.certificates

    @property
    def chain(self) -> tuple[Certificate, ...]:
        """The certificates in it, when it is read as the one to present."""
        return self.content.kubeconfig.identity.certificates if self.content.kubeconfig else self.content.certificates

    @property
    def reference(self) -> SecretKey:
        return SecretKey(self.holder.read_from, self.holder.namespace, self.holder.name, self.key)

    def quote(self, text: str) -> Quote:
        return self.holder.quote(self.key, text)

    def __str__(self) -> str:
        return f"{self.key} in {self.subject}"


def volume_sources(volume: Volume) -> Iterator[Source]:
    parts: list[References] = [volume, *((volume.projected and volume.projected.sources) or ())]
    for part in parts:
        if part.secret:
            yield Source(Secret, part.secret)
        if part.config_map:
            yield Source(ConfigMap, part.config_map)


def variable_sources(container: Container) -> Iterator[tuple[Source, str | None]]:
    """Each with the variable that reads it, or None for envFrom."""
    named: list[tuple[Reference | None, Reference | None, str | None]]
    named = [(whole.secret_ref, whole.config_map_ref, None) for whole in container.env_from]
    named += [(ref.secret_key_ref, ref.config_map_key_ref, v.name) for v in container.env if (ref := v.value_from)]
    for secret, config_map, variable in named:
        if reference := secret or config_map:
            yield Source(Secret if secret else ConfigMap, reference), variable


def mount_at(container: Container, path: str) -> tuple[VolumeMount, str] | None:
    """The innermost mount that holds `path`, and the path within its volume."""
    path = posixpath.normpath(path)
    for mount in sorted(container.volume_mounts, key=lambda mount: -len(mount.mount_path)):
        root = posixpath.normpath(mount.mount_path).rstrip("/")
        if path == root or path.startswith(f"{root}/"):
            return mount, f"{mount.sub_path}{path[len(root) :]}".strip("/")
    return None


def sources_at(component: Component, path: str) -> tuple[list[Source], str]:
    """The Secrets and ConfigMaps mounted where `path` lies, and the path within them."""
    if not (found := mount_at(component.container, path)):
        return [], path
    volumes = (volume for volume in component.spec.volumes if volume.name == found[0].name)
    return [source for volume in volumes for source in volume_sources(volume)], found[1]


async def stored_file(see: Evidence, component: Component, path: str | None) -> StoredFile | None:
    """None when the file comes from somewhere else, such as the node's disk, or is missing."""
    sources, relative_path = sources_at(component, path) if path else ([], "")
    for source in sources:
        key = source.key_at(relative_path)
        if key and (holder := await source.read(see, component)) and key in holder.described:
            return StoredFile(holder, key)
    return None


async def mounted_files(see: Evidence, component: Component) -> list[StoredFile]:
    """Every entry of the Secrets that it mounts."""
    sources = [
        source for volume in component.spec.volumes for source in volume_sources(volume) if source.kind is Secret
    ]
    holders = [await source.read(see, component) for source in sources]
    return [StoredFile(holder, key) for holder in holders if holder for key in holder.described]


def serving_paths(component: Component) -> tuple[str | None, str | None]:
    """The certificate and key that it serves with, by its flags."""
    flags = component.flags
    if component.program == "etcd":
        return flags.get("cert-file"), flags.get("key-file")
    if "tls-cert-file" in flags or "cert-dir" not in flags:
        return flags.get("tls-cert-file"), flags.get("tls-private-key-file")
    names = flags.get("tls-cert-file-name", "tls.crt"), flags.get("tls-private-key-file-name", "tls.key")
    return posixpath.join(flags["cert-dir"], names[0]), posixpath.join(flags["cert-dir"], names[1])
