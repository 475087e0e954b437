from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
import pytest

from migrations.cdr.options import CdrReadOptions
from migrations.cdr.reader import CdrReader
from migrations.cdr.rows import RejectedRows
from migrations.cdr.sources import CdrSource
from migrations.cdr.time_zones import convert_to_utc


@dataclass
class ParsedCdrFile:
    format: str
    zone: str
    legs: pl.DataFrame
    rejects: list
    warnings: list

    def select_rows(self, columns):
        """Return the space-separated `columns` of each leg. `at` is the UTC start, as text."""
        legs = self.legs.with_columns(at=pl.col("started_at").dt.to_string("%F %T"))
        rows = legs.select(columns.split()).rows()
        return rows if " " in columns else [value for (value,) in rows]


@pytest.fixture
def read_cdr_file(tmp_path):
    """Return a function that parses CDR file content, with Asia/Seoul as the site's zone."""

    def parse_content(content, **options):
        path = tmp_path / "calls"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        now = datetime(2026, 1, 1, tzinfo=UTC)
        reader = CdrReader(CdrSource(path, "calls"), CdrReadOptions(**options), now)
        chunks = list(reader)
        zone = reader.resolve_time_zone("Asia/Seoul")
        legs = [
            convert_to_utc(chunk, zone) for chunk in chunks if not isinstance(chunk, RejectedRows)
        ]
        rejects = [
            row[:2]
            for chunk in chunks
            if isinstance(chunk, RejectedRows)
            for row in chunk.frame.rows()
        ]
        return ParsedCdrFile(
            reader.format,
            str(zone),
            pl.concat(legs).sort("line") if legs else None,
            sorted(rejects),
            [str(warning) for warning in reader.iter_warnings()],
        )

    return parse_content
