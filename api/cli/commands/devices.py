"""The `devices` commands, which import and export spreadsheets."""

from api.cli.phone_commands import create_phone_commands
from domain.model.kinds import Device

app = create_phone_commands(Device, "group")
