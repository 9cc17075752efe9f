import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skfuzzy import cmeans

from orsis.fractal import Cover, cantor_dust, fuzzy_c_means, minimum_cluster_volume
from orsis.fractal.clustering.cover import tree_covers
from orsis.fractal.clustering.fcm_kernels import centres_of, expand, fcm_sweep, mcv_sweep, round_term_count
from orsis.model.errors import OrsisError


def fcm_memberships(points, centres):
    closeness = 1 / ((points - centres[:, None]) ** 2).sum(axis=2)
    return closeness / closeness.sum(axis=0)


def mcv_memberships(points, before, spacing):
    """Appendix B, written plainly."""
    axes, distances, costs = points.shape[1], [], []
    for weights in before**2:
        offsets = points - np.average(points, axis=0, weights=weights)
        covariance = (weights * offsets.T) @ offsets / weights.sum()
        covariance += np.eye(axes) * (1e-6 * np.trace(covariance) / axes + 1e-10 + spacing**2 / 12)
        distances.append(np.einsum("na,ab,nb->n", offsets, np.linalg.inv(covariance), offsets))
        costs.append(np.sqrt(np.linalg.det(covariance)) * (distances[-1] - axes) / weights.sum())
    distances, closeness = np.array(distances), 1 / np.array(costs)
    return np.where(distances.min(axis=0) < axes, distances == distances.min(axis=0), closeness / closeness.sum(axis=0))


@given(st.integers(1, 7), st.integers(30, 700), st.integers(1, 6), st.sampled_from([0.0, 0.5]))
def test_sweeps_follow_the_papers_equations(axes, count, clusters, spacing):
    random = np.random.default_rng(count)
    points, centres = random.normal(size=(count, axes)), random.normal(size=(clusters, axes))
    terms, labels = expand(points), np.empty(count, np.int64)

    sums, memberships = fcm_sweep(terms, centres, terms.shape[1], labels), fcm_memberships(points, centres)
    short = fcm_sweep(terms, centres, round_term_count(axes))
    np.testing.assert_allclose(short, sums[:, : short.shape[1]], atol=1e-9)
    for _ in range(3):
        weights = memberships**2
        np.testing.assert_array_equal(labels, memberships.argmax(axis=0))
        np.testing.assert_allclose(sums[:, 0], weights.sum(axis=1), rtol=1e-6)
        np.testing.assert_allclose(centres_of(sums, axes), weights @ points / sums[:, :1], atol=1e-6)
        sums, memberships = mcv_sweep(terms, sums, axes, spacing, labels), mcv_memberships(points, memberships, spacing)


def test_fcm_gives_scikit_fuzzys_centres_from_the_same_start():
    points = np.random.default_rng(1).random((400, 3)) * 50 + 1000
    start = points[:7] + 0.1
    theirs, *_, iterations, _ = cmeans(points.T, 7, 2, 0, 20, init=fcm_memberships(points, start))
    ours = fuzzy_c_means(points, 7, start=start, iterations=iterations, tolerance=0, eliminate=False)
    np.testing.assert_allclose(ours.centres, theirs, atol=1e-8)


def test_elimination_frees_a_lopsided_start():
    dust = cantor_dust(depth=8)
    start = np.array([0.01, 0.03, 0.08, 0.1, 0.23, 0.26, 0.31, 0.8])[:, None]
    plain, modified = (fuzzy_c_means(dust, 8, start=start, iterations=200, eliminate=flag) for flag in (False, True))
    assert plain.eliminations == 0 < modified.eliminations
    assert plain.cover.members.max() >= 64
    assert modified.cover.members.tolist() == [32] * 8


def test_mcv_separates_long_clusters_that_fcm_mixes():
    random = np.random.default_rng(2)
    flat, upright = random.normal(size=(300, 2)) * [3, 0.05], random.normal(size=(300, 2)) * [0.05, 1] + [4, 3.5]
    points, truth = np.vstack([flat, upright]), np.repeat([0, 1], 300)
    wrong = [
        np.sum(cluster(points, 2, start=[[0, 0], [4, 3]]).labels != truth)
        for cluster in (fuzzy_c_means, minimum_cluster_volume)
    ]
    assert wrong[0] > 20
    assert wrong[1] <= 3


def test_a_seed_repeats_and_another_differs():
    points = np.random.default_rng(3).random((300, 2))
    first, again, other = (minimum_cluster_volume(points, 9, seed=seed).centres for seed in (5, 5, 6))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("points", [np.ones((20, 3)), np.outer(np.arange(20), [1, 2, 3]), np.repeat(np.eye(2), 9, 0)])
def test_singular_points_give_finite_clusters(points):
    found = minimum_cluster_volume(points, 4)
    assert np.isfinite(found.centres).all()
    assert found.cover.members.sum() == len(points)


@pytest.mark.parametrize(
    ("options", "message"), [({"clusters": 6}, "1 to 5 clusters"), ({"clusters": 2, "start": [[0.0]]}, "shape")]
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(OrsisError, match=message):
        fuzzy_c_means(np.arange(5), **options)


def test_the_four_cover_sizes_by_hand():
    corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]], float)
    cover = Cover.of(np.vstack([corners * [4, 1], corners * [2, 3] + 50]), np.repeat([0, 2], 4), 3)
    assert cover.count == 2
    assert cover.size("ave-ave") == pytest.approx(np.sqrt((16 + 1 + 4 + 9) / 4))
    assert [cover.size(rule) for rule in ("max-max", "min-max", "min-min")] == pytest.approx([4, 3, 1])


@pytest.mark.parametrize("axes", [2, 3, 5])
def test_scatter_is_about_the_given_centre_or_the_mean(axes):
    points, labels = np.random.default_rng(4).random((50, axes)), np.zeros(50, np.int64)
    np.testing.assert_allclose(Cover.of(points, labels, 1).scatters[0], np.cov(points.T, bias=True))
    np.testing.assert_allclose(Cover.of(points, labels, 1, np.zeros((1, axes))).scatters[0], points.T @ points / 50)


def test_the_tree_cuts_across_the_long_axis():
    along, across = np.indices((32, 2)).reshape(2, -1)
    *_, quarters = tree_covers(np.column_stack([along + across, along - across]).astype(float), 2)
    assert quarters.members.tolist() == [16] * 4
    np.testing.assert_allclose(sorted(quarters.centres.mean(axis=1)), [3.5, 11.5, 19.5, 27.5])
