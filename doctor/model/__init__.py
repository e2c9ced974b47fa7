"""Plain data: what can be wrong, what was found, and the report of a run."""
