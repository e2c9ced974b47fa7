"""Manifests that give the doctor its rights, and run it inside a cluster."""
