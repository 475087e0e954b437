"""Drafting, reading and dismissing plans."""
