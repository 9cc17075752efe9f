import numpy as np
import pytest

from orsis.fractal import read_points
from orsis.model.errors import OrsisError


@pytest.fixture
def read(tmp_path):
    def read(text, decimal=None):
        (path := tmp_path / "points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_points(path, decimal).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-2\n1250.25,0.003\n",
        "\ufeff0.5,-2\r\n1250.25,3E-03",
        "x,y\r0.5, -2\r1250.25, .003\r\r",
        "Run 7, 2024\n\nx1;x2;\n0,5;-2;\n;;\n1.250,25;0,003;\n",
        'sep=,\n"x","y"\n"0,5","-2"\n"1250,25","0,003"\n',
        'x,y\n0.5,-2\n"1,250.25",0.003\n',
        "x\ty\n0,5\t−2\n1\xa0250,25\t0,003\n",
        "# x y\n  0.5    -2\n1250.25 0.003\n",
        "0,5 -2\n1250,25 0,003\n",
        ",x,y\n0,0.5,-2\n1,1250.25,0.003\n",
        ",0,1\n0,0.5,-2\n1,1250.25,0.003\n",
        "0,1\n0.5,-2\n1250.25,0.003\n",
        "ID,x,y,remark\n1,0.5,-2,first\n2,1250.25,0.003,\n",
        "name,x,y\nP1,0.5,-2\nP2,1250.25,0.003\n",
        "x (µm);y (µm)\n0,5;-2\n1250,25;0,003\n".encode("cp1252"),
    ],
)
def test_however_it_was_saved_the_points_are_the_same(read, text):
    assert read(text) == [[0.5, -2], [1250.25, 0.003]]


@pytest.mark.parametrize("text", ["0\n0.05\n12.5\n", "x\n0\n0,05\n12,5\n", "0,00\n5,0E-02\n12,50\n"])
def test_one_column(read, text):
    assert read(text) == [[0], [0.05], [12.5]]


@pytest.mark.parametrize("header", ["", "x,y\n"])
def test_whole_numbers_in_two_columns(read, header):
    assert read(header + "0,1\n12,50\n") == [[0, 1], [12, 50]]


def test_an_ambiguous_comma_is_asked_about(read):
    text = "x\n3,25\n12,5\n"
    with pytest.raises(OrsisError, match=r"3,25 may be one number or two.*--decimal"):
        read(text)
    assert read(text, ",") == [[3.25], [12.5]]
    assert read(text, ".") == [[3, 25], [12, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1.5,2\n\n3,nan\n", "line 4, column 2 holds 'nan'"),
        ("n/a,2\n1.5,2\n3,4\n", "line 1, column 1 holds 'n/a'"),
        ("1.5,2\n#DIV/0!,2\n3,4\n", "line 2, column 1 holds '#DIV/0!'"),
        (",7\n1,2\n3,4\n", "line 1, column 1 is empty"),
        ("1.5,2\n3\n4,5\n", "line 2, column 2 is empty"),
        ("1.5,2\n" * 20 + "1,2,3\n", "line 21 has a number in column 3"),
        ("1,250\t7\n2,500\t8\n", "decimal or a thousands mark"),
        ("1.5,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(read, text, message):
    with pytest.raises(OrsisError, match=f"points.csv: .*{message}"):
        read(text)


def test_numpys_own_format_keeps_every_digit(tmp_path):
    points = np.random.default_rng(0).normal(size=(500, 3))
    np.savetxt(tmp_path / "p.txt", points)
    np.testing.assert_array_equal(read_points(tmp_path / "p.txt"), points)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("orsis.fractal.files.MAX_FILE_BYTES", 5)
    with pytest.raises(OrsisError, match="limit"):
        read("1.5,2\n3,4\n")
