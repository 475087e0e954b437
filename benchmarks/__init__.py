"""Benchmarks that measure each feature and its baseline in one run. `make bench` runs them all."""
