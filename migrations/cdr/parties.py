"""Derives each leg's caller, dialled number, direction, answering party and call key."""

from collections.abc import Callable

import polars as pl

from migrations.cdr.rows import make_column_getter
from migrations.cdr.spreadsheet_repair import TRUNCATED_ID_PATTERN, has_truncated_ids

_EXTERNAL_NUMBER_PATTERN = r"^\+?[\d ()-]{7,}$"
_WITHHELD_PATTERN = r"(?i)^(anonymous|unknown|unavailable|restricted|private)"
_INTERNAL_CONTEXT_PATTERN = r"from-internal|outbound|outgoing"
_ANNOUNCEMENT_PATTERN = "playback|background|waitexten|read|answer"
_INTERNAL_CHANNEL_PATTERN = r"^(PJ)?SIP/\d{1,6}-"


def add_party_columns(cells: pl.DataFrame) -> pl.LazyFrame:
    """Return `cells` with the party columns filled in where the source lacks them."""
    get_column = make_column_getter(cells)
    internal_number, external_number = get_column("inside_number"), get_column("outside_number")
    is_outgoing = pl.col("direction").is_in(["outbound", "internal"])
    name = get_column("clid").str.replace(r"<+[^<]*$", "").str.strip_chars('" \u00a0')
    return (
        cells.lazy()
        .with_columns(
            caller=pl.coalesce(
                get_column("caller"),
                pl.when(is_outgoing).then(internal_number).otherwise(external_number),
            ),
            dialled=pl.coalesce(
                get_column("dialled"),
                pl.when(is_outgoing).then(external_number).otherwise(internal_number),
            ),
            caller_name=pl.coalesce(get_column("caller_name"), pl.when(name != "").then(name)),
        )
        .with_columns(direction=pl.coalesce("direction", _infer_direction(get_column)))
        .with_columns(
            answered_by=_infer_answered_by(cells),
            call_key=_derive_call_key(cells),
            peer_channel=pl.coalesce(get_column("peer_channel"), get_column("mirror_channel")),
        )
    )


def _infer_direction(get_column: Callable[[str], pl.Expr]) -> pl.Expr:
    """Infer the direction from the numbers, the channel and the context.

    The numbers are not sufficient: an outbound row's caller is often the site's public number.
    """
    is_phone_channel = (
        get_column("channel").str.contains(_INTERNAL_CHANNEL_PATTERN).fill_null(False)
    )
    has_external_caller = (
        pl.col("caller")
        .str.contains(f"{_EXTERNAL_NUMBER_PATTERN}|{_WITHHELD_PATTERN}")
        .fill_null(True)
    )
    is_from_external = has_external_caller & ~is_phone_channel
    may_dial_out = ~is_from_external | get_column("context").str.contains(_INTERNAL_CONTEXT_PATTERN)
    return (
        pl.when(pl.col("dialled").str.contains(_EXTERNAL_NUMBER_PATTERN) & may_dial_out)
        .then(pl.lit("outbound"))
        .when(is_from_external)
        .then(pl.lit("inbound"))
        .otherwise(pl.lit("internal"))
    )


def _infer_answered_by(cells: pl.DataFrame) -> pl.Expr:
    """Return the person who answered, or null. Queues, IVRs and voicemail also log ANSWERED."""
    get_column = make_column_getter(cells)
    automated_pattern = (
        "voicemail" if "peer_channel" in cells else f"voicemail|{_ANNOUNCEMENT_PATTERN}"
    )
    is_automated = (
        get_column("application").str.contains(f"(?i)^({automated_pattern})").fill_null(False)
    )
    is_answered = (pl.col("disposition") == "answered") & ~is_automated
    answerer = pl.col("dialled").fill_null("?")
    if "answered_by" in cells:
        answerer = pl.col("answered_by")
    elif "peer_channel" in cells:
        # SIP/101-0000000a, or Local/101@from-queue-0000000b;1
        channel = pl.when(is_answered, pl.col("direction") != "outbound").then("peer_channel")
        resource = channel.str.splitn("/", 2).struct[1]
        peer = resource.str.replace(r"@.*|-[0-9a-f]+$", "").str.head(80)
        answerer = pl.when(pl.col("peer_channel").is_not_null()).then(peer.fill_null(answerer))
    return pl.when(is_answered).then(answerer)


def _derive_call_key(cells: pl.DataFrame) -> pl.Expr:
    """Return the key that groups legs into calls.

    An ID whose counter a spreadsheet truncated is shared by all calls of that second, so the
    channel or caller is appended to it.
    """
    get_column = make_column_getter(cells)
    key = pl.coalesce(get_column("call_key"), get_column("uniqueid"))
    keys = cells.select("line", key=key)["key"]
    if "channel" not in cells or not (keys.has_nulls() or has_truncated_ids(keys)):
        return key
    channel_key = get_column("channel") + " " + pl.col("clock").dt.epoch("s").cast(pl.String)
    discriminator = (
        pl.when(get_column("call_key").is_null()).then("channel").otherwise("caller").fill_null("")
    )
    disambiguated_key = (
        pl.when(key.str.contains(TRUNCATED_ID_PATTERN))
        .then(key + " " + discriminator)
        .otherwise(key)
    )
    return pl.coalesce(disambiguated_key, channel_key.str.head(255))
