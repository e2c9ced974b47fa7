"""Checks for Karmada."""

from doctor import Pack
from doctor_karmada import advertised, aggregation, kubeconfig, leases, propagation, releases
from doctor_karmada.access import clients, forward_proxy, gates
from doctor_karmada.clusters import SAFE_PATHS
from doctor_karmada.collect import collect
from doctor_karmada.install import applies, identify
from doctor_karmada.installing import leftovers, operator, storage, traces, unfinished
from doctor_karmada.joining import MODULES as JOINING
from doctor_karmada.members import pack as members

pack = Pack(
    name="karmada",
    modules=[
        kubeconfig,
        advertised,
        aggregation,
        releases,
        leases,
        *(operator, unfinished, storage, leftovers),
        *members.MODULES,
        *(clients, forward_proxy, gates),
        *JOINING,
        *propagation.MODULES,
    ],
    applies=applies,
    identify=identify,
    collect=collect,
    safe_paths=members.SAFE_PATHS | SAFE_PATHS | propagation.SAFE_PATHS | traces.SAFE_PATHS,
)
