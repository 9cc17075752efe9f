import math

import numpy as np
import pytest
import tifffile
from PIL import Image

from orsis import fractal

SURFACE = fractal.brownian_surface(2.5, 48, 1)
LEVELS = np.rint((SURFACE - SURFACE.min()) * 60000 / np.ptp(SURFACE)).astype(np.uint16)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("surface.npy", SURFACE)
    np.savetxt("dust.csv", fractal.cantor_dust(depth=9), header="x", comments="")
    Image.fromarray(LEVELS).save("surface.png")


@pytest.mark.parametrize("method", fractal.METHODS)
def test_every_method_prints_the_librarys_result(run, method):
    done, expected = run("fractal", "surface.npy", "--method", method, "--json"), fractal.estimate(SURFACE, method)
    (record,) = done.records
    assert (done.status, record["method"], record["dimension"]) == (0, method, expected.dimension)
    assert record["log_log"]["x"] == expected.x.tolist()
    assert record["fit_range"] == list(expected.fit_range)


def test_an_image_a_page_and_a_table_of_heights_agree(run):
    tifffile.imwrite("pages.tif", np.stack([LEVELS.T * 0, LEVELS]), photometric="minisblack")
    np.savetxt("heights.csv", SURFACE, delimiter=";")
    for words in (
        ["surface.png"],
        ["pages.tif", "--page", 1],
        ["pages.tif", "--channels"],
        ["heights.csv", "--heights"],
    ):
        (record,) = run("fractal", *words, "--method", "tree", "--json").records
        assert record["dimension"] == pytest.approx(fractal.estimate(SURFACE, "tree").dimension, abs=0.01)
    assert "--page" in run("fractal", "pages.tif").err


def test_points_from_a_table_or_an_array(run):
    np.save("dust.npy", fractal.cantor_dust(depth=9))
    for words in (["dust.csv"], ["dust.npy", "--points"]):
        done = run("fractal", *words)
        assert "512 points in 1-D" in done.out
        assert "Dimension   0.63" in done.out


def test_a_dark_drawing_on_white_is_measured_as_its_negative_is(run):
    triangle = fractal.rasterise(fractal.sierpinski_triangle(), 256)
    Image.fromarray(triangle).save("bright.png")
    Image.fromarray(~triangle).save("dark.png")
    bright, dark, paper = (
        run("fractal", "--binary", "--method", "box", "--json", *words).records[0]
        for words in (["bright.png"], ["dark.png"], ["dark.png", "--bright"])
    )
    assert dark["dimension"] == bright["dimension"] == pytest.approx(math.log2(3), abs=0.05)
    assert (bright["dark"], dark["dark"], round(paper["dimension"])) == (False, True, 2)


def test_bright_pixels_with_spectrum_lacunarity_and_plot(run):
    y, x = np.indices((128, 128))
    Image.fromarray(np.pad((x & y) == 0, 9)).save("$triangle$.png")
    words = "fractal", "$triangle$.png", "--binary", "--method", "box", "--multifractal", "--lacunarity", 2
    (record,) = run(*words, "--json", "--plot", "out/plot.png").records
    assert [record["dimension"], *record["multifractal"]["dimension"]] == pytest.approx([math.log2(3)] * 18)
    assert record["lacunarity"] == pytest.approx(math.sqrt(146**2 / 3**7 - 1))
    with Image.open("out/plot.png") as plot:
        assert plot.convert("L").getextrema() == (0, 255)
    assert "f(alpha)" in run(*words).out


def test_no_scaling_range_is_said_everywhere(run, tmp_path):
    np.save("flat.npy", np.ones((20, 20)))
    done = run("fractal", "flat.npy", "--json", "--plot", "flat.svg")
    assert (done.status, done.records[0]["dimension"], done.records[0]["has_scaling_range"]) == (0, 2, False)
    for text in (done.err, run("fractal", "flat.npy").out, (tmp_path / "flat.svg").read_text("utf-8")):
        assert "no scaling range" in text


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["missing.csv"], 1, "missing.csv: cannot be read"),
        (["missing.npy"], 1, "missing.npy: cannot be read"),
        (["objects.npy"], 1, "objects.npy: is not a whole .npy array"),
        (["cut.npy"], 1, "cut.npy: is not a whole .npy array"),
        (["nan.npy"], 1, "nan.npy: 400 of the heights are NaN"),
        (["book.xlsx"], 1, "CSV UTF-8"),
        (["dust.csv", "--method", "wavelet"], 1, "height map"),
        (["surface.npy", "--method", "hurst"], 2, "choose from mcv"),
        (["surface.npy", "--binary", "--points"], 2, "choose one"),
        (["surface.npy", "--plot", "plot.doc"], 2, ".png"),
        (["surface.png", "--plot", "surface.png"], 2, "overwrite"),
    ],
)
def test_failures_name_their_cause(run, tmp_path, words, status, message):
    np.save("objects.npy", np.array([{}]))
    np.save("nan.npy", np.full((20, 20), np.nan))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "surface.npy").read_bytes()[:500])
    done = run("fractal", *words)
    assert (done.status, done.out) == (status, "")
    assert message in done.err
