"""Options that several commands share."""

from typing import Annotated

from typer import Option

ApplyOption = Annotated[
    bool, Option("--apply", help="Apply the plan without asking (risk 1 or 2).")
]
CallerNumberOption = Annotated[str, Option(help="The outside caller's number, on a trunk.")]
ConfirmOption = Annotated[str | None, Option(metavar="PHRASE", help="Apply a plan of risk 3.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
PasswordStdinOption = Annotated[
    bool, Option("--password-stdin", help="Read it from standard input.")
]
HostOption = Annotated[str, Option(help="The address to listen on.")]
PortOption = Annotated[int, Option(min=0, max=65535)]
