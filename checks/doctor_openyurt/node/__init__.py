"""Checks of one edge node, from its files."""
