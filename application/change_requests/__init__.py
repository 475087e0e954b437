"""Change requests: submission, review, scheduling and queries."""
