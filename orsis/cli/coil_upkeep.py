"""The `orsis coil` commands that look after the database and the rule files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orsis.cli.account import UserOption, person
from orsis.cli.coil_options import Db
from orsis.cli.examples import write_example
from orsis.cli.options import KdbOption, kdb_path
from orsis.cli.printing import print_table, progress_bar, say
from orsis.model.wording import counted

commands = typer.Typer()


class Example(StrEnum):
    GRADING = "grading"
    ROLLS = "rolls"
    REPORT = "report"


@commands.command()
def example(kind: Example, file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")]) -> None:
    """Write an example grading file, list of rolls or report template, to be edited."""
    write_example(kind, file)


@commands.command()
def rules(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The grading file.")], kdb: KdbOption = None
) -> None:
    """Check a grading file and list its rules. With --kdb, check its class names too."""
    from orsis.records.analysis.grading_rules import read_rules

    grades = read_rules(file).grades
    for grade in grades:
        say(f"{grade.name}: {_terms(grade.model_dump(exclude={'name', 'rule'}, exclude_none=True))}")
        conditions = (
            (rule, rule.model_dump(mode="json", exclude={"name", "verdict"}, exclude_defaults=True))
            for rule in grade.rule
        )
        print_table(
            ("rule", "verdict", "when"), ((rule.name, rule.verdict, _terms(when)) for rule, when in conditions), "  "
        )
    if kdb:
        from orsis.knowledge.file import read_kdb
        from orsis.records.analysis.grading import check_classes

        check_classes(grades, read_kdb(kdb_path(kdb)).classes, f"{kdb} has")


def _terms(values: dict[str, object]) -> str:
    return "; ".join(f"{key} {', '.join(value) if isinstance(value, list) else value}" for key, value in values.items())


@commands.command()
def prune(
    older_than: Annotated[float, typer.Option("--older-than", min=0, metavar="DAYS", help="The age of the coils.")],
    db: Db = None,
    any_verdict: Annotated[bool, typer.Option("--any-verdict", help="Also of coils that are not released.")] = False,
    alarms: Annotated[bool, typer.Option("--alarms", help="Also of defects that alarmed.")] = False,
    reviewed: Annotated[bool, typer.Option("--reviewed", help="Also of defects that a person has named.")] = False,
    keep: Annotated[list[str] | None, typer.Option("--keep-class", metavar="NAME", help="May be given again.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Without this, only count.")] = False,
    user: UserOption = None,
) -> None:
    """Delete the pictures of old, released coils. Every other record stays."""
    from orsis.records.accounts import Permission
    from orsis.records.db.archive import Archive
    from orsis.records.write.pruning import PruneRule, prune_pictures

    rule = PruneRule(older_than, any_verdict, not alarms, not reviewed, tuple(keep or ()))
    with Archive(db) as archive, progress_bar("Pruning") as progress:
        who = person(archive.database, user, Permission.PRUNE if delete else None)
        pruned = prune_pictures(archive, rule, delete, progress, who)
    what = (
        f"{counted(pruned.pictures, 'picture')} of {counted(pruned.coils, 'coil')} ({pruned.size_bytes / 1e6:,.1f} MB)"
    )
    say(f"Deleted {what}." if delete else f"With --delete, this deletes {what}.")


@commands.command("catch-up")
def catch_up(db: Db = None) -> None:
    """Bring the schema up to date, and deliver the records that a stopped line left spooled on this PC."""
    from orsis.records.db.archive import Archive

    with Archive(db) as archive:
        say(f"{archive.name} is up to date. Spooled batches delivered: {archive.caught_up:,}")
