"""What teaching tells location, as plain data: the paper's feedback from the knowledge base."""

import math
from dataclasses import dataclass

from orsis.imaging.levels import Map


@dataclass(frozen=True, eq=False)
class PlaceRules:
    """Fuzzy rules that give each place the log odds of lying in a defect.

    A rule's antecedent is a ramp over a weighted sum of the cues. Its consequent is one number.
    """

    place_weights: Map  # [rule, place cue]
    cell_weights: Map  # [rule, cell cue]
    offsets: Map  # [rule]
    consequents: Map  # [rule]
    bias: float
    blur_places: float = 0.0  # the odds are smoothed by this much
    background: float = 0.0  # this and the next three turn them into objects, as in `basin_excess`
    seed: float = 0.0
    rise: float = 0.0
    parting: float = math.inf


@dataclass(frozen=True, eq=False)
class Textures:
    """The signatures of taught textures, and of the sound surface that they must be told from."""

    centre: Map
    projection: Map  # turns a signature less `centre` into a space in which distances can be compared
    defective: Map  # [signature, axis]
    sound: Map
    reach: float  # the squared distance within which a block is near a taught texture
    least_evidence: float  # that its most suspect cell must show
    block_px: int


@dataclass(frozen=True, eq=False)
class Tuning:
    """The defaults are those of untaught location."""

    suspect_seed: float = 1.0  # the untaught evidence that makes a cell suspect
    plain_seed: float = 1.0  # and that makes an object, whatever the rules say
    faint_seed: float = 0.0  # a fainter object is reported only if it is of a taught class; 0 seeks none
    rules: PlaceRules | None = None
    gap_px: int = 24  # fragments no further apart than this are one defect
    sound_mottle: float = 0.0  # the most that taught sound surface shows; 0 when none is taught
    textures: Textures | None = None
