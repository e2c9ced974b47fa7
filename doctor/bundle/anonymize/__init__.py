"""Replaces addresses and names in a recording, so that it still gives the same diagnosis."""
