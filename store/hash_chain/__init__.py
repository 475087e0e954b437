"""Signing and verification of the hash chain over the event log."""
