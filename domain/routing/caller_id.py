"""Selects the caller ID that a phone's call sends through a trunk."""

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, Trunk


def get_site_caller_id(configuration: Configuration, device: Device) -> str:
    """Return the caller ID of `device`, else that of its group, else an empty string."""
    return device.caller_id or configuration.get(Group, device.group).caller_id


def get_caller_id(configuration: Configuration, phone: Device | Agent, trunk: Trunk) -> str:
    """Return the most specific caller ID for a call from `phone`, or an empty string."""
    site_caller_id = get_site_caller_id(configuration, phone) if isinstance(phone, Device) else ""
    return site_caller_id or trunk.caller_id
