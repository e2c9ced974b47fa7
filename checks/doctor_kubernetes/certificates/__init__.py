"""Certificates, as servers present them and as Secrets store them."""
