"""What both PDF reports share: the mill's template, the masthead and the pages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from reportlab.lib import pagesizes
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Image, KeepInFrame, PageBreak, SimpleDocTemplate

from orsis.files.atomic import replacing
from orsis.files.paths import shipped
from orsis.files.toml import parse_toml, read_text
from orsis.model.errors import OrsisError
from orsis.records.analysis.rolls import Name, StrictTable
from orsis.records.report.text import GREY, base_font, grid, paragraph
from orsis.records.report.wording import moment
from orsis.records.types import now

Story = list[Flowable]
Section = Literal[
    "decision", "coil", "map", "classes", "review", "uninspected", "welds", "repeats", "alarms", "notes", "pictures"
]
TextLine = Annotated[str, Field(max_length=200)]

_MARGIN = 16 * mm
_FRAME_PADDING = 6  # reportlab's, inside the margins
_LOGO_SIZE = (45 * mm, 16 * mm)
_PAGE_NUMBER_WIDTH = 62


class ReportTemplate(StrictTable):
    version: Literal[1]
    title: Name
    company: TextLine = ""
    footer: TextLine = ""
    paper: Literal["A4", "letter"] = "A4"
    logo: str | None = None
    pictures: Annotated[int, Field(ge=0, le=2000)] = 24
    table_rows: Annotated[int, Field(ge=1, le=10_000)] = 40
    sections: dict[Section, Name]

    @model_validator(mode="after")
    def _has_the_decision(self) -> Self:
        if "decision" not in self.sections:
            raise ValueError("sections.decision: this key is needed")
        return self

    @property
    def page(self) -> tuple[float, float]:
        return pagesizes.A4 if self.paper == "A4" else pagesizes.LETTER

    @property
    def width(self) -> float:
        """Of the text, in points."""
        return self.page[0] - 2 * (_MARGIN + _FRAME_PADDING)


def read_template(path: Path | None = None) -> ReportTemplate:
    path = path or shipped("resources", "report.toml")
    template = parse_toml(read_text(path), ReportTemplate, path, version=1)
    return template.model_copy(update={"logo": str(path.parent / template.logo)}) if template.logo else template


def write_pdf(
    path: Path, layout: ReportTemplate, title: str, subject: str, first_page: Story, rest: Sequence[Flowable]
) -> None:
    """What is meant for the first page is made smaller, if need be, to fit it."""
    footer = " · ".join(filter(None, (subject, layout.footer, f"printed {moment(now())[:-3]}")))
    left, right = _MARGIN + _FRAME_PADDING, _MARGIN + _FRAME_PADDING + layout.width

    def draw_footer(canvas: Canvas, _: object) -> None:
        line = paragraph(footer, 7, textColor=GREY)
        line.drawOn(canvas, left, 13 * mm - line.wrap(layout.width - _PAGE_NUMBER_WIDTH, _MARGIN)[1])
        canvas.doForm(f"page{canvas.getPageNumber()}")

    class NumberedCanvas(Canvas):
        def save(self) -> None:
            pages = self.getPageNumber() - 1
            for page in range(1, pages + 1):
                self.beginForm(f"page{page}")
                self.setFont(base_font(), 7)
                self.drawRightString(right, 13 * mm - 7, f"Page {page} of {pages}")
                self.endForm()
            super().save()

    height = layout.page[1] - 2 * (_MARGIN + _FRAME_PADDING)
    story = [KeepInFrame(layout.width, height, [*_masthead(layout, title, subject), *first_page], mode="shrink")]
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    with replacing(path) as file:
        document = SimpleDocTemplate(
            file, pagesize=layout.page, title=f"{title}: {subject}", author=layout.company, creator="ORSIS", **margins
        )
        document.build([*story, *([PageBreak(), *rest] if rest else [])], draw_footer, draw_footer, NumberedCanvas)


def _masthead(layout: ReportTemplate, title: str, subject: str) -> Story:
    words: Story = [
        paragraph(layout.company, 9, textColor=GREY),
        paragraph(title, 16, bold=True),
        paragraph(subject, 12),
    ]
    if not layout.logo:
        return words
    try:
        with Path(layout.logo).open("rb") as file:
            ImageReader(file).getRGBData()
    except OSError as error:
        raise OrsisError(f"logo: {layout.logo} cannot be read as a picture") from error
    logo = Image(layout.logo, *_LOGO_SIZE, kind="proportional", hAlign="RIGHT")
    return [grid([words, logo], [layout.width - _LOGO_SIZE[0], _LOGO_SIZE[0]], ("ALIGN", (1, 0), (1, 0), "RIGHT"))]
