"""The paper's feedback from the knowledge base: the tuning of location, fitted to the surveys of taught scenes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from orsis.imaging.levels import Map
from orsis.location.texture import nearest_distances
from orsis.location.tuning import Textures, Tuning
from orsis.teaching.place_rules import Places, fit_place_rules
from orsis.teaching.scenes import Scene
from orsis.teaching.survey import Survey

Surveyed = Sequence[tuple[Scene, Survey]]

PLAIN_PEAK = 1.4  # evidence at which a defect has an outline beyond doubt
OUTLINED_SHARE = 0.6  # a class with fewer samples than this that are plain is a texture
LEAST_SEED = 0.65  # sound surface reaches less so often that the screen would pass everything
MOST_PLAIN_SEED = 3.0  # a defect this plain is reported, however like the unmarked surface it is
TRUSTED_SCENES = 10  # with fewer drawn scenes, the taught rules only add to what untaught location finds
MOST_SIGNATURES = 400
TEXTURE_REACH = 8.0  # times the usual squared distance from a taught texture to the next


def texture_classes(surveyed: Surveyed, class_of: Mapping[str, str]) -> set[str]:
    """The classes that have no plain outline."""
    plain = defaultdict(list)
    for scene, seen in surveyed:
        if scene.label and not scene.label.sound:
            plain[class_of[scene.label.sample]].append(seen.peak >= PLAIN_PEAK)
        for sample, peak in seen.mark_peaks.items():
            plain[class_of[sample]].append(peak >= PLAIN_PEAK)
    return {name for name, flags in plain.items() if np.mean(flags) < OUTLINED_SHARE}


def fit_tuning(surveyed: Surveyed, class_of: Mapping[str, str], textures: set[str], block_px: int) -> Tuning:
    labelled = [seen for scene, seen in surveyed if scene.label and not scene.label.sound]
    outlined = [
        seen for scene, seen in surveyed if scene.label and class_of[scene.label.sample] not in textures
        if not scene.label.sound
    ]
    sound = [seen for scene, seen in surveyed if scene.label is None or class_of[scene.label.sample] not in textures]
    tuning = Tuning(
        sound_mottle=float(np.quantile([seen.mottle for seen in sound], 0.95)) + 1e-6 if sound else 0.0,
        textures=_textures(surveyed, class_of, textures, block_px),
    )
    if outlined:
        faint = _seed_for([seen.peak for seen in outlined])
        tuning = replace(tuning, suspect_seed=faint, faint_seed=faint)
    drawn = [seen for scene, seen in surveyed if scene.drawn]
    if not drawn:
        return tuning
    peaks = [peak for _, seen in surveyed for sample, peak in seen.mark_peaks.items() if class_of[sample] not in textures]
    tuning = replace(tuning, suspect_seed=min(tuning.suspect_seed, _seed_for(peaks)))
    if len(drawn) >= TRUSTED_SCENES and len(labelled) <= 0.1 * len(drawn):
        stray = float(np.quantile([seen.stray_peak for seen in drawn], 0.9))
        tuning = replace(tuning, plain_seed=min(max(stray, 1.0), MOST_PLAIN_SEED), faint_seed=0.0)
    places = [seen.places for _, seen in surveyed if seen.places is not None]
    pooled = Places(np.concatenate([part.cues for part in places]), np.concatenate([part.inside for part in places]))
    return replace(tuning, rules=fit_place_rules(pooled))


def _seed_for(peaks: Sequence[float]) -> float:
    """The evidence that all but the faintest few of such defects reach, with a margin for fainter ones."""
    return min(max(0.8 * float(np.quantile(peaks, 0.03)), LEAST_SEED), 1.0) if peaks else 1.0


def _textures(surveyed: Surveyed, class_of: Mapping[str, str], textures: set[str], block_px: int) -> Textures | None:
    defective, sound = [], []
    for scene, seen in surveyed:
        if scene.label and class_of[scene.label.sample] in textures:
            defective.append(seen.whole)
        elif marked := [found for sample, found in seen.marked.items() if class_of[sample] in textures]:
            defective += marked
        else:
            sound.append(seen.whole if scene.label and scene.label.sound else seen.quiet)
    taught = _thinned(defective)
    if taught is None:
        return None
    others = _thinned(sound)
    centre = taught.mean(axis=0)
    variances, axes = np.linalg.eigh((taught - centre).T @ (taught - centre) / len(taught))
    projection = (axes / np.sqrt(variances + 0.1**2)).astype(np.float32)
    points = (taught - centre) @ projection
    gaps = [nearest_distances(points[i : i + 1], np.delete(points, i, 0))[0] for i in range(len(points))]
    reach = TEXTURE_REACH * max(min(float(np.median(gaps)), 1.0), 0.5)
    return Textures(centre, projection, points, points[:0] if others is None else (others - centre) @ projection, reach, block_px)


def _thinned(parts: list[Map]) -> Map | None:
    rows = np.concatenate(parts) if parts else np.empty(0)
    return np.unique(rows[:: len(rows) // MOST_SIGNATURES + 1], axis=0) if len(rows) else None
