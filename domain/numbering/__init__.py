"""Outbound dialling rules, and sets of dialable numbers."""
