"""Renders Asterisk's configuration from the log, loads it and verifies it by read-back."""
