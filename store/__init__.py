"""The event log, its single commit path, and the state, secrets and sessions built on it."""
