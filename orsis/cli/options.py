"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orsis.model.errors import OrsisError

if TYPE_CHECKING:
    from orsis.knowledge.base import KnowledgeBase
    from orsis.model.geometry import Scale
    from orsis.model.settings import InspectionSettings

KdbOption = Annotated[
    Path | None, typer.Option("--kdb", metavar="FILE", help="Knowledge base. Default: the synthetic one of ORSIS.")
]
ThreadsOption = Annotated[int | None, typer.Option("--threads", min=1, metavar="N", help="Default: one a core.")]
SensitivityOption = Annotated[
    float, typer.Option("--sensitivity", metavar="NUMBER", help="Above 1 finds fainter defects, and more false ones.")
]
RuleOption = Annotated[str, typer.Option("--rule", metavar="rules|membership", help="The fuzzy decision rule.")]
ScaleOption = Annotated[
    str | None,
    typer.Option(
        "--mm-per-pixel", metavar="MM|ALONGxACROSS", help="Size of a pixel on the strip, such as 0.5 or 0.5x0.17."
    ),
]
BitDepthOption = Annotated[
    int | None,
    typer.Option(
        "--bit-depth", min=8, max=16, metavar="BITS", help="Bits in use in 16-bit files. Default: from their levels."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]

DEFAULT_KDB_WORD = "default"

NeuralOption = Annotated[
    bool | None,
    typer.Option("--neural/--no-neural", help="Add a pretrained network's second opinion, or take it away."),
]
WeightsOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="As --neural, with the weights in this folder instead of a download."),
]


def network_edit(neural: bool | None, weights: Path | None) -> "Callable[[KnowledgeBase], KnowledgeBase]":
    """What these two options do to a knowledge base."""
    from orsis.knowledge.base import network_choice

    if weights and neural is False:
        raise typer.BadParameter("cannot go with --no-neural", param_hint="--neural-weights")
    return network_choice(neural, weights)


def kdb_path(path: Path) -> Path:
    """The word `default` stands for the shipped knowledge base, wherever that is installed."""
    from orsis.files.paths import default_kdb

    return default_kdb() if str(path) == DEFAULT_KDB_WORD and not path.is_file() else path


def check_output(path: Path | None, option: str, database: Path | None = None) -> None:
    """A forgotten name makes the next word the output, and that word is usually an input."""
    from orsis.files.images.reading import IMAGE_SUFFIXES

    if path and (path.suffix.casefold() in (*IMAGE_SUFFIXES, ".kdb", ".db", ".toml") or path.resolve() == database):
        raise typer.BadParameter(f"needs the name of the file to write, and would overwrite {path}", param_hint=option)


def parse_scale(text: str | None) -> "Scale | None":
    """One size, or along and across. A comma may be the decimal sign."""
    from orsis.model.geometry import Scale

    if text is None:
        return None
    if ambiguous := re.fullmatch(r"([1-9]\d*),(\d+)", text.strip()):
        first, second = ambiguous.groups()
        raise typer.BadParameter(f"write {first}.{second} or {first}x{second}", param_hint="--mm-per-pixel")
    parts = re.split(r"[x×;,\s]+" if "." in text else r"[x×;\s]+", text.strip().casefold())
    try:
        along, across = (float(part.replace(",", ".")) for part in (parts * 2 if len(parts) == 1 else parts))
        return Scale(along, across)
    except (ValueError, OrsisError):
        message = f"{text!r} is not a size above zero such as 0.5, or along and across such as 0.5x0.17"
        raise typer.BadParameter(message, param_hint="--mm-per-pixel") from None


def parse_settings(sensitivity: float = 1.0, rule: str = "rules", threads: int | None = None) -> "InspectionSettings":
    from orsis.model.defect import DecisionRule
    from orsis.model.settings import InspectionSettings, SettingError

    if rule.casefold() not in tuple(DecisionRule):
        raise typer.BadParameter(f"{rule!r} is not one of {', '.join(DecisionRule)}", param_hint="--rule")
    try:
        return InspectionSettings(sensitivity=sensitivity, rule=DecisionRule(rule.casefold()), threads=threads)
    except SettingError as error:
        raise typer.BadParameter(str(error)) from None
