"""Stores alerts, silences and the outbox of notifications. None of it is in the log."""
