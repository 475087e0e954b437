from pathlib import Path

import pytest

from domain.errors import InvalidInputError, NotFoundError
from projections.calls.queries.filters import CallFilter
from tests.support.call_records import (
    ALL_COLUMNS,
    CLASSIC_COLUMNS,
    CdrHarness,
    format_master_csv,
    make_cdr,
)
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

CALL_UUID = "0b1c2d3e-1111-4222-8333-444455556666"


class RecordingArchive:
    """Imports recordings whose content is their own path, so playback identifies the file."""

    def __init__(self, container, directory):
        self.container, self.cdr_harness, self.directory = (
            container,
            CdrHarness(container, directory),
            directory / "monitor",
        )

    def import_cdrs(self, *records, columns=ALL_COLUMNS):
        return self.cdr_harness.import_files(
            format_master_csv(*records, columns=columns), time_zone="Asia/Seoul"
        )

    def import_recordings(self, *names, **options):
        for name in names:
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(name.ljust(200))
        return self.container.recording_imports.import_recordings(
            HOST_ACTOR, self.directory, **options
        )

    def read_recordings(self):
        """Return the content of each call's recordings, oldest call first."""
        calls = self.container.calls.list_calls(HOST_ACTOR, CallFilter()).items[::-1]
        return [
            [
                self.container.recordings.play_recording(HOST_ACTOR, API_SOURCE, recording.id)
                .path.read_text()
                .strip()
                for recording in self.container.calls.get_call(HOST_ACTOR, call.id).recording_files
            ]
            for call in calls
        ]


@pytest.fixture
def archive(container, tmp_path):
    return RecordingArchive(container, tmp_path)


def make_recorded_cdr(name, call_number=1, at=None, **overrides):
    return make_cdr(
        call_number,
        at or f"2025-03-03 09:{call_number:02}:00",
        userfield=f"audio:{name}",
        **overrides,
    )


def test_each_file_naming_convention_matches_its_call(archive):
    cases = {
        "2025/03/03/plain.wav": make_recorded_cdr("plain.wav", 1),
        "x-1740960000.1.mp3": make_recorded_cdr("/old/x-1740960000.1.wav", 2),
        "small.WAV": make_recorded_cdr("small.wav49", 3),
        "bare-1.12.gsm": make_recorded_cdr("bare-1.12", 4),
        "\u1112\u1161\u11ab.wav": make_recorded_cdr("C:\\녹음\\한.wav", 5),
        "q-600-0212345678-20250303-091000-1740960600.6.wav": make_cdr(6, "2025-03-03 09:10:00"),
        "1740960660.7.wav": make_cdr(7, "2025-03-03 09:11:00", uniqueid="pbx-1740960660.7"),
        f"{CALL_UUID}.wav": make_cdr(8, "2025-03-03 09:12:00", uniqueid=CALL_UUID),
        "auto-1740960785-0212345678-600.wav": make_cdr(9, "2025-03-03 09:13:00"),
        "[Kim]_101-0212345678_20250303091405(7).wav": make_cdr(10, "2025-03-03 09:14:00"),
    }
    archive.import_cdrs(*cases.values())

    report = archive.import_recordings(*cases)

    assert archive.read_recordings() == [[name] for name in cases]
    assert (report.matched, report.missing, report.orphaned) == (len(cases), [], [])


def test_transferred_call_has_both_recordings(archive):
    archive.import_cdrs(
        make_recorded_cdr("a.wav"),
        make_recorded_cdr("b.wav", at="2025-03-03 09:01:25", uniqueid="1740960060.1", sequence=2),
    )

    archive.import_recordings("a.wav", "b.wav")

    assert archive.read_recordings() == [["a.wav", "b.wav"]]


def test_stored_file_name_takes_precedence_over_id_in_name(archive):
    archive.import_cdrs(make_cdr(1), make_recorded_cdr("1740960000.1.wav", 2))

    archive.import_recordings("1740960000.1.wav")

    assert archive.read_recordings() == [[], ["1740960000.1.wav"]]


def test_unmatched_and_ambiguous_files_are_reported(archive):
    archive.import_cdrs(
        *(
            make_cdr(1),
            make_cdr(2),
            make_recorded_cdr("lost.wav", 3),
            make_recorded_cdr("twice.wav", 4),
        ),
        *(make_recorded_cdr("reused.wav", 5), make_recorded_cdr("reused.wav", 6)),
    )
    longer_id = "q-600-0212345678-20250303-090000-1740960000.12.wav"
    wrong_numbers, matches_two_calls = (
        "auto-1740960005-777-600.wav",
        "auto-1740960005-0212345678-600.wav",
    )

    report = archive.import_recordings(
        longer_id,
        wrong_numbers,
        matches_two_calls,
        "a/twice.wav",
        "b/twice.wav",
        "reused.wav",
        "notes.txt",
    )

    assert (report.matched, report.missing, report.skipped) == (0, ["lost.wav"], ["notes.txt"])
    assert report.orphaned == [wrong_numbers, longer_id]
    assert report.ambiguous == ["a/twice.wav", matches_two_calls, "b/twice.wav", "reused.wav"]
    assert not archive.container.recording_storage.import_directory.exists()


def test_directory_disambiguates_identical_file_names(archive):
    archive.import_cdrs(
        make_recorded_cdr("/mon/mon/a.wav", 1), make_recorded_cdr("/mon/tue/a.wav", 2)
    )

    archive.import_recordings("mon/a.wav", "tue/a.wav")

    assert archive.read_recordings() == [["mon/a.wav"], ["tue/a.wav"]]


def test_conference_calls_share_recording(archive):
    archive.import_cdrs(
        make_recorded_cdr("room.wav", 1, duration=300), make_recorded_cdr("room.wav", 2)
    )

    archive.import_recordings("room.wav")

    assert archive.read_recordings() == [["room.wav"], ["room.wav"]]


def test_records_without_ids_match_by_time_and_numbers(archive):
    archive.import_cdrs(make_cdr(), columns=CLASSIC_COLUMNS)
    name = "in-600-0212345678-20250303-090000-1740960000.1.wav"

    assert archive.import_recordings(name, time_zone="UTC").orphaned == [name]
    assert archive.import_recordings().matched == 1


def test_reimport_is_idempotent_repairs_copy_and_preserves_original(archive, harness):
    archive.import_cdrs(make_recorded_cdr("a.wav"))
    assert archive.import_recordings(
        "a.wav", dry_run=True
    ).matched == 1 and archive.read_recordings() == [[]]
    original = (archive.directory / "a.wav").stat()
    first_report, head = archive.import_recordings(), harness.head
    (copy,) = archive.container.recording_storage.import_directory.rglob("*.wav")
    copy.write_text("damaged")

    second_report = archive.import_recordings()

    assert (first_report.new, second_report.matched, second_report.new, harness.head) == (
        1,
        1,
        0,
        head,
    )
    assert (archive.directory / "a.wav").stat().st_ctime_ns == original.st_ctime_ns
    assert archive.read_recordings() == [["a.wav"]]


def test_recording_from_earlier_directory_is_not_missing(archive):
    archive.import_cdrs(make_recorded_cdr("a.wav", 1), make_recorded_cdr("b.wav", 2))
    assert archive.import_recordings("a.mp3").missing == ["b.wav"]
    archive.directory = archive.directory.with_name("later")

    assert archive.import_recordings("b.wav").missing == []


def test_stored_path_or_symlink_cannot_escape_directory(archive, tmp_path):
    (tmp_path / "private.wav").write_text("private".ljust(200))
    archive.import_cdrs(make_recorded_cdr("../private.wav", 1), make_recorded_cdr("link.wav", 2))
    archive.directory.mkdir()
    (archive.directory / "link.wav").symlink_to(tmp_path / "private.wav")

    report = archive.import_recordings()

    assert (report.missing, report.skipped) == (["link.wav", "private.wav"], ["link.wav"])


def test_recording_of_rolled_back_call_is_not_found(archive):
    import_report = archive.import_cdrs(make_recorded_cdr("a.wav"))
    archive.import_recordings("a.wav")

    archive.cdr_harness.imports.roll_back_import(HOST_ACTOR, import_report.id)

    with pytest.raises(NotFoundError):
        archive.container.recordings.play_recording(HOST_ACTOR, API_SOURCE, 1)


def test_import_requires_calls_and_directory_outside_storage(archive):
    with pytest.raises(NotFoundError, match="cdr import"):
        archive.import_recordings("a.wav")
    archive.directory = Path(archive.container.settings.data)
    with pytest.raises(InvalidInputError, match="where the copies are stored"):
        archive.import_recordings()
