"""Who gets through Karmada's cluster proxy, and with which client settings."""
