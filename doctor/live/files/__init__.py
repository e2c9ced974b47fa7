"""Answers questions about a node's files, from a folder or an archive. Nothing is ever written."""
