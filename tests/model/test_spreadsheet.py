import csv

import pytest

from orsis.files.csv import write_csv
from orsis.model.errors import OrsisError


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "a.csv"
    write_csv(path, ["name"], [["=1+1", "\t@cmd", "-x", -1.5, 'задир, "б"\n2', None, float("nan")]])
    assert path.read_bytes().count(b"\xef\xbb\xbf") == 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["name"], ["'=1+1", "'\t@cmd", "'-x", "-1.5", 'задир, "б"\n2', "", ""]]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def rows():
        yield [1]
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(OrsisError, match=r"a\.csv: cannot be written: No space"):
        write_csv(path, ["n"], rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
