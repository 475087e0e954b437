"""Outputs for monitoring systems: Prometheus metrics, the webhook and notifications."""
