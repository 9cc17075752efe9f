"""The paper's feedback from the knowledge base: the tuning of location, fitted to the surveys of taught scenes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orsis.imaging.levels import Map
from orsis.location.tuning import Textures, Tuning
from orsis.model.progress import Progress
from orsis.model.sample import LabelKind
from orsis.teaching.fit.place_rules import REVIEWED_SCENES, fit_place_rules
from orsis.teaching.fit.scenes import Scene
from orsis.teaching.fit.survey import Survey

Surveyed = Sequence[tuple[Scene, Survey]]

PLAIN_PEAK = 1.4  # evidence at which a defect has an outline beyond doubt
TEXTURE_MOTTLE = 0.025  # log ratio: on surface this mottled, the strongest spot may only be part of the mottle
PLAIN_PEAK_IN_MOTTLE = 2.1
TEXTURE_SPREAD = 0.45  # of a picture is nearly as suspect as its most suspect place: no one object stands out
OUTLINED_FRACTION = 0.6  # a class with fewer samples than this that have an outline is a texture
MIN_SEED = 0.6  # sound surface reaches less so often that the screen would pass everything
MIN_SUSPECT_SEED = 0.76
# Of the evidence of the faintest few taught defects: what is looked for, since later ones may be fainter still.
FAINTER_LABEL = 0.5
FAINTER_MARK = 0.7
MAX_PLAIN_SEED = 3.0  # a defect this plain is reported, however like the unmarked surface it is
TRUSTED_SCENES = 10  # with fewer drawn scenes, the taught rules only add to what untaught location finds
CROWDED_FRACTION = 0.05  # when more marks than this have a neighbour within the gap, fragments are not grouped
MAX_SIGNATURES = 400
TEXTURE_REACH = 25.0  # the squared distance from a taught texture's signature within which a block is near it
FAINTER_TEXTURE = 0.75  # of the evidence of the faintest taught texture
MIN_SIGNATURE_SPREAD = 0.1

# How log odds become objects. Outlines are drawn where the odds are even. The odds of a box fall towards its border.
_FOR_OUTLINES: Mapping[str, Any] = {"blur_places": 0.0, "background": -0.7, "seed": 0.3, "rise": 0.1}
_FOR_BOXES: Mapping[str, Any] = {"blur_places": 1.1, "background": -0.45, "seed": -0.2, "rise": 0.08}
BOX_PARTING = 1.6  # log odds: a dip this deep parts two boxes


def texture_classes(surveyed: Surveyed, class_of: Mapping[str, str]) -> set[str]:
    """The classes that have no plain outline."""
    outlined = defaultdict(list)
    for scene, seen in surveyed:
        if scene.label and not scene.label.sound:
            outlined[class_of[scene.label.sample]].append(_stands_out(seen.peak, seen) and seen.spread < TEXTURE_SPREAD)
        for sample, peak in seen.mark_peaks.items():
            outlined[class_of[sample]].append(_stands_out(peak, seen) and not scene.covered)
    return {name for name, flags in outlined.items() if np.mean(flags) < OUTLINED_FRACTION}


def _stands_out(peak: float, seen: Survey) -> bool:
    return peak >= (PLAIN_PEAK if seen.mottle < TEXTURE_MOTTLE else PLAIN_PEAK_IN_MOTTLE)


def fit_tuning(
    surveyed: Surveyed, class_of: Mapping[str, str], textures: set[str], block_px: int, progress: Progress
) -> Tuning:
    with_surface = [pair for pair in surveyed if not (pair[0].label and class_of[pair[0].label.sample] in textures)]
    mottles = [seen.mottle for scene, seen in with_surface if not scene.covered]
    tuning = Tuning(
        sound_mottle=float(np.quantile(mottles, 0.95)) + 1e-6 if mottles else 0.0,
        textures=_textures(surveyed, class_of, textures, block_px),
    )
    peaks = [seen.peak for scene, seen in with_surface if scene.label and not scene.label.sound]
    faint = max(FAINTER_LABEL * _faintest(peaks), MIN_SEED)
    if faint < 1:
        tuning = replace(tuning, suspect_seed=max(faint, MIN_SUSPECT_SEED), faint_seed=faint)
    drawn = [(scene, seen) for scene, seen in surveyed if scene.drawn]
    places = [seen.places for _, seen in with_surface if seen.places is not None and len(seen.places.inside)]
    if not drawn or not places:
        return tuning

    peaks = [peak for _, seen in drawn for peak in seen.mark_peaks.values()]
    newest = [peak for _, seen in drawn[-REVIEWED_SCENES:] for peak in seen.mark_peaks.values()]
    needed = min(FAINTER_MARK * _faintest(peaks), 0.95 * min(newest, default=math.inf))
    tuning = replace(tuning, suspect_seed=min(tuning.suspect_seed, max(needed, MIN_SUSPECT_SEED)))
    undrawn = sum(any(not mark.sound for mark in scene.marks) for scene, _ in surveyed if not scene.drawn)
    if len(drawn) >= TRUSTED_SCENES and undrawn <= 0.1 * len(drawn):
        stray = float(np.quantile([seen.stray_peak for _, seen in drawn], 0.9))
        gap_px = 0 if _crowded([scene for scene, _ in drawn], tuning.gap_px) else tuning.gap_px
        tuning = replace(tuning, plain_seed=min(max(stray, 1.0), MAX_PLAIN_SEED), faint_seed=0.0, gap_px=gap_px)
    boxed = np.mean([mark.kind is LabelKind.BOX for scene, _ in drawn for mark in scene.marks]) > 0.5
    parting = BOX_PARTING if boxed and not tuning.gap_px else math.inf
    rules = replace(fit_place_rules(places, progress), parting=parting, **(_FOR_BOXES if boxed else _FOR_OUTLINES))
    return replace(tuning, rules=rules)


def _faintest(peaks: Sequence[float]) -> float:
    """The evidence that all but a few of these defects reach."""
    return float(np.quantile(peaks, 0.03)) if peaks else math.inf


def _crowded(scenes: Sequence[Scene], gap_px: int) -> bool:
    """Whether people mark as separate defects what grouping would join."""
    near = []
    for scene in scenes:
        boxes = [mark.outline.box for mark in scene.marks if mark.outline and not mark.sound]
        near += [sum(box.grown(gap_px).overlap(other) > 0 for other in boxes[:200]) > 1 for box in boxes[:200]]
    return bool(np.mean(near) > CROWDED_FRACTION)


def _textures(surveyed: Surveyed, class_of: Mapping[str, str], textures: set[str], block_px: int) -> Textures | None:
    defective, sound, peaks = [], [], []
    for scene, seen in surveyed:
        if scene.label and class_of[scene.label.sample] in textures:
            defective.append(seen.whole)
            peaks.append(seen.cell_peak)
        elif marked := [found for sample, found in seen.marked.items() if class_of[sample] in textures]:
            defective += marked
            peaks.append(seen.cell_peak)
        else:
            sound.append(seen.whole if scene.label and scene.label.sound else seen.quiet)
    taught, others = _thinned(defective), _thinned(sound)
    if taught is None:
        return None
    centre = taught.mean(axis=0)
    variances, axes = np.linalg.eigh((taught - centre).T @ (taught - centre) / len(taught))
    projection = (axes / np.sqrt(variances + MIN_SIGNATURE_SPREAD**2)).astype(np.float32)
    points = (taught - centre) @ projection
    sound_points = points[:0] if others is None else (others - centre) @ projection
    return Textures(centre, projection, points, sound_points, TEXTURE_REACH, FAINTER_TEXTURE * min(peaks), block_px)


def _thinned(parts: list[Map]) -> Map | None:
    rows = np.concatenate(parts) if parts else np.empty(0)
    return np.unique(rows[:: len(rows) // MAX_SIGNATURES + 1], axis=0) if len(rows) else None
