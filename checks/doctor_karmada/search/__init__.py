"""Checks for karmada-search."""
