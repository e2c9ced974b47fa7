"""Checks for Karmada."""

from doctor import Pack
from doctor_karmada import advertised, aggregation, kubeconfig, leases, propagation, releases
from doctor_karmada.clusters import SAFE_PATHS
from doctor_karmada.install import applies, identify

pack = Pack(
    name="karmada",
    modules=[kubeconfig, advertised, aggregation, releases, leases, *propagation.MODULES],
    applies=applies,
    identify=identify,
    safe_paths=SAFE_PATHS | propagation.SAFE_PATHS,
)
