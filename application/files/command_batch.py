"""The commands and errors that a file produces, each with its position in the file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import UUID

from domain.changes.edits import Command
from domain.errors import MAX_FIELD_ERRORS, FieldError, InvalidInputError
from domain.messages import Message, format_truncated_list, make_message, make_plural_message


@dataclass
class CommandBatch:
    """Collects commands and errors by position: a 1-based row or line, stored as `index`."""

    describe_position: Callable[[int], Message]
    commands: list[Command] = field(default_factory=list)
    passwords: dict[UUID, str] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)
    field_errors: list[FieldError] = field(default_factory=list)
    _positions: list[int] = field(default_factory=list)

    def add_command(self, position: int, command: Command) -> None:
        self.commands.append(command)
        self._positions.append(position)

    def add_field_error(self, position: int, field: str | None, message: Message) -> None:
        """Record an error, and raise `build_error()` once there are over `MAX_FIELD_ERRORS`."""
        self.field_errors.append(FieldError(message=message, field=field, index=position))
        if len(self.field_errors) > MAX_FIELD_ERRORS:
            raise self.build_error()

    def add_command_errors(self, error: InvalidInputError) -> None:
        """Record the field errors of `error`, converting command indexes to positions.

        A field that already has an error is skipped. `error` is re-raised if it has no index.
        """
        if not error.field_errors:
            raise error
        reported_fields = {
            (field_error.index, field_error.field) for field_error in self.field_errors
        }
        for field_error in error.field_errors:
            if field_error.index is None:
                raise error
            if (self._positions[field_error.index], field_error.field) not in reported_fields:
                self.add_field_error(
                    self._positions[field_error.index], field_error.field, field_error.message
                )

    def build_error(self) -> InvalidInputError:
        """Return one error that lists the recorded field errors in file order."""
        field_errors = sorted(self.field_errors, key=lambda field_error: field_error.index or 0)
        position_texts = [
            self.describe_position(position)
            for position in dict.fromkeys(field_error.index or 0 for field_error in field_errors)
        ]
        message = make_plural_message(
            "Nothing was imported. Correct {places}. {first}",
            "Nothing was imported. Correct {count} places: {places}. {first}",
            len(position_texts),
            places=format_truncated_list(position_texts, 10),
            first=InvalidInputError.from_field_errors(field_errors).message,
        )
        return InvalidInputError(
            message,
            field_errors=[self._append_position(field_error) for field_error in field_errors],
        )

    def _append_position(self, field_error: FieldError) -> FieldError:
        position_text = self.describe_position(field_error.index or 0)
        message = make_message(
            "{message} ({place})", message=field_error.message, place=position_text
        )
        return field_error.model_copy(update={"message": message})
