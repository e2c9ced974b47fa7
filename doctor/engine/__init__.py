"""Loads packs, runs their checks and links causes above their symptoms."""

ENTRY_POINT_GROUP = "doctor.checks"
