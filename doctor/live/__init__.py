"""The only code that touches a network or a node."""
