"""Backs up, restores and verifies a store with its recordings. These run on the host only."""
