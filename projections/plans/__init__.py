"""The searchable read model of plans."""
