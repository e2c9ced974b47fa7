"""From a problem code, a pasted error or a whole log to the likely causes. Needs no network."""

from doctor.explain.causes import Explanation, Match, explain_log, explain_text

__all__ = ["Explanation", "Match", "explain_log", "explain_text"]
