"""Resolves the route of a call. The dialplan is tested against it."""

from domain.routing.resolver import route

__all__ = ["route"]
