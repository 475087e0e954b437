"""Loads the running PBX's Master.csv as it grows."""
