import csv
from datetime import datetime, time

import pytest
from pypdf import PdfReader

from orsis.model.errors import OrsisError
from orsis.records.analysis.grading import grade
from orsis.records.analysis.trends import period_report
from orsis.records.report.period import write_period_csv, write_period_pdf
from orsis.records.types import Action, ActionKind
from orsis.records.write.review import correct, decide
from tests.records.made import store, stored_coil


def at(day, hour):
    return datetime(2027, 3, day, hour).astimezone()


@pytest.fixture
def week(archive, address):
    """Each coil has 1,000 m × 1.25 m × 2 sides, which is 0.0025 km²."""
    coils = [
        ("early", at(1, 5), "=A1", ["scale"] * 3 + ["tear"], "reject"),
        ("morning", at(1, 6), "Thin", ["Scale"], "release"),
        ("clean", at(3, 14), "thin ", [], "release"),
        ("changed", at(3, 23), "", ["scale", "dent"], "release"),
        ("later", at(9, 8), "Thin", ["dent"] * 9, "hold"),
    ]
    for name, started_at, product, classes, verdict in coils:
        found = [{"class_name": one} for one in classes]
        coil = stored_coil(archive, address, found, name, started_at=started_at, product=product)
        decide(archive, grade(archive, archive.open(coil), None), "me", verdict, "seen")
    correct(archive, archive.find("changed"), [2], "sound", "me")
    store(address, [Action(ActionKind.PUBLISH, "Ann", "mill.kdb", at=at(day, 9)) for day in (3, 9)])
    return period_report(archive, at(1, 0), at(8, 0))


def test_the_figures(archive, week):
    total = week.total
    assert (total.coils, total.released, total.rejected, total.undecided, total.overruled) == (4, 2, 1, 1, 2)
    assert (total.yield_fraction, total.defects, total.dismissed, total.per_km2) == (0.5, 6, 1, pytest.approx(600))
    assert list(week.pareto.values()) == [5, 1]
    assert [
        {one.name: round(one.per_km2) for one in group} for group in (week.by_day, week.by_shift, week.by_product)
    ] == [
        {"2027-03-01": 1000, "2027-03-03": 200},
        {"06:00–14:00": 400, "14:00–22:00": 0, "22:00–06:00": 1000},
        {"(none)": 400, "=A1": 1600, "Thin": 200},
    ]
    assert [len(week.publishes_on(day.name)) for day in week.by_day] == [0, 1]
    assert [one.coils for one in period_report(archive, text="thin", shifts=[time(19), time(7)]).by_shift] == [2, 1]
    with pytest.raises(OrsisError, match="end after"):
        period_report(archive, at(8, 0), at(1, 0))


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_the_files(archive, week, tmp_path):
    write_period_csv(week, tmp_path / "week.csv")
    rows = {
        (row["group"], row["name"]): row
        for row in csv.DictReader((tmp_path / "week.csv").read_text("utf-8-sig").splitlines())
    }
    assert (rows["product", "'=A1"]["per_km2"], rows["all", "all"]["yield_fraction"]) == ("1600.0", "0.5")
    assert (rows["class", "tear"]["cumulative_fraction"], rows["publish", "mill.kdb"]["who"]) == ("1.0", "Ann")
    for period, wanted in (
        (week, ["Yield 50.0%", "5 (83%; in all 83%)", "2027-03-03 ▼", "Ann mill.kdb", "4 synthetic", "Page 2 of 2"]),
        (period_report(archive, text="nothing"), ["No coil was inspected"]),
    ):
        write_period_pdf(period, tmp_path / "week.pdf")
        text = " ".join(word for page in PdfReader(tmp_path / "week.pdf").pages for word in page.extract_text().split())
        assert [words for words in wanted if words not in text] == []
