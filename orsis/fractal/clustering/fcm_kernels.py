"""One Picard iteration of Fuzzy C-Means (FCM) or Minimum Cluster Volume (MCV) clustering, with m = 2.

A squared Euclidean or Mahalanobis distance is linear in the *terms* of a point (1, its coordinates and their
products), and a cluster's centre and covariance follow from weighted sums of the same terms. So one kernel
serves both methods in any number of dimensions, and the memberships are never stored.

With L axes the terms are: 1; x[0] to x[L-1]; |x|², which stands in for x[0]²; x[a]·x[b] for 1 ≤ a and b ≤ a.
FCM needs only the first L + 2. Coordinates must be of order 1.
"""

import math
import sys

import numpy as np

from orsis.fractal.inputs import Floats, Labels
from orsis.kernels import kernel

# Terms handled in one pass over a block. In three dimensions FCM then takes one pass, and MCV two.
_GROUP = 5
# Points a block: the terms of a block stay in the first-level cache.
_BLOCK_POINTS = 256
# Points that the compiled loops handle at once.
_LANES = 16
# A squared distance below this is rounding error.
_ZERO_DISTANCE = 1e-15
# Ranks a point inside a cluster's core above any fuzzy score.
_CORE_SCORE = 1e100
# Added to a covariance's diagonal, relative to its mean and absolutely, so that flat clusters can be inverted.
_RELATIVE_RIDGE = 1e-6
_ABSOLUTE_RIDGE = 1e-10

NO_LABELS: Labels = np.empty(0, np.int64)


def round_term_count(axes: int) -> int:
    """Terms that FCM uses, with padding."""
    return -(-(axes + 2) // _GROUP) * _GROUP


def expand(points: Floats) -> Floats:
    """The terms of (n, L) points as `[block, term, point]`. Padding is zero, so it adds nothing to any sum."""
    count, axes = points.shape
    blocks = -(-count // _BLOCK_POINTS)
    width = -(-count // (blocks * _LANES)) * _LANES
    terms = np.zeros((blocks, -(-((axes + 1) * (axes + 2) // 2) // _GROUP) * _GROUP, width))
    fill_terms(points, terms)
    return terms


def fcm_sweep(terms: Floats, centres: Floats, term_count: int, labels: Labels = NO_LABELS) -> Floats:
    """Sums of u²·term, `[cluster, term]`, under the FCM memberships of `centres` (Eq. 16).

    `labels`, if given, receives each point's strongest cluster.
    """
    forms, gains = np.zeros((len(centres), round_term_count(centres.shape[1]))), np.empty(len(centres))
    fill_euclidean_forms(centres, forms, gains)
    if term_count == _GROUP and forms.shape[1] == _GROUP and not labels.size:
        return _paired_sweep(terms, forms)
    return _sweep(terms, forms, gains, term_count, labels)


def mcv_sweep(terms: Floats, sums: Floats, axes: int, spacing: float, labels: Labels = NO_LABELS) -> Floats:
    """The next sums under the MCV memberships (Eqs. 20 to 24) of the clusters that `sums` describes.

    Each point stands for a cell `spacing` wide. Else one row of a grid has no volume, and is the best cluster of all.
    """
    forms, gains = np.zeros(sums.shape), np.zeros(len(sums))
    fill_mahalanobis_forms(sums, spacing * spacing / 12, np.empty((axes, axes)), forms, gains)
    return _sweep(terms, forms, gains, sums.shape[1], labels)


def centres_of(sums: Floats, axes: int) -> Floats:
    """Eqs. 17 and 25. A cluster without members lies at the origin."""
    return sums[:, 1 : axes + 1] / np.maximum(sums[:, :1], sys.float_info.min)


def _sweep(terms: Floats, forms: Floats, gains: Floats, term_count: int, labels: Labels) -> Floats:
    sums, width = np.zeros((len(forms), term_count)), terms.shape[2]
    scratch = np.empty((len(forms) + 3, width))
    add_memberships(terms, forms, gains, scratch[3:], scratch[0], scratch[1], scratch[2], sums, labels)
    return sums


def _paired_sweep(terms: Floats, forms: Floats) -> Floats:
    clusters = len(forms)
    if clusters % 2:  # the odd one is paired with a cluster far from every point
        forms = np.vstack([forms, [_CORE_SCORE, 0, 0, 0, 0]])
    sums, scratch = np.zeros(forms.shape), np.empty((len(forms) + 1, terms.shape[2]))
    _add_fcm_pairs(terms, forms, scratch[1:], scratch[0], sums)
    return sums[:clusters]


@kernel
def _add_fcm_pairs(terms: Floats, forms: Floats, scores: Floats, share: Floats, sums: Floats) -> None:
    """`add_memberships` for FCM in up to three dimensions, twice as fast: two clusters share each division."""
    pairs, width = scores.shape[0] // 2, scores.shape[1]
    for block in range(terms.shape[0]):
        t = terms[block]
        for j in range(width):
            share[j] = 0.0
        for pair in range(pairs):
            a, b = 2 * pair, 2 * pair + 1
            a0, a1, a2, a3, a4 = forms[a, 0], forms[a, 1], forms[a, 2], forms[a, 3], forms[a, 4]
            b0, b1, b2, b3, b4 = forms[b, 0], forms[b, 1], forms[b, 2], forms[b, 3], forms[b, 4]
            for j in range(width):
                to_a = a0 + a1 * t[1, j] + a2 * t[2, j] + a3 * t[3, j] + a4 * t[4, j]
                to_b = b0 + b1 * t[1, j] + b2 * t[2, j] + b3 * t[3, j] + b4 * t[4, j]
                to_a = to_a if to_a > _ZERO_DISTANCE else _ZERO_DISTANCE
                to_b = to_b if to_b > _ZERO_DISTANCE else _ZERO_DISTANCE
                both = 1.0 / (to_a * to_b)
                scores[a, j], scores[b, j] = to_b * both, to_a * both
                share[j] += to_b * both + to_a * both
        for j in range(width):
            share[j] = t[0, j] / share[j]
        for pair in range(pairs):
            a, b = 2 * pair, 2 * pair + 1
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = 0.0
            for j in range(width):
                u, v = scores[a, j] * share[j], scores[b, j] * share[j]
                u, v = u * u, v * v
                a0, a1, a2, a3, a4 = a0 + u, a1 + u * t[1, j], a2 + u * t[2, j], a3 + u * t[3, j], a4 + u * t[4, j]
                b0, b1, b2, b3, b4 = b0 + v, b1 + v * t[1, j], b2 + v * t[2, j], b3 + v * t[3, j], b4 + v * t[4, j]
            for k, total in enumerate((a0, a1, a2, a3, a4)):
                sums[a, k] += total
            for k, total in enumerate((b0, b1, b2, b3, b4)):
                sums[b, k] += total


@kernel
def fill_terms(points: Floats, terms: Floats) -> None:
    axes, width = points.shape[1], terms.shape[2]
    for i in range(points.shape[0]):
        block, j = i // width, i % width
        terms[block, 0, j] = 1.0
        term = axes + 1
        for a in range(axes):
            terms[block, 1 + a, j] = points[i, a]
            terms[block, axes + 1, j] += points[i, a] * points[i, a]
            for b in range(a + 1):
                if a > 0:
                    terms[block, term, j] = points[i, a] * points[i, b]
                term += 1


@kernel
def add_memberships(
    terms: Floats,
    forms: Floats,
    gains: Floats,
    scores: Floats,
    best: Floats,
    share: Floats,
    row: Floats,
    sums: Floats,
    labels: Labels,
) -> None:
    """Memberships go as gain / distance, where distance = form · terms. A distance of 0 or less takes all."""
    clusters, width = scores.shape
    for block in range(terms.shape[0]):
        t = terms[block]
        for j in range(width):
            best[j] = share[j] = row[j] = 0.0
        for c in range(clusters):
            for group in range(forms.shape[1] // _GROUP):
                k = group * _GROUP
                f0, f1, f2, f3, f4 = forms[c, k], forms[c, k + 1], forms[c, k + 2], forms[c, k + 3], forms[c, k + 4]
                for j in range(width):
                    row[j] += f0 * t[k, j] + f1 * t[k + 1, j] + f2 * t[k + 2, j] + f3 * t[k + 3, j] + f4 * t[k + 4, j]
            gain = gains[c]
            for j in range(width):
                distance, leader = row[j], best[j]
                score = gain / distance if distance > _ZERO_DISTANCE else _CORE_SCORE * (2.0 - distance)
                scores[c, j] = score
                share[j] += score
                best[j] = score if score > leader else leader
                row[j] = 0.0
        if labels.size:
            for c in range(clusters):
                for j in range(width):
                    row[j] = c if scores[c, j] >= best[j] else row[j]
            for j in range(width):
                if block * width + j < labels.size:
                    labels[block * width + j] = int(row[j])
        # From here `best` is the least score that counts: in a core, only the leader's.
        for j in range(width):
            in_core = best[j] >= _CORE_SCORE
            share[j] = 1.0 / (best[j] if in_core else share[j])
            best[j] = best[j] if in_core else 0.0
        for c in range(clusters):
            for j in range(width):
                membership = scores[c, j] * share[j]
                row[j] = membership * membership if scores[c, j] >= best[j] else 0.0
            for group in range(sums.shape[1] // _GROUP):
                k = group * _GROUP
                s0 = s1 = s2 = s3 = s4 = 0.0
                for j in range(width):
                    s0 += row[j] * t[k, j]
                    s1 += row[j] * t[k + 1, j]
                    s2 += row[j] * t[k + 2, j]
                    s3 += row[j] * t[k + 3, j]
                    s4 += row[j] * t[k + 4, j]
                sums[c, k] += s0
                sums[c, k + 1] += s1
                sums[c, k + 2] += s2
                sums[c, k + 3] += s3
                sums[c, k + 4] += s4


@kernel
def fill_euclidean_forms(centres: Floats, forms: Floats, gains: Floats) -> None:
    clusters, axes = centres.shape
    for c in range(clusters):
        gains[c] = forms[c, axes + 1] = 1.0
        for a in range(axes):
            forms[c, 0] += centres[c, a] * centres[c, a]
            forms[c, 1 + a] = -2.0 * centres[c, a]


@kernel
def fill_mahalanobis_forms(sums: Floats, cell_variance: float, matrix: Floats, forms: Floats, gains: Floats) -> None:
    """For each cluster, Md - L as a form over the terms, and the gain Σu² / √|covariance| (the greatest is 1)."""
    axes, top = matrix.shape[0], -math.inf
    for c in range(sums.shape[0]):
        weight = sums[c, 0]
        if not weight > _ZERO_DISTANCE:
            forms[c, 0], gains[c] = 1.0, -math.inf
            continue
        term, others = axes + 1, 0.0
        for a in range(axes):
            for b in range(a + 1):
                matrix[a, b] = matrix[b, a] = (sums[c, term] - sums[c, 1 + a] * sums[c, 1 + b] / weight) / weight
                term += 1
            if a > 0:
                others += sums[c, term - 1] / weight
        matrix[0, 0] -= others
        ridge = _ABSOLUTE_RIDGE + cell_variance
        for a in range(axes):
            ridge += _RELATIVE_RIDGE * matrix[a, a] / axes
        for a in range(axes):
            matrix[a, a] += ridge

        # Gauss-Jordan inversion in place. The matrix is positive definite, so it needs no pivoting.
        gains[c] = math.log(weight)
        for p in range(axes):
            pivot = matrix[p, p]
            gains[c] -= 0.5 * math.log(pivot)
            matrix[p, p] = 1.0
            for b in range(axes):
                matrix[p, b] /= pivot
            for a in range(axes):
                if a != p:
                    factor = matrix[a, p]
                    matrix[a, p] = 0.0
                    for b in range(axes):
                        matrix[a, b] -= factor * matrix[p, b]
        if gains[c] > top:
            top = gains[c]

        term = axes + 1
        forms[c, 0] = -axes
        for a in range(axes):
            for b in range(axes):
                pull = matrix[a, b] * sums[c, 1 + b] / weight
                forms[c, 0] += pull * sums[c, 1 + a] / weight
                forms[c, 1 + a] -= 2.0 * pull
                if b <= a:
                    forms[c, term] = 2.0 * matrix[a, b] if b < a else matrix[a, a] - (matrix[0, 0] if a else 0.0)
                    term += 1
    for c in range(gains.size):
        gains[c] = math.exp(gains[c] - top)
