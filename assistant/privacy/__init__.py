"""Filters that keep passwords and external numbers from the model."""
