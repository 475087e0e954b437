"""Builds the rows of the dialplan tables that `inbound.conf` reads."""

from collections.abc import Iterator

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Queue, Trunk
from domain.routing.inbound import InboundEntry, get_inbound_table
from projections.asterisk.number_tables import TableRows, render_regex


def build_inbound_tables(configuration: Configuration) -> dict[str, tuple[str, TableRows]]:
    """Return the legend and the rows of each table, by name."""
    trunks = sorted(configuration.all(Trunk), key=lambda trunk: trunk.id)
    return {
        "inbound-trunks": (
            "each enabled trunk: max_calls",
            {f"t{trunk.id.hex}": [str(trunk.max_calls)] for trunk in trunks if trunk.enabled},
        ),
        "inbound": (
            "trunk, number, caller, the form of the caller's number, recording, internal number",
            _build_inbound_rows(configuration),
        ),
    }


def _build_inbound_rows(configuration: Configuration) -> TableRows:
    """Exact numbers are keys, so a call reads only the rows that have patterns in sequence."""
    table = get_inbound_table(configuration)

    def iter_groups() -> Iterator[tuple[str, list[InboundEntry]]]:
        yield from ((f"caller{key}", entries) for key, entries in sorted(table.by_caller.items()))
        yield "caller_patterns", table.caller_patterns
        yield from ((f"number{key}", entries) for key, entries in sorted(table.by_number.items()))
        yield "number_patterns", table.number_patterns

    return {
        key: [_render_inbound_entry(configuration, entry) for entry in entries]
        for key, entries in iter_groups()
    }


def _render_inbound_entry(configuration: Configuration, entry: InboundEntry) -> str:
    route, number, caller = entry
    destination = configuration.objects[route.destination] if route.destination else None
    assert destination is None or isinstance(destination, Queue | Agent | Device)
    is_e164 = caller and (caller.is_signed or caller.exact_number)
    # The dialplan puts "=" before the text that it matches, which may be empty.
    fields = (
        f"t{route.trunk.hex}" if route.trunk else "any",
        *(f"^={render_regex(pattern)}$" if pattern else "=" for pattern in (number, caller)),
        "E164" if is_e164 else "NORMAL",
        f"{route.recording:d}",
        destination.number if destination else "",
    )
    return ",".join(fields)
