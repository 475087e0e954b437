"""Scores a model on fixed cases by its plans and tool calls, never by its prose."""
