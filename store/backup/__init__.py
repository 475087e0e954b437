"""Backup of a whole store to one file or to a directory of generations, and restore from it."""
