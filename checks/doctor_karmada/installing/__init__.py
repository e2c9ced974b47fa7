"""Installs that never finished, and the data that they stand on."""
