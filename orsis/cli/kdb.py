"""`orsis kdb`: look into a knowledge base, and edit it."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orsis.cli.options import DEFAULT_KDB_WORD, JsonOption, kdb_path
from orsis.cli.printing import print_table, progress_bar, say
from orsis.model.wording import counted

if TYPE_CHECKING:
    from orsis.knowledge.base import KnowledgeBase
    from orsis.model.sample import Sample

group = typer.Typer(help="Look into a knowledge base, and edit it.", no_args_is_help=True, rich_markup_mode=None)
commands = typer.Typer()
commands.add_typer(group, name="kdb")

Kdb = Annotated[Path, typer.Argument(metavar="KDB", help="The knowledge base.")]


@group.command()
def info(
    kdb: Annotated[Path, typer.Argument(metavar="KDB", help="The knowledge base.")] = Path(DEFAULT_KDB_WORD),
    samples: Annotated[bool, typer.Option("--samples", help="List every sample, with its id.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the classes and how many samples each has."""
    from orsis.model.sample import LabelKind
    from orsis.teaching.session.store import open_base

    kdb = kdb_path(kdb)
    with progress_bar("Reading") as progress:
        base = open_base(kdb, progress)
    kinds = Counter((sample.class_name, sample.kind) for sample in base.samples)
    classes = [
        {"class": name, "samples": count, **{kind.value: kinds[name, kind] for kind in LabelKind}}
        for name, count in base.counts.items()
    ]
    listed = [_sample_record(sample) for sample in base.samples] if samples else []
    if as_json:
        summary = {"kdb": str(kdb), "revision": base.revision, "synthetic": base.synthetic, "classes": classes}
        print(json.dumps(summary | ({"samples": listed} if samples else {})))
        return
    synthetic = sum(sample.synthetic for sample in base.samples)
    say(f"{_summary(kdb, base)}, revision {base.revision}" + (f"; {synthetic:,} synthetic" if synthetic else ""))
    for records in filter(None, (classes, listed)):
        say()
        print_table(list(records[0]), (list(record.values()) for record in records))


@group.command()
def merge(
    kdb: Annotated[Path, typer.Argument(metavar="KDB", help="The knowledge base to create or add to.")],
    others: Annotated[list[Path], typer.Argument(metavar="OTHER", help="Those to add. They are not changed.")],
) -> None:
    """Add other knowledge bases to KDB. A sample that several hold takes its class from the last."""
    from functools import reduce

    from orsis.knowledge.base import KnowledgeBase
    from orsis.teaching.session.store import open_base

    with progress_bar("Reading") as progress:
        added = [open_base(kdb_path(other), progress) for other in others]
    _edit(kdb, lambda base: reduce(KnowledgeBase.merged_with, added, base), create=True)


@group.command()
def rename(
    kdb: Kdb,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    into: Annotated[bool, typer.Option("--merge", help="NEW is a class already: move the samples into it.")] = False,
) -> None:
    """Rename a class, or merge it into another."""
    _edit(kdb, lambda base: base.merged_classes(old, new) if into else base.renamed(old, new))


@group.command()
def remove(
    kdb: Kdb,
    classes: Annotated[
        list[str] | None, typer.Argument(metavar="CLASS", help="Classes to remove, with their samples.")
    ] = None,
    samples: Annotated[
        list[str] | None, typer.Option("--sample", metavar="ID", help="A sample to remove; may be repeated.")
    ] = None,
) -> None:
    """Remove classes or single samples."""
    from functools import reduce

    from orsis.knowledge.base import KnowledgeBase

    if not classes and not samples:
        raise typer.BadParameter("name a class, or give --sample ID")
    _edit(kdb, lambda base: reduce(KnowledgeBase.without_class, classes or (), base.without_samples(samples or ())))


def _edit(kdb: Path, edit: Callable[["KnowledgeBase"], "KnowledgeBase"], create: bool = False) -> None:
    from orsis.teaching.session.store import update

    with progress_bar("Learning") as progress:
        base = update(kdb_path(kdb), edit, create=create, progress=progress).base
    say(_summary(kdb, base))
    print_table(("class", "samples"), base.counts.items())


def _summary(kdb: Path, base: "KnowledgeBase") -> str:
    return f"{kdb}: {counted(len(base.samples), 'sample')} in {counted(len(base.classes), 'class')}"


def _sample_record(sample: "Sample") -> dict[str, object]:
    scale = sample.picture.scale
    return {
        "id": sample.id,
        "class": sample.class_name,
        "probability": sample.probability,
        "kind": sample.kind.value,
        "source": sample.picture.name,
        "box": list(sample.outline.box.shifted(*sample.origin)) if sample.outline else None,
        "mm_per_pixel": [scale.along_mm, scale.across_mm] if scale else None,
        "taught_at": sample.taught_at.isoformat(timespec="seconds"),
    }
