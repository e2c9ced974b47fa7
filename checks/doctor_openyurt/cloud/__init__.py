"""Checks of a cluster that runs OpenYurt, through its API."""
