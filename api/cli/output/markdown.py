"""Formats a plan or an error as Markdown, for a comment on a pull request.

Users' text appears only in fenced code blocks, where it cannot become a link, HTML or a mention.
"""

import re
from collections.abc import Iterable

from api.cli.output.plan_printer import iter_edit_lines, iter_effect_lines
from api.cli.shell import render_message
from domain.errors import SwitchbookError
from domain.messages import Message, make_message, make_plural_message
from domain.plans.plan import Plan

_MAX_LINE_LENGTH = 1000
_MAX_BLOCK_LENGTH = 25_000
"""Two blocks stay within GitHub's limit of 65,536 characters for a comment."""


def format_plan_markdown(plan: Plan) -> str:
    if not plan.edits:
        return _format_heading(make_message("Nothing changes."))
    title = make_message("Plan {id}, risk {risk}", id=str(plan.id), risk=int(plan.risk))
    blocks = map(_format_code_block, (iter_edit_lines(plan), iter_effect_lines(plan)))
    return "\n\n".join([_format_heading(title), *blocks])


def format_error_markdown(error: SwitchbookError) -> str:
    lines = [render_message(error.message)]
    if len(error.field_errors) > 1:
        lines += (f"  {render_message(item.qualified_message)}" for item in error.field_errors)
    heading = _format_heading(make_message("The file was not applied"))
    return f"{heading}\n\n{_format_code_block(lines)}"


def _format_heading(title: Message) -> str:
    return f"### Switchbook: {render_message(title)}"


def _format_code_block(lines: Iterable[str]) -> str:
    """Fence `lines`, each on one line, and count those past `_MAX_BLOCK_LENGTH`."""
    single_lines = [" ↵ ".join(line.splitlines()) for line in lines]
    content = ""
    for index, line in enumerate(single_lines):
        if len(content) > _MAX_BLOCK_LENGTH:
            omitted_count = len(single_lines) - index
            omitted = make_plural_message("and {count} more", "and {count} more", omitted_count)
            content += f"{render_message(omitted)}\n"
            break
        content += line[:_MAX_LINE_LENGTH] + "…" * (len(line) > _MAX_LINE_LENGTH) + "\n"
    fence = "``" + max(re.findall("`+", content), key=len, default="`")
    return f"{fence}text\n{content}{fence}"
