"""The seam between checks and the world: questions, their answers, redaction and the recording."""
