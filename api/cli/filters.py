"""The command-line options that select changes, shared by several commands."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, TypeVar

from pydantic import ValidationError
from typer import Option

from api.cli.identifiers import resolve_object_id
from application.history.past import AsOf
from domain.errors import InvalidInputError
from domain.model.configuration import Configuration
from domain.validation import convert_validation_errors, parse_value
from projections.history.search import ChangeFilter
from projections.pagination import MAX_CURSOR, MAX_PAGE_SIZE

FilterT = TypeVar("FilterT", bound=ChangeFilter)

FilterOptions = dict[str, object]
CommandFunction = Callable[..., None]

_CHANGE_FILTER_OPTIONS = {
    "source": Option(help="web, api, cli, import, system or assistant."),
    "model": Option(help="The assistant's model."),
    "conversation": Option(metavar="ID"),
    "actor": Option(metavar="NAME"),
    "object": Option(help="A number, name or id."),
    "risk": Option(metavar="1|2|3"),
    "since": Option(metavar="TIME", help="ISO 8601; without an offset, the site's zone."),
    "until": Option(metavar="TIME", help="Not included."),
}
LimitOption = Annotated[int, Option(min=1, max=MAX_PAGE_SIZE)]
AfterOption = Annotated[
    int | None, Option(min=1, max=MAX_CURSOR, help="Go on from the page before.")
]
AsOfOption = Annotated[
    str | None, Option("--as-of", metavar="CHANGE|TIME", help="A change's number, or a time.")
]


def add_options(options: Mapping[str, object], command: CommandFunction) -> CommandFunction:
    """Add `options` to `command`, which receives their values as a dict in its first parameter."""

    @wraps(command)
    def run_command(**values: object) -> None:
        command({name: values.pop(name) for name in options}, **values)

    _, *own_parameters = signature(command).parameters.values()
    shared_parameters = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
        )
        for name, option in options.items()
    ]
    run_command.__signature__ = Signature([*own_parameters, *shared_parameters])  # type: ignore[attr-defined]
    run_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in (*own_parameters, *shared_parameters)
    }
    return run_command


add_change_filter_options = partial(add_options, _CHANGE_FILTER_OPTIONS)


def parse_filter(
    filter_options: FilterOptions, filter_class: type[FilterT], configuration: Configuration
) -> FilterT:
    """Build a `filter_class` from option values, resolving `--object` in `configuration`."""
    if isinstance(identifier := filter_options["object"], str):
        filter_options = filter_options | {"object": resolve_object_id(configuration, identifier)}
    try:
        return filter_class.model_validate(filter_options)
    except ValidationError as error:
        raise InvalidInputError.from_field_errors(
            convert_validation_errors(error.errors())
        ) from None


def parse_as_of(text: str, option: str = "--as-of") -> AsOf:
    """Parse a change number or a time. An error names `option`."""
    as_of: AsOf = parse_value(AsOf, text, option)
    return as_of
