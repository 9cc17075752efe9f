"""`orsis` with no command, and `--version`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from orsis.model.geometry import Scale
    from orsis.model.settings import InspectionSettings


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"orsis {version('orsis')}")
        raise typer.Exit


def open_window(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        raise typer.Exit(show_window())


def show_window(
    paths: Sequence[Path] = (),
    kdb: Path | None = None,
    settings: "InspectionSettings | None" = None,
    scale: "Scale | None" = None,
) -> int:
    """Run the desktop application, or say what it lacks."""
    from orsis.gui.platform import start_qt

    start_qt()
    from orsis.gui.app import run

    return run(paths, kdb, settings, scale)
