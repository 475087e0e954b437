"""Authorized queries of changes and of past configurations."""
