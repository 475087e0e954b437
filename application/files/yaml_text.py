"""Reads and writes YAML in which every scalar is a string, so 0101, 18:00 and NO are preserved."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import yaml

from domain.errors import InvalidInputError, LimitExceededError, SwitchbookError
from domain.messages import Message, make_message

MAX_VALUES = 1_000_000
MAX_ENTRIES = 60_000
MAX_ENTRY_VALUES = 20_000
MAX_MAPPING_KEYS = 100
MAX_SCALAR_LENGTH = 100_000
_ENTRY_DEPTH = 2
"""An entry is a collection inside a section, which is inside the root mapping."""
_MAX_DEPTH = 8
_INVALID_WHITESPACE_PATTERN = re.compile(r"^ *[\t\xa0]|[:-]\xa0", re.MULTILINE)
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")


class LocatedMapping(dict[str, Any]):
    """A parsed mapping with the 1-based line on which it starts."""

    __slots__ = ("line",)
    line: int


class FlowMapping(dict[str, Any]):
    """A mapping that is written in flow style, on one line."""


class _Dumper(yaml.CSafeDumper):
    """A dumper that repeats values, because `load_yaml` rejects aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_MAP_TAG = "tag:yaml.org,2002:map"
_SEQUENCE_TAG = "tag:yaml.org,2002:seq"
_Dumper.add_representer(
    FlowMapping, lambda dumper, value: dumper.represent_mapping(_MAP_TAG, value, True)
)
_Dumper.add_representer(
    tuple, lambda dumper, value: dumper.represent_sequence(_SEQUENCE_TAG, value, True)
)
# Quote scalars that a YAML 1.2 parser, unlike this one, would read as numbers: 0109, 1e3.
_Dumper.add_implicit_resolver("!number", re.compile(r"[-+]?[\d:.eEo]+$"), list("+-0123456789"))


def dump_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)


def dump_yaml_list(key: str, items: Iterator[object]) -> str:
    """Dump `items` under `key` in batches, because the dumper first builds a node per value."""
    batches = iter(lambda: list(islice(items, 100)), [])
    return dump_yaml({key: next(batches, [])}) + "".join(map(dump_yaml, batches))


def load_yaml(text: str) -> Any:
    """Parse `text` into strings, None, lists and `LocatedMapping`s.

    The value is built from parser events, so that parsing stops as soon as a limit is exceeded.
    """
    events = _enforce_limits(yaml.parse(text, Loader=yaml.CBaseLoader))
    try:
        documents = [
            _build_value(next(events), events, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        problem = make_message("This is not valid YAML: {problem}.", problem=error.problem or "")
        if _INVALID_WHITESPACE_PATTERN.search(_get_error_lines(text, error.problem_mark)):
            problem = make_message(
                "YAML needs ordinary spaces, not tabs or no-break spaces. Replace them."
            )
        raise _make_error_at(error.problem_mark, problem) from None
    except yaml.YAMLError:
        raise InvalidInputError(
            make_message("This is not a YAML file: it holds control characters.")
        ) from None
    if len(documents) > 1:
        raise InvalidInputError(
            make_message("The file holds several documents. Remove the --- between them.")
        )
    return documents[0] if documents else None


def _get_error_lines(text: str, mark: Any) -> str:
    """Return the line at `mark` and the one before it, without splitting all of `text`."""
    line_start = text.rfind("\n", 0, mark.index)
    previous_start = text.rfind("\n", 0, max(line_start, 0)) + 1
    line_end = text.find("\n", mark.index)
    return text[previous_start : line_end if line_end >= 0 else None]


def _enforce_limits(events: Iterator[yaml.Event]) -> Iterator[yaml.Event]:
    depth = entry_count = entry_start = 0
    for event_index, event in enumerate(events):
        if event_index > MAX_VALUES:
            raise LimitExceededError(
                make_message("The file has more than {most} values.", most=MAX_VALUES)
            )
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
            if depth <= _ENTRY_DEPTH:
                entry_count += depth == _ENTRY_DEPTH
                entry_start = event_index
        if entry_count > MAX_ENTRIES:
            raise LimitExceededError(
                make_message("The file has more than {limit} entries.", limit=MAX_ENTRIES)
            )
        if event_index - entry_start > MAX_ENTRY_VALUES:
            message = make_message("An entry has more than {limit} values.", limit=MAX_ENTRY_VALUES)
            raise _make_error_at(event.start_mark, message, LimitExceededError)
        yield event


def _build_value(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Any:
    if isinstance(event, yaml.AliasEvent):
        raise _make_error_at(
            event.start_mark, make_message("Write the value out: aliases are not read.")
        )
    if getattr(event, "tag", None):
        raise _make_error_at(
            event.start_mark, make_message("Put text that starts with ! in quotes.")
        )
    if isinstance(event, yaml.ScalarEvent):
        if len(event.value) > MAX_SCALAR_LENGTH:
            message = make_message("Use at most {most} characters.", most=MAX_SCALAR_LENGTH)
            raise _make_error_at(event.start_mark, message, LimitExceededError)
        return None if not event.style and event.value in _NULL_SCALARS else event.value
    if depth > _MAX_DEPTH:
        raise _make_error_at(event.start_mark, make_message("This is nested too deeply."))
    if isinstance(event, yaml.SequenceStartEvent):
        return [_build_value(item, events, depth + 1) for item in _iter_collection(events)]
    mapping = LocatedMapping()
    mapping.line = _get_line_number(event.start_mark)
    for key in _iter_collection(events):
        if not isinstance(key, yaml.ScalarEvent) or key.value in mapping:
            raise _make_error_at(
                key.start_mark, make_message("Give each field once, as `name: value`.")
            )
        if len(mapping) == MAX_MAPPING_KEYS:
            message = make_message("A mapping has more than {limit} keys.", limit=MAX_MAPPING_KEYS)
            raise _make_error_at(key.start_mark, message, LimitExceededError)
        mapping[key.value] = _build_value(next(events), events, depth + 1)
    return mapping


def _iter_collection(events: Iterator[yaml.Event]) -> Iterator[yaml.Event]:
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event


def _get_line_number(mark: Any) -> int:
    return int(mark.line) + 1


def _make_error_at(
    mark: Any, message: Message, error_type: type[SwitchbookError] = InvalidInputError
) -> SwitchbookError:
    return error_type(
        make_message("Line {line}: {message}", line=_get_line_number(mark), message=message)
    )
