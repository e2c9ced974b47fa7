"""Whether a cluster will be able to join."""

from doctor_karmada.joining import bootstrap, discovery, join, karmada, member, plan, register, way_back

MODULES = (bootstrap, discovery, join, karmada, member, plan, register, way_back)
