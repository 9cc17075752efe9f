import re
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from orsis.files.paths import shipped
from orsis.model.defect import DefectKind, Reason
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box
from orsis.records.analysis.grading import grade_map
from orsis.records.analysis.grading_rules import parse_rules, read_rules, rules_from, write_rules
from orsis.records.analysis.rolls import read_rolls
from orsis.records.types import UninspectedLength, now
from tests.records.laid_out import lay_out

EXAMPLE = shipped("resources", "grading.toml").read_text(encoding="utf-8")
PASS_ALL = {"verdict": "release"}


def rules(*listed, **grade):
    named = [{"name": f"rule {place + 1}", **rule} for place, rule in enumerate(listed)]
    return parse_rules(tomli_w.dumps({"version": 1, "grade": [{"name": "G", "rule": named, **grade}]}))


def verdict(coil_map, *listed, **grade):
    return grade_map(coil_map, rules(*listed, **grade)).verdict


def gap(acknowledged):
    return UninspectedLength(
        "k", "top", Box(0, 0, 1, 1), "lamp", 50, 60, "", 1, "me", now() if acknowledged else None, ""
    )


def test_a_clean_coil_is_released_and_an_uncovered_defect_holds():
    assert verdict(lay_out([])) == "release"
    held = grade_map(lay_out([5, 6], class_name=["scale", "dent"]), rules({"classes": ["Scale"], **PASS_ALL}))
    assert (held.verdict, held.reasons[0].numbers) == ("hold", (2,))
    assert "no rule covers 1 defect of class dent" in held.reasons[0].text


@pytest.mark.parametrize(
    ("doubt", "words"),
    [
        ({"coil": {"finished": False}}, "unfinished"),
        ({"coil": {"lines": 0}}, "no strip"),
        ({"coil": {"lost_records": 2}}, "2 records"),
        ({"coil": {"sides": ("top",)}}, "bottom side was not inspected"),
        ({"coil": {"scale": None}}, "without a scale"),
        ({"gaps": [gap(False)]}, "1 uninspected length not acknowledged"),
        ({"class_name": "unknown"}, "1 unknown defect not reviewed"),
        ({"near_tie": True}, "near tie"),
        ({"class_name": "sound", "alarm": True}, "1 alarm dismissed without review"),
        *(({"kind": kind.value}, f"({kind})") for kind in DefectKind if kind.integrity),
        *(({"gaps": [replace(gap(False), reason=reason)]}, reason) for reason in Reason),
    ],
)
def test_no_rule_can_release_a_coil_in_doubt(doubt, words):
    grading = grade_map(lay_out([5], **doubt), rules(PASS_ALL))
    assert grading.verdict == "hold"
    assert words in grading.reasons[0].text


def test_doubts_that_are_settled():
    assert verdict(lay_out([5], gaps=[gap(True)], class_name="unknown", reviewed=True), PASS_ALL) == "release"
    assert verdict(lay_out([5], class_name="sound", kind="hole", reviewed=True)) == "release"
    assert verdict(lay_out([5], kind="hole"), {"kinds": ["hole"], **PASS_ALL}) == "release"
    assert verdict(lay_out([5], near_tie=True), PASS_ALL, hold_near_ties=False) == "release"
    assert verdict(lay_out([], coil={"sides": ("top",)}), inspected_sides=["top"]) == "release"


@pytest.mark.parametrize(
    ("condition", "meets"),
    [
        ({"min_size_mm": 10}, [2, 3]),
        ({"max_size_mm": 10}, [1]),
        ({"min_area_mm2": 31, "max_area_mm2": 61}, [3]),
        ({"sides": ["bottom"]}, [2]),
        ({"zone": "edge"}, [1, 3]),
        ({"zone": "drive edge"}, [3]),
        ({"zone": "operator edge"}, [1]),
        ({"zone": "centre"}, [1, 2]),
    ],
)
def test_conditions(condition, meets):
    coil_map = lay_out([1, 2, 3], [24, 600, 1240], length=[4, 10, 20], side=["top", "bottom", "top"])
    grading = grade_map(coil_map, rules(PASS_ALL, {"verdict": "reject", **condition}))
    assert (grading.verdict, sorted(grading.reasons[0].numbers)) == ("reject", meets)


def test_a_defect_that_reaches_out_of_a_released_zone_is_not_covered():
    trimmed = {"zone": "edge", **PASS_ALL}
    assert [verdict(lay_out([1], across), trimmed) for across in (22, 23)] == ["release", "hold"]


def test_segments_count_once_at_their_whole_size_under_each_of_their_classes():
    coil_map = lay_out([1, 5], defect_id=7, length=[4000, 100], class_name=["scratch", "tear"])
    assert verdict(coil_map, {"verdict": "hold", "allow": 1}) == "release"
    assert verdict(coil_map, PASS_ALL, {"verdict": "reject", "classes": ["tear"], "min_size_mm": 4099}) == "reject"


def test_a_rule_on_repeating_defects():
    marks = {"verdict": "reject", "repeating": True}
    assert verdict(lay_out(np.arange(20) * 2.2), PASS_ALL, marks) == "reject"
    assert verdict(lay_out(np.arange(20) ** 2), PASS_ALL, marks) == "release"


def test_cuts():
    coil_map = lay_out([1, 8, 100, 103, 500, 999], gaps=[gap(False)])
    grade = {"cut_margin_m": 1, "min_piece_m": 5, "crop_head_m": 3, "crop_tail_m": 2}
    grading = grade_map(coil_map, rules({"verdict": "hold"}, **grade))
    assert [(round(cut.start_m, 3), round(cut.end_m, 3), cut.why) for cut in grading.cuts] == [
        (0, 9.004, "rule 1; head crop"),
        (49, 61, "uninspected"),
        (99, 104.004, "rule 1"),
        (499, 501.004, "rule 1"),
        (998, 1000, "tail crop"),
    ]
    assert coil_map.turned().placed(grading.cuts)[0].end_m == 2
    assert [verdict(coil_map, {"verdict": "hold"}, max_cut_percent=most, **grade) for most in (1, 0.5)] == [
        "hold",
        "reject",
    ]


def test_the_most_specific_grade_applies():
    orders = [{}, {"products": ["P"]}, {"customers": ["Acme Ltd"]}, {"customers": ["Acme Ltd"], "products": ["Q"]}]
    grades = [{"name": str(place), **order} for place, order in enumerate(orders)]
    book = parse_rules(tomli_w.dumps({"version": 1, "grade": grades}))
    asked = [("x", "x"), ("x", "p"), ("ACMEltd ", "P"), ("Acme Ltd", "Q")]
    assert [book.for_order(*order).name for order in asked] == ["0", "1", "2", "3"]
    assert verdict(lay_out([]), customers=["Acme"]) == "hold"
    assert grade_map(lay_out([]), rules(customers=["Acme"]), "g").verdict == "release"
    with pytest.raises(OrsisError, match="no grade 'H'; they have G"):
        grade_map(lay_out([]), rules(), "H")


defect_lists = st.lists(st.tuples(st.integers(0, 200), st.sampled_from([125, 2000, 30_000])), max_size=14)


@given(defect_lists, st.integers(1, 4), st.integers(1, 60))
def test_an_allowance_is_that_of_every_length(defects, allow, per_m):
    spans = [(at, at + length / 1000) for at, length in defects]
    crowded = set()
    for start in np.arange(-per_m, 240, 0.125):
        touched = {place + 1 for place, (first, last) in enumerate(spans) if first <= start + per_m and last >= start}
        crowded |= touched if len(touched) > allow else set()
    coil_map = lay_out([at for at, _ in defects], length=[length for _, length in defects])
    grading = grade_map(coil_map, rules({"verdict": "reject", "allow": allow, "per_m": per_m}))
    assert {number for reason in grading.reasons if reason.verdict == "reject" for number in reason.numbers} == crowded


rule_lists = st.lists(
    st.fixed_dictionaries(
        {"verdict": st.sampled_from(["hold", "reject"])},
        optional={
            "classes": st.just(["tear"]),
            "zone": st.just("edge"),
            "min_size_mm": st.just(500),
            "allow": st.just(2),
        },
    ),
    max_size=4,
)


@given(defect_lists.filter(len), rule_lists)
def test_order_and_direction_do_not_matter_and_another_defect_never_helps(defects, listed):
    def laid(some):
        at_m = [at for at, _ in some]
        names = ["tear" if at % 3 else "scale" for at in at_m]
        return lay_out(at_m, [at * 3 % 50 for at in at_m], class_name=names, length=[length for _, length in some])

    grading = grade_map(laid(defects), rules(*listed))
    assert grading.verdict == verdict(laid(defects).turned(), *listed[::-1])
    assert grading.verdict.gravity >= verdict(laid(defects[1:]), *listed).gravity
    ends = [end for cut in grading.cuts for end in (cut.start_m, cut.end_m)]
    assert ends == sorted(ends)
    assert all(0 <= end <= 1000 for end in ends)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_size_mm = 30", "max_size = 30", "grade[1].rule[4].max_size: there is no such key"),
        ("max_size_mm = 30", "max_size_mm = 2,5", "'max_size_mm = 2,5'; write decimals with a point"),
        ("max_size_mm = 30", "max_size_mm = nan", "grade[1].rule[4].max_size_mm: should be a finite number"),
        ("max_size_mm = 30", "max_size_mm = true", "grade[1].rule[4].max_size_mm: should be a valid number"),
        ("max_size_mm = 30", "max_size_mm = 30\nmin_size_mm = 30", "rule[4]: min_size_mm must be below max_size_mm"),
        (
            'verdict = "reject"',
            'verdict = "scrap"',
            "grade[1].rule[1].verdict: should be 'release', 'hold' or 'reject'",
        ),
        ('sides = ["top"]', 'sides = "top"', "grade[2].rule[3].sides: should be a list"),
        ("allow = 20", "", "grade[2].rule[4]: per_m needs allow"),
        ('"Exposed panel"', '"general"', "grade[2].name: 'general' is used twice"),
        ("version = 1", "", "version: this key is needed"),
        ("version = 1", "version = 2\nnovelty = 1", "version: 2 needs a newer ORSIS"),
    ],
)
def test_an_error_names_the_key(old, new, message):
    with pytest.raises(OrsisError, match=re.escape(message)):
        parse_rules(EXAMPLE.replace(old, new))


def test_rules_written_by_an_editor_read_back_the_same(tmp_path):
    example = parse_rules(EXAMPLE)
    awkward = example.grades[0].model_copy(update={"name": 'a "b" \\ # [[grade]] Сталь', "inspected_sides": ["top"]})
    write_rules(tmp_path / "rules.toml", rules_from([*example.grades, awkward]))
    assert read_rules(tmp_path / "rules.toml").grades == (*example.grades, awkward)
    with pytest.raises(OrsisError, match=r"grade\[1\]\.rule\[1\]\.verdict"):
        rules_from([{"name": "G", "rule": [{"name": "R", "verdict": "scrap"}]}])


def test_rules_that_name_only_the_first_serious_kinds_release_no_other():
    old = {"kinds": ["object", "texture", "hole", "edge break"], **PASS_ALL}
    for kind in ("line across", "width change", "dark band"):
        assert verdict(lay_out([5], kind=kind), old, PASS_ALL, {**PASS_ALL, "cut": True}) == "hold"
        assert verdict(lay_out([5], kind=kind), {"kinds": [kind], **PASS_ALL}) == "release"


def test_the_file_as_people_type_it_and_windows_saves_it(tmp_path):
    path = tmp_path / "rules.toml"
    typed = EXAMPLE.replace('"reject"', '"Reject "').replace('"edge break"', '"Edge_break"')
    path.write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert read_rules(path).grades == parse_rules(EXAMPLE).grades
    for content, message in ((EXAMPLE.encode("utf-16"), "not UTF-8"), (b"#" * (2 << 20), "at most 1 MB")):
        path.write_bytes(content)
        with pytest.raises(OrsisError, match=message):
            read_rules(path)


values = st.sampled_from(
    ["-1", "0", "1e400", "inf", "9" * 5000, '""', "[]", "[1]", "{}", "true", "2027-01-01", "[" * 2000]
)


@given(st.sampled_from(["grading", "rolls"]), st.data())
def test_a_damaged_file_is_read_or_refused_with_a_message(tmp_path_factory, kind, data):
    lines = shipped("resources", f"{kind}.toml").read_text(encoding="utf-8").splitlines()
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(0, len(lines) - 1))
        key = lines[place].partition("=")[0]
        lines[place] = data.draw(st.text() | st.sampled_from(lines) | values.map(f"{key}= ".__add__))
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text("\n".join(lines), encoding="utf-8")
    try:
        content = read_rules(path) if kind == "grading" else read_rolls(path)
    except OrsisError as error:
        assert str(error).startswith(str(path))
    else:
        assert grade_map(lay_out([1, 2]), content).reasons if kind == "grading" else content[0].period_range_mm[0] > 0
