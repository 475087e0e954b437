"""Timetables, overrides and holidays, evaluated over time."""
