"""A model of YurtHub: what it makes of its cache when it starts offline, and what it then answers."""
