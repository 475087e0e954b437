from api.cli.phone_commands import create_phone_commands

app = create_phone_commands("agent", "queue")
