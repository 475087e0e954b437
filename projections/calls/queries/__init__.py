"""Searches and aggregates stored calls. Nothing here imports Polars."""
