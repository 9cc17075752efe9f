"""`orsis evaluate`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orsis.cli.options import (
    BitDepthOption,
    JsonOption,
    RuleOption,
    ScaleOption,
    SensitivityOption,
    kdb_path,
    parse_scale,
    parse_settings,
)
from orsis.cli.printing import percent, print_table, progress_bar, say, warn
from orsis.model.errors import OrsisError
from orsis.model.wording import counted

if TYPE_CHECKING:
    from orsis.knowledge.base import KnowledgeBase
    from orsis.teaching.evaluate import Evaluation

commands = typer.Typer()

MISLABELLED_SHOWN = 20
"""The table stops here; JSON lists them all."""


@commands.command()
def evaluate(
    kdb: Annotated[
        Path, typer.Argument(metavar="KDB", help="A knowledge base, or a labelled folder to cross-validate.")
    ],
    tests: Annotated[list[Path] | None, typer.Argument(metavar="TEST", help="Labelled folders to test KDB on.")] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, metavar="N", help="Of the cross-validation.")] = 5,
    rule: RuleOption = "rules",
    sensitivity: SensitivityOption = 1.0,
    mm_per_pixel: ScaleOption = None,
    bit_depth: BitDepthOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure recall and precision.

    By cross-validation, or on test folders.
    """
    from orsis.inspection.inspector import Inspector
    from orsis.knowledge.base import KnowledgeBase
    from orsis.teaching import evaluate as evaluation
    from orsis.teaching.fit.learner import Learner
    from orsis.teaching.holdout import try_on
    from orsis.teaching.importing import read_labelled
    from orsis.teaching.session import store

    settings, scale, kdb = parse_settings(sensitivity, rule), parse_scale(mm_per_pixel), kdb_path(kdb)
    is_folder = os.path.isdir(kdb)  # noqa: PTH112 (never raises)
    if tests and is_folder:
        raise typer.BadParameter(f"{kdb} is a folder: teach it first, and test the knowledge base")
    if sensitivity != 1 and not tests:
        raise typer.BadParameter("only applies to test folders", param_hint="--sensitivity")
    failures: tuple[str, ...] = ()
    with progress_bar("Reading") as progress:
        if is_folder:
            labelled = read_labelled([kdb], scale=scale, bit_depth=bit_depth, progress=progress)
            base, failures = KnowledgeBase(samples=labelled.samples), labelled.failures
        else:
            base = store.open_base(kdb, progress)

    details: dict[str, Any]
    with progress_bar("Evaluating") as progress:
        if tests:
            with Inspector(store.open_recogniser(kdb, progress), settings) as inspector:
                trial = try_on(tests, base, inspector, scale, progress, bit_depth)
            result, failures = trial.evaluation, trial.failures
            title = f"Test on {counted(trial.pictures, 'picture')}"
            details = {
                "method": "test",
                "pictures": trial.pictures,
                "already_taught": trial.already_taught,
                "unmarked_defects": trial.unmarked_defects,
            }
            if trial.already_taught:
                warn(f"left out {counted(trial.already_taught, 'picture')} that {kdb} was taught from")
        else:
            enough = len({sample.scene for sample in base.samples}) > 1
            decisions = Learner().cross_validate(base, settings.rule, folds, progress) if enough else {}
            result = evaluation.evaluate(base, decisions)
            title = f"Cross-validation in {folds} folds"
            details = {"method": "cross-validation", "folds": folds, "probably_mislabelled": _doubts(base, result)}
    for message in failures:
        warn(message)
    if not result.outcomes:
        need = "labelled pictures that were not taught" if tests else "samples from at least two pictures"
        raise OrsisError(f"there is nothing to evaluate: it takes {need}")

    if as_json:
        print(json.dumps({"rule": settings.rule.value, "synthetic": base.synthetic, **details, **_figures(result)}))
    else:
        say(f"{title}, {counted(len(result.outcomes), 'example')}, decided by {settings.rule.value}")
        _print_figures(result)
        _print_details(details)
        if base.synthetic:
            say("The knowledge base holds synthetic samples.")
    if failures:
        raise typer.Exit(1)


def _doubts(base: "KnowledgeBase", result: "Evaluation") -> list[dict[str, object]]:
    sources = {sample.id: sample.picture.name for sample in base.samples}
    return [
        {
            "id": outcome.id,
            "source": sources[outcome.id],
            "class": outcome.truth,
            "resembles": outcome.decision.class_name,
            "confidence": round(float(outcome.decision.confidence), 2),
        }
        for outcome in result.probably_mislabelled
    ]


def _figures(result: "Evaluation") -> dict[str, object]:
    return {
        "examples": len(result.outcomes),
        "accuracy": result.accuracy,
        "balanced_accuracy": result.balanced_accuracy,
        "calibration_error": result.calibration_error,
        "classes": [
            {"class": name, "examples": sum(row), "recall": result.recall(name), "precision": result.precision(name)}
            for name, row in zip(result.classes, result.confusion.tolist(), strict=True)
        ],
        "confusion": {"truth": result.classes, "answer": result.answers, "counts": result.confusion.tolist()},
    }


def _print_figures(result: "Evaluation") -> None:
    say(
        f"Accuracy {result.accuracy:.1%}, balanced {result.balanced_accuracy:.1%}, "
        f"calibration error {result.calibration_error:.3f}"
    )
    say()
    say("Each row is a true class. The numbered columns count the classes that its examples were given.")
    numbers = [str(number) for number in range(1, len(result.classes) + 1)]
    rows = (
        (
            number,
            name,
            sum(row),
            percent(result.recall(name), 1),
            percent(result.precision(name), 1),
            *(n or "." for n in row),
        )
        for number, name, row in zip(numbers, result.classes, result.confusion.tolist(), strict=True)
    )
    print_table(("", "class", "examples", "recall", "precision", *numbers, *result.answers[len(numbers) :]), rows)


def _print_details(details: dict[str, Any]) -> None:
    if unmarked := details.get("unmarked_defects"):
        say()
        say(
            f"Found clear of every mark: {counted(unmarked, 'defect')}, {unmarked / details['pictures']:.2f} a picture."
        )
    if doubts := details.get("probably_mislabelled"):
        say()
        say(f"Probably mislabelled ({len(doubts):,}), the surest first:")
        print_table(list(doubts[0]), (list(doubt.values()) for doubt in doubts[:MISLABELLED_SHOWN]))
