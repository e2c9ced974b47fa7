"""Checks for the members of a Karmada fleet."""
