from contextlib import closing
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from projections.calls.loading import spool

ROWS = pl.DataFrame({"empty": [None, None], "text": ["a", None]}, {"empty": pl.Int32, "text": str})


def test_spooled_frame_round_trips_with_null_columns():
    with closing(spool.Spool()) as frame_spool:
        assert_frame_equal(frame_spool.write_frame(ROWS)(), ROWS)


def test_spool_file_closes_when_its_frames_are_released(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "_FIRST_FILE_BYTES", 1)
    monkeypatch.setattr(spool.tempfile, "tempdir", str(tmp_path))

    def count_open_files():
        return sum(fd.resolve().parent == tmp_path for fd in Path("/proc/self/fd").iterdir())

    with closing(spool.Spool()) as frame_spool:
        frame_readers = [frame_spool.write_frame(ROWS) for _ in range(3)]
        assert count_open_files() == 3
        del frame_readers[0]
        assert count_open_files() == 2
    assert count_open_files() == 0
