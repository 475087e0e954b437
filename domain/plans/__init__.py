"""Proposals, their risk, and the plans that are drafted from them."""
