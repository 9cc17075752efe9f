"""The PDF coil report: the decision, the map, the tables and the pictures."""

import hashlib
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from reportlab.lib import colors, pagesizes
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import CondPageBreak, Flowable, Image, KeepTogether, SimpleDocTemplate, Table

from orsis.files.atomic import replacing
from orsis.model.defect import DefectKind
from orsis.model.errors import OrsisError
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.analysis.defect_table import DefectFilter
from orsis.records.analysis.growth import STRUCTURE, growth_along
from orsis.records.analysis.repeats import find_repeats
from orsis.records.analysis.rolls import Roll
from orsis.records.db.archive import Archive
from orsis.records.report import drawings, wording
from orsis.records.report.lettering import base_font
from orsis.records.report.template import ReportTemplate, read_template
from orsis.records.report.text import GREY, heading, paragraph, table
from orsis.records.types import SIDES, CoilDefect, Verdict, now

_MARGIN = 16 * mm
_FRAME_PADDING = 6  # reportlab's, inside the margins
_LOGO_SIZE = (45 * mm, 16 * mm)
_ROOM = {"map": 340, "pictures": 190}  # points that a section needs on its first page
_MIN_ROOM = 70
_PICTURE_COLUMNS = 4
_GROWTH_CHARTS = 6
_VERDICT_COLOURS = {Verdict.RELEASE: "#00704f", Verdict.HOLD: "#a35c00", Verdict.REJECT: "#b3171c"}

Story = list[Flowable]


def write_report(
    archive: Archive, coil_map: CoilMap, path: Path, rolls: Sequence[Roll] = (), template: Path | None = None
) -> None:
    """The coil as it now stands in the database, measured from the same end as `coil_map`."""
    layout = read_template(template)
    paper = pagesizes.A4 if layout.paper == "A4" else pagesizes.LETTER
    width = paper[0] - 2 * (_MARGIN + _FRAME_PADDING)
    if archive.coil(coil_map.coil.id).changes != coil_map.coil.changes:
        coil_map = archive.open(coil_map.coil, coil_map.from_tail)
    sections = _Sections(archive, coil_map, rolls, layout, width)
    story = _masthead(layout, coil_map, width)
    for name, title in layout.sections.items():
        story += [CondPageBreak(_ROOM.get(name, _MIN_ROOM)), heading(title)]
        story += getattr(sections, name)()
    footer = " · ".join(filter(None, (coil_map.coil.title, layout.footer, f"printed {wording.moment(now())}")))

    def draw_footer(canvas: Canvas, _: object) -> None:
        line = paragraph(footer, 7, textColor=GREY)
        line.drawOn(canvas, _MARGIN + _FRAME_PADDING, 13 * mm - line.wrap(width - 40, _MARGIN)[1])
        canvas.setFont(base_font(), 7)
        canvas.drawRightString(_MARGIN + _FRAME_PADDING + width, 13 * mm - 7, f"Page {canvas.getPageNumber()}")

    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    with replacing(path) as file:
        title = f"{layout.title}: {coil_map.coil.title}"
        document = SimpleDocTemplate(
            file, pagesize=paper, title=title, author=layout.company, creator="ORSIS", **margins
        )
        document.build(story, onFirstPage=draw_footer, onLaterPages=draw_footer)


def _masthead(layout: ReportTemplate, coil_map: CoilMap, width: float) -> Story:
    words: Story = [
        paragraph(layout.company, 9, textColor=GREY),
        paragraph(layout.title, 16, bold=True),
        paragraph(f"Coil {coil_map.coil.title}", 12),
    ]
    if not layout.logo:
        return words
    try:
        with Path(layout.logo).open("rb") as file:
            ImageReader(file).getRGBData()
    except OSError as error:
        raise OrsisError(f"logo: {layout.logo} cannot be read as a picture") from error
    logo = Image(layout.logo, *_LOGO_SIZE, kind="proportional", hAlign="RIGHT")
    style = [
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (0, 0), (-1, -1), 0),
        ("ALIGN", (1, 0), (1, 0), "RIGHT"),
    ]
    return [drawings.grid([words, logo], [width - _LOGO_SIZE[0], _LOGO_SIZE[0]], style)]


class _Sections:
    """One method for each section that a template can name."""

    def __init__(
        self, archive: Archive, coil_map: CoilMap, rolls: Sequence[Roll], layout: ReportTemplate, width: float
    ) -> None:
        self._archive, self._map, self._rolls, self._layout, self._width = archive, coil_map, rolls, layout, width
        self._history = archive.decisions(coil_map.coil)
        self._decision = next((latest for latest in self._history[:1] if not latest.outdated), None)
        self._defects = coil_map.defects.where(DefectFilter()).whole()

    def decision(self) -> Story:
        decision = self._decision
        if decision is None:
            why = (
                "The records have changed since the last decision." if self._history else "The coil is not graded yet."
            )
            return [self._banner("UNDECIDED: NOT RELEASED", "#555555"), paragraph(why, spaceAfter=4), *self._earlier()]
        facts = [
            ("Decided", f"{wording.moment(decision.made_at)} by {decision.who}"),
            ("Grade", decision.grade_name or "none covers this coil"),
            ("Rules", f"SHA-256 {hashlib.sha256(decision.rules.encode()).hexdigest()[:16]}, stored with the decision"),
            ("Sides inspected", ", ".join(decision.sides)),
            *(
                [("Overrules", f"the rules, which say {decision.graded}")]
                if decision.verdict != decision.graded
                else []
            ),
            *([("Note", decision.note)] if decision.note else []),
        ]
        story = [self._banner(decision.verdict.upper(), _VERDICT_COLOURS[decision.verdict]), *self._facts(facts)]
        story += table(wording.reasons(decision.reasons), self._width)
        if decision.cuts:
            story += table(wording.cuts(self._map, decision.cuts), self._width)
        return story + self._earlier()

    def coil(self) -> Story:
        return self._facts(wording.facts(self._map))

    def map(self) -> Story:
        cuts = self._decision.cuts if self._decision else ()
        story: Story = [drawings.side_map(self._map, side, cuts, self._width) for side in self._map.defects.sides]
        story.append(drawings.legend(self._map, list(self._defects.counts()), self._width))
        unseen = [side for side in SIDES if side not in self._map.coil.sides]
        return story + [paragraph(f"The {side} side was NOT inspected.", bold=True, spaceBefore=4) for side in unseen]

    def classes(self) -> Story:
        story = self._table(wording.classes(self._map), "No defect was found in the strip that was inspected.")
        return [*story, drawings.trend_chart(self._map, self._width)] if len(self._defects) else story

    def uninspected(self) -> Story:
        none = (
            "None on the sides inspected." if self._map.coil.finished else "All beyond the point where the run stopped."
        )
        return self._table(wording.uninspected(self._map), none)

    def repeats(self) -> Story:
        repeats = find_repeats(self._map, self._rolls)
        story = self._table(wording.repeats(self._map, repeats, bool(self._rolls)), "No defect repeats.")
        growths = growth_along(self._archive, self._map, repeats[: self._layout.table_rows])
        for growth in sorted(growths, key=lambda growth: not growth.grows)[:_GROWTH_CHARTS]:
            structure = sorted(
                (name for name in growth.series if name in STRUCTURE.values()),
                key=lambda name: not growth.series[name].grows,
            )
            names = [next(iter(growth.series)), *structure[:1]]
            charts = [drawings.growth_chart(self._map, growth, name, self._width / 2 - 12) for name in names]
            story.append(
                KeepTogether([paragraph(growth.title, spaceBefore=4), drawings.grid(charts, [self._width / 2] * 2)])
            )
        return story

    def alarms(self) -> Story:
        return self._table(wording.alarms(self._map, self._archive.alarms(self._map.coil)), "None.")

    def pictures(self) -> Story:
        stored = self._archive.defects(self._map.coil, self._most_telling())
        side = self._width / _PICTURE_COLUMNS
        cells = [[drawings.defect_picture(one, self._defects.classes, side - 8), self._caption(one)] for one in stored]
        style = [("LEFTPADDING", (0, 0), (-1, -1), 0), ("RIGHTPADDING", (0, 0), (-1, -1), 6)]
        return [drawings.grid(cells, [side] * _PICTURE_COLUMNS, style) if cells else paragraph("None.")]

    def _most_telling(self) -> list[int]:
        """In turns, the largest defect behind each reason that holds or rejects, of the alarms, and of each class."""
        found = self._defects.take(np.argsort(-self._defects.size, kind="stable"))
        reasons = self._decision.reasons if self._decision else ()
        queues: list[Sequence[int]] = [reason.numbers for reason in reasons if reason.verdict != Verdict.RELEASE]
        masks = (found.alarm, *(found.of_classes([name]) for name in found.counts()))
        queues += [found.number[mask][: self._layout.pictures].tolist() for mask in masks]
        in_turns = dict.fromkeys(number for turn in zip_longest(*queues) for number in turn if number)
        return list(in_turns)[: self._layout.pictures]

    def _caption(self, defect: CoilDefect) -> Flowable:
        found = self._map.defects.take(self._map.defects.number == defect.number)
        along, unit = f"{wording.along(self._map, found.start[0])} {self._map.along_unit}", self._map.across_unit
        missing_metal = defect.kind in (DefectKind.HOLE, DefectKind.EDGE_BREAK)
        name = f"{defect.kind} ({defect.class_name})" if missing_metal else defect.class_name
        lines = [
            f"#{defect.number} {name}, " + ("reviewed" if defect.reviewed else f"{defect.confidence:.0%}"),
            f"{defect.side}, {along}, {found.across[0]:z,.0f} {unit}",
            f"{found.width[0]:,.1f} × {found.length[0]:,.1f} {unit}" + (", ALARM" if defect.alarm else ""),
            *([f"the line said {defect.found_class}"] if defect.found_class != defect.class_name else []),
        ]
        return paragraph("\n".join(lines), 7, spaceBefore=2, spaceAfter=4)

    def _earlier(self) -> Story:
        earlier = [one for one in self._history if one is not self._decision]
        rows: list[tuple[str, ...]] = [(wording.moment(one.made_at), one.verdict, one.who, one.note) for one in earlier]
        return self._table(wording.Listing(("earlier decision", "verdict", "by", "note"), rows), "") if rows else []

    def _banner(self, text: str, colour: str) -> Table:
        style = [("BACKGROUND", (0, 0), (-1, -1), colors.HexColor(colour))]
        return Table(
            [[paragraph(text, 14, bold=True, textColor=colors.white)]], [self._width], style=style, spaceAfter=4
        )

    def _facts(self, facts: Sequence[tuple[str, str]]) -> Story:
        return table(wording.Listing(("", ""), list(facts)), self._width, headed=False)

    def _table(self, listing: wording.Listing, when_empty: str) -> Story:
        return table(listing, self._width, self._layout.table_rows) if listing.rows else [paragraph(when_empty)]
