"""What a mill may change in the coil report."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from orsis.files.paths import shipped
from orsis.files.toml import parse_toml, read_text
from orsis.records.analysis.rolls import STRICT, Name

Section = Literal["decision", "coil", "map", "classes", "uninspected", "repeats", "alarms", "pictures"]
Line = Annotated[str, Field(max_length=200)]


class ReportTemplate(BaseModel):
    model_config = STRICT

    version: Literal[1]
    title: Name
    company: Line = ""
    footer: Line = ""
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


def read_template(path: Path | None = None) -> ReportTemplate:
    path = path or shipped("resources", "report.toml")
    template = parse_toml(read_text(path), ReportTemplate, path, version=1)
    return template.model_copy(update={"logo": str(path.parent / template.logo)}) if template.logo else template
