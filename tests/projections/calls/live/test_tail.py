"""Each call is stored exactly once across rotation, truncation and restarts."""

import gzip
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from api.container import open_container
from api.workers import create_cdr_tailer
from domain.errors import UnavailableError
from projections.calls.live import ingestion, tail
from tests.support.call_records import format_master_csv, make_cdr
from tests.support.servers import build_environment


def make_cdr_line(call_number):
    return format_master_csv(
        make_cdr(call_number, zone="UTC", dst=str(call_number), userfield="change=1")
    ).encode()


class MasterCsvHarness:
    def __init__(self, container, directory):
        self.container, self.directory, self.path = container, directory, directory / "Master.csv"
        self.written_count, self.rotation_count = 0, 0
        self.restart_tailer()

    def restart_tailer(self):
        self.tailer = create_cdr_tailer(self.container, self.directory)

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def append_calls(self, call_count=1):
        self.append(
            b"".join(
                make_cdr_line(self.written_count + call_number + 1)
                for call_number in range(call_count)
            )
        )
        self.written_count += call_count

    def allocate_rotation_path(self):
        self.rotation_count += 1
        self.path.touch()
        return self.directory / f"Master.csv.{self.rotation_count}"

    def rotate_by_rename(self):
        self.path.rename(self.allocate_rotation_path())

    def copy_truncate(self):
        shutil.copy(self.path, self.allocate_rotation_path())
        self.path.write_bytes(b"")

    def compress_rotated_files(self):
        for path in list(self.directory.glob("Master.csv.*[0-9]")):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()

    def load_call_numbers(self):
        self.tailer.catch_up()
        return sorted(
            int(row["dialled"]) for row in self.container.database.fetch_all("TABLE calls")
        )

    def get_expected_numbers(self):
        return list(range(1, self.written_count + 1))


@pytest.fixture
def master_csv(container, tmp_path):
    return MasterCsvHarness(container, tmp_path)


@pytest.fixture
def loaded_lines(monkeypatch):
    """Collect each line passed to the loader, whose deduplication would hide a repeated read."""
    lines, original_ingest = [], ingestion.ingest_cdr_lines

    def record_lines(connection, data, *args):
        original_ingest(connection, data, *args)
        lines.extend(data.splitlines())

    monkeypatch.setattr(ingestion, "ingest_cdr_lines", record_lines)
    return lines


def test_random_rotations_and_restarts_load_each_line_once(master_csv, loaded_lines, monkeypatch):
    monkeypatch.setattr(tail, "BATCH_BYTES", 700)
    actions = [
        master_csv.append_calls,
        master_csv.rotate_by_rename,
        master_csv.copy_truncate,
        master_csv.compress_rotated_files,
        master_csv.restart_tailer,
        master_csv.load_call_numbers,
    ]

    for action in random.Random(6).choices(actions, [8, 1, 1, 1, 1, 2], k=90):
        action()

    assert master_csv.rotation_count > 5
    assert master_csv.load_call_numbers() == master_csv.get_expected_numbers()
    assert len(loaded_lines) == master_csv.written_count


def test_partial_line_is_loaded_once_complete(master_csv):
    master_csv.append(make_cdr_line(1) + make_cdr_line(2)[:-3])
    assert master_csv.load_call_numbers() == [1]

    master_csv.append(make_cdr_line(2)[-3:])
    assert master_csv.load_call_numbers() == [1, 2]


def test_truncated_line_does_not_lose_next_call(master_csv):
    lengths = range(1, len(make_cdr_line(999)) - 2)
    master_csv.append(
        b"".join(make_cdr_line(999)[:length] + make_cdr_line(length) for length in lengths)
    )

    assert [
        call_number for call_number in master_csv.load_call_numbers() if call_number != 999
    ] == list(lengths)


def test_malformed_lines_are_logged_and_skipped(master_csv, caplog):
    master_csv.append(make_cdr_line(1) + b'not, a "record\n' + b"\0" * 20_000)
    master_csv.tailer.catch_up()
    master_csv.append(
        make_cdr_line(2)
        + format_master_csv(make_cdr(3, dst="3", userfield="change=x;device=1")).encode()
    )

    assert master_csv.load_call_numbers() == [1, 2, 3]
    assert "rejected" in caplog.text


def test_connection_loss_during_ingestion_loses_no_call(master_csv, monkeypatch):
    def terminate_connection(connection, _):
        connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    master_csv.append_calls(3)
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(ingestion, "save_recording_links", terminate_connection)
        master_csv.tailer.catch_up()

    assert master_csv.load_call_numbers() == [1, 2, 3]


def test_concurrent_tailers_load_each_line_once(master_csv, settings, loaded_lines, monkeypatch):
    monkeypatch.setattr(tail, "BATCH_BYTES", 2000)
    master_csv.append_calls(60)

    with open_container(settings) as other_container, ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda tailer: tailer.catch_up(),
                [master_csv.tailer, create_cdr_tailer(other_container, master_csv.directory)],
            )
        )

    assert (master_csv.load_call_numbers(), len(loaded_lines)) == (
        master_csv.get_expected_numbers(),
        60,
    )


def test_rewritten_file_is_read_again(master_csv):
    master_csv.append_calls(3)
    master_csv.tailer.catch_up()

    master_csv.path.write_bytes(
        make_cdr_line(1) + make_cdr_line(4) + make_cdr_line(5) + make_cdr_line(6)
    )

    assert master_csv.load_call_numbers() == [1, 2, 3, 4, 5, 6]


def test_gzip_archive_is_read_once_complete(master_csv):
    archive, compressed = (
        master_csv.directory / "Master.csv-20250304.gz",
        gzip.compress(make_cdr_line(1) + make_cdr_line(2)),
    )
    archive.write_bytes(compressed[:40])
    assert master_csv.load_call_numbers() == []

    archive.write_bytes(compressed)
    assert master_csv.load_call_numbers() == [1, 2]


def test_rows_before_first_switchbook_cdr_are_skipped(master_csv):
    def make_foreign_line(call_number, at):
        return format_master_csv(
            make_cdr(call_number, f"2025-03-03 {at}:00", "UTC", dst=str(call_number))
        ).encode()

    master_csv.append(make_foreign_line(1, "08:00"))
    assert master_csv.load_call_numbers() == []

    master_csv.append(make_foreign_line(2, "08:30") + make_cdr_line(3))
    assert master_csv.load_call_numbers() == [3]

    master_csv.append(make_foreign_line(4, "08:59") + make_foreign_line(5, "09:30"))
    assert master_csv.load_call_numbers() == [3, 5]


def test_copy_truncate_during_read_loses_no_call(master_csv, monkeypatch):
    original_read = tail._CheckpointedReader.read_next_lines

    def rotate_then_read(reader, connection):
        monkeypatch.undo()
        master_csv.copy_truncate()
        master_csv.append_calls(60)
        return original_read(reader, connection)

    master_csv.append_calls(40)
    monkeypatch.setattr(tail._CheckpointedReader, "read_next_lines", rotate_then_read)
    master_csv.tailer.catch_up()

    assert master_csv.load_call_numbers() == master_csv.get_expected_numbers()


def test_account_code_file_is_ignored(master_csv):
    (master_csv.directory / "sales.csv").write_bytes(make_cdr_line(1))

    assert master_csv.load_call_numbers() == []


def test_restart_without_new_rows_does_not_import_polars(master_csv, settings):
    master_csv.append_calls()
    master_csv.tailer.catch_up()
    program = f"""
import pathlib, sys
import api.workers, api.http.routes.calls
from api.cli import shell
with shell.open_cli_container() as container:
    api.workers.create_cdr_tailer(container, pathlib.Path({str(master_csv.directory)!r})).catch_up()
sys.exit("polars" in sys.modules)"""

    subprocess.run([sys.executable, "-c", program], env=build_environment(settings), check=True)
