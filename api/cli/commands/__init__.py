"""Each module defines a Typer `app`, and is listed in `command_group.COMMANDS`."""
