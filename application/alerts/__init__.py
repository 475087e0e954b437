"""Finds alert conditions, and lets users read, acknowledge and silence alerts."""
