"""`orsis teach`."""

from pathlib import Path
from typing import Annotated

import typer

from orsis.cli.options import BitDepthOption, ScaleOption, kdb_path, parse_scale
from orsis.cli.printing import print_table, progress_bar, say, warn
from orsis.model.errors import OrsisError
from orsis.model.wording import counted

commands = typer.Typer()


@commands.command()
def teach(
    kdb: Annotated[Path, typer.Argument(metavar="KDB", help="The knowledge base to create or add to.", dir_okay=False)],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Folders named after classes, or images.")],
    class_name: Annotated[
        str | None, typer.Option("--class", metavar="NAME", help="The class, instead of the folders' names.")
    ] = None,
    probability: Annotated[
        float | None,
        typer.Option(metavar="P", help="How sure the labels are: above 0, and at most 1. Default: 0.95."),
    ] = None,
    mm_per_pixel: ScaleOption = None,
    bit_depth: BitDepthOption = None,
    synthetic: Annotated[bool, typer.Option("--synthetic", help="These images are not of real steel.")] = False,
    test: Annotated[bool, typer.Option("--test", help="Keep these images as tests, which are never taught.")] = False,
) -> None:
    """Teach classes from labelled images.

    Beside an image may lie Pascal VOC or YOLO boxes, or a <stem>.mask.png; with neither, ORSIS locates the defect
    itself. A folder named `sound` shows good surface.
    """
    from orsis.knowledge.base import KnowledgeBase, check_class_name, check_probability
    from orsis.model.sample import DEFAULT_PROBABILITY
    from orsis.teaching.evaluate import needing_examples
    from orsis.teaching.importing import read_labelled
    from orsis.teaching.session import store

    try:
        probability = check_probability(DEFAULT_PROBABILITY if probability is None else probability)
        class_name = None if class_name is None else check_class_name(class_name)
    except OrsisError as error:
        raise typer.BadParameter(str(error)) from None
    kdb, scale = kdb_path(kdb), parse_scale(mm_per_pixel)
    store.check_saveable(kdb)
    with progress_bar("Reading") as progress:
        labelled = read_labelled(
            paths,
            class_name=class_name,
            probability=probability,
            scale=scale,
            synthetic=synthetic,
            bit_depth=bit_depth,
            test=test,
            progress=progress,
        )
    for message in (*labelled.failures, *labelled.notes):
        warn(message)
    if not labelled.samples:
        raise OrsisError(f"nothing could be taught, so {kdb} was not written")

    earlier: dict[str, int] = {}

    def add(base: KnowledgeBase) -> KnowledgeBase:
        earlier.update(base.counts)
        return base.with_tests(labelled.samples) if test else base.with_samples(labelled.samples)

    with progress_bar("Learning") as progress:
        base = store.update(kdb, add, create=True, progress=progress).base
    again = len(labelled.samples) - (len(base.samples) - sum(earlier.values()))
    say(
        f"{kdb}: taught {counted(len(labelled.samples), 'sample')}"
        + (f", {again:,} of them again" if again else "")
        + f". It holds {len(base.samples):,} in {counted(len(base.classes), 'class')}."
    )
    advice = needing_examples(base)
    rows = ((name, count - earlier.get(name, 0), count, advice.get(name, "")) for name, count in base.counts.items())
    print_table(("class", "new", "samples", "advice" if advice else ""), rows)
    if labelled.failures:
        raise typer.Exit(1)
