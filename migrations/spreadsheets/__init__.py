"""Reads CSV, xlsx and xls tables, and writes CSV and xlsx."""
