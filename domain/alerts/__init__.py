"""Alerts: what is wrong, which outages form one alert, and what is sent about it."""
