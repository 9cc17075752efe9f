"""A cover of a point set by hard clusters, the sizes of its elements, and the cover made by halving."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orsis.fractal.choices import COVER_SIZES
from orsis.fractal.inputs import Floats, Labels
from orsis.kernels import kernel
from orsis.model.errors import OrsisError

# Enough to find a cluster's long axis. Where it converges slowly, the axes are near equal and either will do.
_POWER_ITERATIONS = 12
# In units of the cluster's long axis: a point this close to the cut goes to one side, whatever the rounding.
_ON_THE_CUT = 1e-9
# As a fraction of the greatest singular value: anything less is rounding error.
_ZERO_SINGULAR_VALUE = 1e-14


@dataclass(frozen=True, eq=False)
class Cover:
    """Clusters of points: `members[c]` points each, with `centres[c]` and the mean scatter `scatters[c]` (Eq. 10)."""

    members: Floats
    centres: Floats
    scatters: Floats

    @classmethod
    def of(cls, points: Floats, labels: Labels, clusters: int, centres: Floats | None = None) -> "Cover":
        """The cover that `labels` makes. Scatter is about `centres`, or else about each cluster's mean."""
        axes = points.shape[1]
        members, scatters = np.zeros(clusters), np.zeros((clusters, axes, axes))
        about = np.zeros((clusters, axes)) if centres is None else centres
        fill_scatters(points, labels, centres is None, members, about, np.zeros(about.shape), scatters)
        return cls(members, about, scatters)

    @property
    def count(self) -> int:
        """Clusters that hold a point."""
        return int(np.count_nonzero(self.members))

    def size(self, rule: str = "ave-ave") -> float:
        """One length for the elements: the root of the mean (Eq. 14) or of an extreme of their singular values.

        A rule's first word picks among the clusters, and its second among a cluster's singular values. The
        extremes pass over clusters with too few points to have a volume.
        """
        if rule == "ave-ave":
            return math.sqrt(np.einsum("caa->", self.scatters) / (self.count * self.centres.shape[1]))
        if rule not in COVER_SIZES:
            raise OrsisError(f"no cover size is called {rule!r}; choose from {', '.join(COVER_SIZES)}")
        values = np.linalg.eigvalsh(self.scatters[self.members >= min(self.centres.shape[1] + 1, self.members.max())])
        chosen = values[:, -1 if rule.endswith("max") else 0]
        value = chosen.max() if rule.startswith("max") else chosen.min()
        return math.sqrt(value) if value > _ZERO_SINGULAR_VALUE * values.max() else 0.0


def tree_covers(points: Floats, levels: int) -> Iterator[Cover]:
    """Covers of 1, 2, 4 ... 2**levels clusters: each cluster is cut at its mean, across its principal axis."""
    labels = np.zeros(len(points), np.int64)
    cover = Cover.of(points, labels, 1)
    yield cover
    for level in range(1, levels + 1):
        halve(points, cover.centres, cover.scatters, np.zeros(cover.centres.shape), np.empty(points.shape[1]), labels)
        cover = Cover.of(points, labels, 1 << level)
        yield cover


@kernel
def fill_scatters(
    points: Floats,
    labels: Labels,
    about_means: bool,
    members: Floats,
    centres: Floats,
    shifts: Floats,
    scatters: Floats,
) -> None:
    count, axes = points.shape
    # Offsets are from the given centre, or else from the cluster's first point, which keeps them small and exact.
    for i in range(count):
        c = np.uint64(labels[i])
        if about_means and members[c] == 0.0:
            for a in range(axes):
                centres[c, a] = points[i, a]
        members[c] += 1.0
        if axes == 3:  # a surface; spelled out, it runs three times as fast
            x, y, z = points[i, 0] - centres[c, 0], points[i, 1] - centres[c, 1], points[i, 2] - centres[c, 2]
            shifts[c, 0] += x
            shifts[c, 1] += y
            shifts[c, 2] += z
            scatters[c, 0, 0] += x * x
            scatters[c, 1, 0] += y * x
            scatters[c, 1, 1] += y * y
            scatters[c, 2, 0] += z * x
            scatters[c, 2, 1] += z * y
            scatters[c, 2, 2] += z * z
            continue
        for a in range(axes):
            offset = points[i, a] - centres[c, a]
            shifts[c, a] += offset
            for b in range(a + 1):
                scatters[c, a, b] += offset * (points[i, b] - centres[c, b])
    for k in range(members.size):
        weight = 1.0 / members[k] if members[k] else 0.0
        to_mean = weight if about_means else 0.0
        for a in range(axes):
            centres[k, a] += shifts[k, a] * to_mean
            for b in range(a + 1):
                scatter = (scatters[k, a, b] - shifts[k, a] * shifts[k, b] * to_mean) * weight
                scatters[k, a, b] = scatters[k, b, a] = scatter


@kernel
def halve(points: Floats, centres: Floats, scatters: Floats, normals: Floats, product: Floats, labels: Labels) -> None:
    clusters, axes = centres.shape
    for c in range(clusters):
        widest = 0
        for a in range(axes):
            if scatters[c, a, a] > scatters[c, widest, widest] * (1.0 + _ON_THE_CUT):
                widest = a
        if scatters[c, widest, widest] <= 0.0:
            continue
        normals[c, widest] = 1.0
        for _ in range(_POWER_ITERATIONS):
            length = 0.0
            for a in range(axes):
                total = 0.0
                for b in range(axes):
                    total += scatters[c, a, b] * normals[c, b]
                product[a] = total
                length += total * total
            scale = 1.0 / math.sqrt(length * scatters[c, widest, widest])
            for a in range(axes):
                normals[c, a] = product[a] * scale
    for i in range(points.shape[0]):
        cluster = np.uint64(labels[i])
        side = 0.0
        for a in range(axes):
            side += (points[i, a] - centres[cluster, a]) * normals[cluster, a]
        labels[i] = 2 * labels[i] + (1 if side > _ON_THE_CUT else 0)
