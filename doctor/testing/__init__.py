"""The kit for testing checks: replay a recording, change what it holds, and read the report."""

from doctor.testing.replay import Replay, root_causes

__all__ = ["Replay", "root_causes"]
