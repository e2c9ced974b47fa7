"""Whole-process measurements, each beside its baseline in the same run. docs/performance.md has the figures."""
