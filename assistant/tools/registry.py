"""The allow-list of tools. A call to any other name is never executed."""

from typing import Literal

from application.authorization import is_authorized
from assistant.tools.call_tools import CALL_TOOLS
from assistant.tools.definition import FinalReply, ToolArguments, define_tool
from assistant.tools.proposal_tools import PROPOSAL_TOOLS
from assistant.tools.read_tools import READ_TOOLS
from domain.access.permissions import Actor
from domain.model.field_declarations import FieldValues
from domain.model.values import MultilineText


class _FinalReplyArguments(ToolArguments):
    """The arguments of the tool that ends a turn with a `FinalReply`."""

    kind: Literal["question", "refusal"]
    message: MultilineText


_FINAL_REPLY_TOOL = define_tool(
    "get_user_reply",
    "End the turn with a question or a refusal for the user. Nothing is drafted.",
    None,
    _FinalReplyArguments,
    lambda context, arguments: FinalReply(arguments.kind, arguments.message),
)

TOOLS = {tool.name: tool for tool in (*READ_TOOLS, *CALL_TOOLS, *PROPOSAL_TOOLS, _FINAL_REPLY_TOOL)}
_DECLARATIONS = {name: tool.to_declaration() for name, tool in TOOLS.items()}


def get_tool_declarations(actor: Actor) -> tuple[FieldValues, ...]:
    """Return the declarations of the tools that `actor` may call.

    The order is fixed, so that the service can cache the prefix of every request.
    """
    return tuple(
        _DECLARATIONS[tool.name]
        for tool in TOOLS.values()
        if not tool.permission or is_authorized(actor, tool.permission, tool.resource)
    )
