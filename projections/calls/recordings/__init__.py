"""Stores recording files, and matches imported ones to their calls."""
