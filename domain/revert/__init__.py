"""Computes the inverse of committed changes, and its conflicts with later ones."""
