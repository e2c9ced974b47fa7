"""Reads what people already have: saved `kubectl get` output and `kubectl cluster-info dump`."""
