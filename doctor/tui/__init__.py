"""The terminal app. It drives a Session and draws its Report, and holds no diagnosis of its own."""
