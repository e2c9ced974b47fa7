"""The way from this machine to a target, step by step: DNS, TCP, TLS, HTTP."""
