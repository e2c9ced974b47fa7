"""Who installed an object, by the marks that installers leave on it."""

from dataclasses import dataclass
from enum import StrEnum

from doctor.evidence.objects import ApiObject

MANAGED_BY = "app.kubernetes.io/managed-by"


class Installer(StrEnum):
    INIT = "karmadactl init"
    HELM = "Helm"
    OPERATOR = "karmada-operator"
    SCRIPT = "hack/deploy-karmada.sh"


@dataclass(frozen=True)
class Origin:
    """One install."""

    installer: Installer
    namespace: str
    name: str = ""
    """The Helm release or the operator's Karmada resource. Empty for other installers, and when no mark tells it."""

    @property
    def rewrites(self) -> bool:
        """Whether the installer comes back to write its objects again."""
        return self.installer in (Installer.HELM, Installer.OPERATOR)

    def __str__(self) -> str:
        if not self.rewrites:
            return f"{self.installer} in {self.namespace}"
        kind = "Helm release" if self.installer is Installer.HELM else "Karmada resource"
        return f"{kind} {self.namespace}/{self.name}" if self.name else f"the {kind} in {self.namespace}"


def marked_origin(item: ApiObject) -> Origin | None:
    """By its own labels and annotations. `origin_of` also places the objects that have none."""
    labels, annotations = item.metadata.labels, item.metadata.annotations
    if labels.get(MANAGED_BY) == Installer.HELM:
        name = annotations.get("meta.helm.sh/release-name", "")
        return Origin(Installer.HELM, annotations.get("meta.helm.sh/release-namespace", item.namespace), name)
    if labels.get(MANAGED_BY) == Installer.OPERATOR:
        return Origin(Installer.OPERATOR, item.namespace, labels.get("app.kubernetes.io/instance", ""))
    # The same label, with another value, is on the RBAC that every installer puts in Karmada's own API.
    if labels.get("karmada.io/bootstrapping", "").partition("-")[0] in ("app", "service", "secret"):
        return Origin(Installer.INIT, item.namespace)
    return None
