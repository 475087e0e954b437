"""Matches files to calls: by the name in the CDR, its stem, a call id, then time and numbers.

The first method that finds any call decides. A file that fits several calls is ambiguous.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from psycopg.rows import tuple_row

from projections.calls.queries.filters import build_number_condition
from projections.calls.recordings.storage import AUDIO_MEDIA_TYPES
from store.database import Connection

_MAX_CALL_DURATION = timedelta(hours=12)
_CALL_ID_PATTERN = re.compile(r"(?<!\d)\d{10}\.\d+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LOCAL_TIME_PATTERN = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[-_T ]?(\d\d)[-:]?(\d\d)[-:]?(\d\d)(?!\d)"
)
_EPOCH_PATTERN = re.compile(r"(?<!\d)[12]\d{9}(?!\d)")
_CANDIDATE_COLUMNS_SQL = "pbx, call_key, started_at, started_at + duration * interval '1 second'"
_IS_IMPORTED_SQL = "import_id IS NOT NULL AND pbx = coalesce(%(pbx)s, pbx)"
_BY_NAME_SQL = f"""
    SELECT recording, {_CANDIDATE_COLUMNS_SQL} FROM legs
    WHERE recording IS NOT NULL AND {_IS_IMPORTED_SQL}"""
# A uniqueid may start with Asterisk's systemname, which a file name does not delimit.
_BY_ID_SQL = rf"""
    SELECT call_ids.id, {_CANDIDATE_COLUMNS_SQL} FROM legs, LATERAL (
        VALUES (lower(uniqueid)), (substring(uniqueid FROM '\d{{10}}\.\d+$')), (lower(call_key))
    ) AS call_ids (id)
    WHERE {_IS_IMPORTED_SQL} AND call_ids.id IN (SELECT unnest(%(ids)s::text[]))"""
_BY_TIME_SQL = rf"""
    SELECT file, {_CANDIDATE_COLUMNS_SQL}
    FROM unnest(
        %(files)s::int[], %(timestamps)s::timestamptz[], %(numbers)s::text[], %(ids)s::bool[]
    ) AS name (file, named_at, numbers, has_id),
    string_to_table(numbers, ' ') AS number, LATERAL (
        SELECT * FROM calls WHERE {build_number_condition("caller", "number")}
            AND started_at BETWEEN named_at - interval '12 hours'
                AND named_at + interval '2 seconds'
        OFFSET 0
    ) AS calls
    WHERE change IS NULL AND pbx = coalesce(%(pbx)s, pbx)
        AND named_at <= started_at + duration * interval '1 second'
        AND ARRAY[dialled, answered_by] && string_to_array(numbers, ' ')
        AND NOT (has_id AND call_key ~ '\d{{10}}\.\d+$|^[0-9a-f-]{{36}}$')"""
_IMPORT_ZONES_SQL = """
    SELECT DISTINCT file ->> 'time_zone' FROM cdr_imports,
        jsonb_array_elements(report -> 'files') AS file
    WHERE state = 'done' AND pbx = coalesce(%(pbx)s, pbx)"""


class CallCandidate(NamedTuple):
    """A leg or a call that a file may belong to."""

    pbx: str
    call_key: str
    started_at: datetime
    ended_at: datetime


class RecordingMatcher:
    """Matches on construction, within a transaction. A file is its index in `paths`."""

    def __init__(
        self, connection: Connection, paths: Sequence[str], pbx: str | None, zone: str | None
    ) -> None:
        self._connection = connection
        self._pbx = pbx
        self._path_parts = [split_path(path) for path in paths]
        self.calls_by_file: dict[int, list[CallCandidate]] = {}
        self.ambiguous: set[int] = set()
        self.missing_names: set[str] = set()
        """The names that CDRs hold and no file has."""
        self._match_by_stored_name()
        self._match_by_id()
        self._match_by_time_and_numbers(zone)

    def iter_unmatched_files(self) -> Iterator[tuple[int, str]]:
        """Yield the index and name of each file that is neither matched nor ambiguous."""
        for file_index, parts in enumerate(self._path_parts):
            if file_index not in self.calls_by_file and file_index not in self.ambiguous:
                yield file_index, parts[-1]

    def _match_by_stored_name(self) -> None:
        stems = {strip_audio_extension(parts[-1]) for parts in self._path_parts}
        candidates_by_key: dict[object, list[CallCandidate]] = defaultdict(list)
        for stored_path, *columns in self._stream_rows(_BY_NAME_SQL):
            parts = split_path(stored_path)
            if strip_audio_extension(parts[-1]) in stems:
                for key in _build_lookup_keys(parts):
                    candidates_by_key[key].append(CallCandidate(*columns))
            else:
                self.missing_names.add(parts[-1])
        for file_index, parts in enumerate(self._path_parts):
            candidates = next(
                filter(None, map(candidates_by_key.get, _build_lookup_keys(parts))), []
            )
            self._resolve_candidates(file_index, candidates, matched_by_name=True)

    def _match_by_id(self) -> None:
        ids_by_file = {
            file_index: extract_call_ids(name) for file_index, name in self.iter_unmatched_files()
        }
        candidates_by_key: dict[str, list[CallCandidate]] = defaultdict(list)
        if all_ids := [id for call_ids in ids_by_file.values() for id in call_ids]:
            for id, *columns in self._stream_rows(_BY_ID_SQL, ids=all_ids):
                candidates_by_key[id].append(CallCandidate(*columns))
        for file_index, call_ids in ids_by_file.items():
            self._resolve_candidates(
                file_index, [candidate for id in call_ids for candidate in candidates_by_key[id]]
            )

    def _match_by_time_and_numbers(self, zone: str | None) -> None:
        zones = [zone] if zone else [name for (name,) in self._stream_rows(_IMPORT_ZONES_SQL)]
        lookups = [
            (
                file_index,
                timestamp,
                " ".join(extract_phone_numbers(name)),
                bool(extract_call_ids(name)),
            )
            for file_index, name in self.iter_unmatched_files()
            for timestamp in extract_timestamps(name, zones)
        ]
        if not lookups:
            return
        file_indexes, timestamps, numbers, has_ids = map(list, zip(*lookups, strict=True))
        candidates_by_key: dict[int, list[CallCandidate]] = defaultdict(list)
        for file_index, *columns in self._stream_rows(
            _BY_TIME_SQL, files=file_indexes, timestamps=timestamps, numbers=numbers, ids=has_ids
        ):
            candidates_by_key[file_index].append(CallCandidate(*columns))
        for file_index, candidates in candidates_by_key.items():
            self._resolve_candidates(file_index, candidates)

    def _resolve_candidates(
        self, file_index: int, candidates: list[CallCandidate], matched_by_name: bool = False
    ) -> None:
        """Calls that name one file and overlapped in time, as in a conference, share it."""
        if not candidates:
            return
        calls = {candidate[:2]: candidate for candidate in sorted(candidates, reverse=True)}
        first, last = (
            aggregate(candidate.started_at for candidate in candidates) for aggregate in (min, max)
        )
        are_concurrent = matched_by_name and last <= min(
            candidate.ended_at for candidate in candidates
        )
        if (len(calls) == 1 and last - first < _MAX_CALL_DURATION) or are_concurrent:
            self.calls_by_file[file_index] = list(calls.values())
        else:
            self.ambiguous.add(file_index)

    def _stream_rows(self, query: str, **parameters: object) -> Iterator[tuple[Any, ...]]:
        with self._connection.cursor("matching", row_factory=tuple_row) as cursor:
            cursor.itersize = 10_000
            yield from cursor.execute(query, {"pbx": self._pbx, **parameters})


def _build_lookup_keys(parts: list[str]) -> list[object]:
    """Most specific first: the name with three directories or one, the name, and its stem."""
    path_suffixes = [tuple(parts[-depth:]) for depth in (4, 2) if len(parts) >= depth]
    return [*path_suffixes, (parts[-1],), strip_audio_extension(parts[-1])]


def split_path(path: str) -> list[str]:
    """Split a POSIX or Windows path. NFC is needed because macOS decomposes Korean names."""
    return unicodedata.normalize("NFC", path).replace("\\", "/").split("/")


def strip_audio_extension(name: str) -> str:
    """Strip only an audio extension: a CDR may omit it, and an id's `.12` is not one."""
    stem, dot, extension = name.rpartition(".")
    return stem if dot + extension.lower() in AUDIO_MEDIA_TYPES else name


def extract_call_ids(name: str) -> list[str]:
    return _CALL_ID_PATTERN.findall(name.lower())


def extract_timestamps(name: str, zones: Iterable[str]) -> Iterator[datetime]:
    """Yield every instant that `name` can denote. A local time is read in each of `zones`."""
    if match := _LOCAL_TIME_PATTERN.search(name):
        with suppress(ValueError):
            local_time = datetime.fromisoformat("{}{}{}T{}{}{}".format(*match.groups()))
            for zone in zones:
                folds = (local_time.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
                yield from {timestamp.astimezone(UTC) for timestamp in folds}
    else:
        yield from (
            datetime.fromtimestamp(int(epoch), UTC) for epoch in _EPOCH_PATTERN.findall(name)
        )


def extract_phone_numbers(name: str) -> list[str]:
    digits = re.findall(
        r"\d+", _LOCAL_TIME_PATTERN.sub(" ", _CALL_ID_PATTERN.sub(" ", strip_audio_extension(name)))
    )
    return sorted({*digits, *(f"+{number}" for number in digits)})
