"""The loop of `switchbook console`. It applies plans itself, since a conversation cannot."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import TextIOWrapper

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from rich.console import Console
from rich.text import Text

from api.cli import plans, shell
from api.cli.output.plan_printer import print_plan
from api.container import Container
from domain.errors import InvalidInputError, SwitchbookError
from domain.messages import Message, make_message
from domain.plans.plan import Plan

_EXIT_COMMANDS = ("exit", "quit", "/exit", "/quit")
_PROMPTS = {
    "direct": [("bold", "switchbook> ")],
    "assistant": [("bold reverse ansimagenta", " assistant "), ("bold ansimagenta", "> ")],
}


class InteractiveConsole(Completer):
    """One conversation, read from a terminal or from a script on standard input."""

    def __init__(self, container: Container, model: str | None) -> None:
        self._container = container
        self._assistant = container.assistant
        self._actor = shell.get_host_actor()
        self._conversation = self._assistant.start_conversation(self._actor, model)
        self._mode = self._conversation.mode
        self._plan: Plan | None = None

    def run(self) -> bool:
        """Process lines until the input ends. Return False if a line of a script failed.

        A script stops at its first failure, because a later /apply would refer to another plan.
        """
        if not sys.stdin.isatty():
            return all(map(self._execute_line, _read_script_lines()))
        shell.print_message(
            make_message("Type help for the commands. Tab completes; Ctrl-D leaves.")
        )
        for line in self._prompt_for_lines():
            try:
                self._execute_line(line)
            except KeyboardInterrupt:
                typer.echo()
        return True

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if self._mode == "direct" or text.startswith("/"):
            completion = self._assistant.complete_line(self._actor, text)
            yield from (Completion(word, completion.start - len(text)) for word in completion.words)

    def _prompt_for_lines(self) -> Iterator[str]:
        session: PromptSession[str] = PromptSession(completer=self, complete_while_typing=False)
        while True:
            try:
                line = session.prompt([*_PROMPTS[self._mode]]).strip()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if line.lower() in _EXIT_COMMANDS:
                return
            if line:
                yield line

    def _execute_line(self, line: str) -> bool:
        command, _, phrase = line.partition(" ")
        try:
            if command.lower() == "/apply":
                self._apply_plan(phrase or None)
                return True
            return self._send_message(line)
        except SwitchbookError as error:
            shell.report_error(error)
            return False

    def _send_message(self, line: str) -> bool:
        with ExitStack() as stack:
            spinner = Console(stderr=True).status("")

            def show_progress(progress: Message) -> None:
                spinner.update(Text(shell.render_message(progress)))
                stack.enter_context(spinner)

            turn = self._assistant.send_message(
                self._actor,
                self._conversation.id,
                line,
                shell.CLI_SOURCE,
                show_progress,
                language=shell.get_language_code(),
            )
        self._mode = turn.mode
        colour = "magenta" if turn.by == "assistant" else None
        has_failed = turn.outcome == "failure"
        typer.secho(
            turn.render_reply(shell.get_cli_translations()),
            fg="red" if has_failed else colour,
            err=has_failed,
        )
        for notice in turn.notices:
            shell.print_message(notice)
        if turn.plan:
            self._plan = self._container.plans.get_plan(self._actor, turn.plan)
            if sys.stdin.isatty():
                self._review_and_apply_plan(self._plan, None)
            else:
                print_plan(self._plan)
        elif not sys.stdin.isatty():
            self._plan = None  # In a script, /apply means the plan of the line before it.
        return not has_failed

    def _apply_plan(self, phrase: str | None) -> None:
        """Apply the latest plan. A terminal prompts again; in a script, /apply is the consent."""
        changes = self._container.changes
        translations = shell.get_cli_translations()
        if self._plan is None:
            shell.print_message(make_message("There is no plan to apply."))
        elif sys.stdin.isatty():
            self._review_and_apply_plan(self._plan, phrase)
        elif change := changes.apply_plan(self._actor, self._plan.id, phrase, translations):
            shell.print_message(make_message("Stored as change {number}.", number=change.number))

    def _review_and_apply_plan(self, plan: Plan, phrase: str | None) -> None:
        with suppress(InvalidInputError, typer.Abort):  # The wrong phrase, or Ctrl-C.
            if plans.review_and_apply_plan(self._container, plan, False, phrase):
                self._plan = None
                return
        shell.print_message(make_message("Not applied. /apply offers it again."))


def _read_script_lines() -> Iterator[str]:
    try:
        for line in map(str.strip, TextIOWrapper(sys.stdin.buffer, "utf-8-sig")):
            if line.lower() in _EXIT_COMMANDS:
                return
            if line and not line.startswith("#"):
                yield line
    except UnicodeDecodeError:
        raise InvalidInputError(make_message("Save the script as UTF-8.")) from None
