import numpy as np
import pytest
import torch
from helpers import views_arrays
from hypothesis import given
from hypothesis import strategies as st

import pairsmith as ps
from pairsmith.core.data.splits import split_samples
from pairsmith.core.data.warnings import data_warnings
from pairsmith.core.datasets import simulators

X, Z = views_arrays(60)
ROWS = X[:, 0]


def with_value(array, at, value):
    changed = array.copy()
    changed[at] = value
    return changed


@given(st.integers(10, 400), st.floats(0.1, 1))
def test_splits_partition_the_samples_and_unlabelled_ones_train(count, share):
    labelled = np.arange(count) < max(5, share * count)
    train, validation, test = split_samples(labelled)
    assert sorted([*train, *validation, *test]) == list(range(count))
    assert labelled[validation].all() and labelled[test].all()
    assert 0 < len(validation) == len(test) <= 0.15 * count


def test_splits_never_change():
    assert split_samples(np.ones(20, bool)).test.tolist() == [8, 10, 17]


def test_views_are_the_default_domains_and_factors_spread_over_slots():
    data = ps.Data.from_arrays(X, Z, layout="views")
    assert data.domains[0].tolist() == [0, 1] and data.factors.shape == (60, 2, 3)
    assert data.traits == {"views", "slots", "domains"}


def test_fingerprint_is_of_the_values():
    def fingerprint(x=ROWS, factors=Z, **rest):
        return ps.Data.from_arrays(x, factors, **rest).fingerprint

    spelt_otherwise = np.asfortranarray(ROWS), torch.tensor(ROWS, requires_grad=True), ROWS.tolist(), ROWS[:, None]
    assert {fingerprint(x) for x in spelt_otherwise} == {fingerprint(factor_names="abc")}
    assert fingerprint(with_value(ROWS, 0, 0.0)) == fingerprint(with_value(ROWS, 0, -0.0)) != fingerprint()
    assert fingerprint(domains=["a", "b"] * 30) == fingerprint(domains=[3.0, 9.0] * 30) != fingerprint()
    assert fingerprint(X, layout="views", domains=[0] * 60) != fingerprint(X, layout="time", domains=[0] * 60)


def test_later_changes_to_the_users_arrays_do_not_reach_the_data():
    x = ROWS.astype(np.float32)
    data = ps.Data.from_arrays(x)
    x[:] = 0
    assert data.x.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": with_value(ROWS, 4, np.nan)}, "row 4, .* all others of its row"),
        ({"x": with_value(ROWS, (4, 2), 1e300)}, "too large"),
        ({"x": [[1, 2], [3]]}, "differ in length"),
        ({"x": [["a", "b"]]}, "numbers only"),
        ({"x": ROWS[0]}, "its shape is"),
        ({"x": X}, "'views' or 'time'"),
        ({"x": X, "layout": "view"}, "Did you mean 'views'"),
        ({"layout": "time"}, "at least 2 slots"),
        ({"factors": Z[:50]}, "factors has 50 samples but x has 60"),
        ({"factors": with_value(Z, (7, 1), np.nan)}, "Sample 7 has NaN in column 1"),
        ({"domains": [0] * 59}, "domains has 59"),
        ({"domains": [None] + ["a"] * 59}, r"domains\[0\] is missing"),
        ({"labels": np.zeros(3)}, "labels has 3"),
        ({"x": X, "layout": "views", "labels": Z[:, :2]}, "one per slot or 2 per sample"),
        ({"x": np.eye(200), "factors": None, "domains": np.arange(200) / 7}, "200 different domains"),
        ({"graph": np.eye(2)}, r"graph must be \[3, 3\]"),
        ({"blocks": [0, 1]}, "each of the 3 factors"),
        ({"intervened": np.zeros((60, 3))}, "before/after pairs"),
    ],
)
def test_bad_arrays(arguments, message):
    with pytest.raises(ps.InputError, match=message):
        ps.Data.from_arrays(**{"x": ROWS, "factors": Z} | arguments)


def test_labels_that_are_a_factor_supervise():
    classes = np.arange(60) % 3
    factors = np.column_stack([Z, np.array([5, -1, 2])[classes]])
    assert ps.Data.from_arrays(ROWS, factors, labels=classes).supervising == {"labels"}
    assert ps.Data.from_arrays(ROWS, factors, domains=classes).supervising == {"domains"}
    assert ps.Data.from_arrays(ROWS, Z, labels=3 - 2 * Z[:, 1]).supervising == {"labels"}
    assert ps.Data.from_arrays(ROWS, Z, labels=np.exp(-5 * Z[:, 0])).supervising == {"labels"}
    assert not ps.Data.from_arrays(ROWS, Z, classes, classes).supervising


def test_warnings():
    x = np.column_stack([ROWS, np.ones(60), 2 * Z[:, 0], 1e9 + 100 * Z[:, 1]])
    data = ps.Data.from_arrays(
        np.vstack([x, x[:2]]), np.vstack([Z, np.full((2, 3), np.nan)]), feature_names=[f"x{n}" for n in range(9)]
    )
    text = " ".join(data_warnings(data))
    for expected in ("carry nothing: x6", "'x7' of 'z0'", "2 rows have no factors"):
        assert expected in text


@pytest.mark.parametrize(
    ("name", "shape", "factors", "domains", "size", "last"),
    [
        ("multiview", (10_000, 4, 32), 5, 4, 0.23349, -0.025837),
        ("domains", (67_500, 1, 4), 4, 9, 0.78481, -0.316108),
        ("temporal", (100_000, 3, 8), 8, 0, 0.45963, 0.052885),
        ("instantaneous", (20_000, 6, 5), 5, 0, 0.24643, -0.427158),
        ("interventions", (20_000, 2, 6), 6, 0, 0.2977, 0.916858),
        ("interventions-edges", (20_000, 2, 6), 6, 0, 0.33925, 0.800497),
        ("additive", (20_000, 1, 64), 4, 0, 0.65721, 0.858258),
    ],
)
def test_simulators_draw_what_release_0_3_1_drew(name, shape, factors, domains, size, last):
    data = ps.read_data(f"sim:{name}")
    assert (data.x.shape, len(data.factor_names), data.domain_count) == (shape, factors, domains)
    assert (np.abs(data.x).mean(dtype=float), data.x[-1, -1, -1]) == pytest.approx((size, last), abs=2e-5)


def test_multiview_follows_its_graph():
    z = simulators.multiview().factors[:, 0]
    linked = np.abs(np.corrcoef(z.T)) > 0.2
    assert {(a, b) for a, b in np.argwhere(linked).tolist() if a < b} == {(0, 1), (1, 3), (2, 4)}


def test_only_two_factors_change_with_the_domain():
    spread = simulators.domains().factors.reshape(9, 7500, 4).std(1)
    assert np.abs(spread[:, :2] - 1).max() < 0.05 and np.ptp(spread[:, 2:], axis=0).min() > 1


def test_temporal_noise_scales_with_the_history():
    random = np.random.RandomState(0)
    a, b = simulators._transition(random, 8), simulators._transition(random, 8)
    first, second, third = simulators.temporal(samples=5000).factors.transpose(1, 0, 2)
    noise = np.where(third > 0, third, 5 * third) - simulators.leaky(first @ a) - simulators.leaky(second @ b)
    assert np.median(np.abs(2 * noise / (first + second))) == pytest.approx(0.6745 * 0.1, rel=0.03)


@pytest.mark.parametrize("name", ["sim:interventions", "sim:interventions-edges"])
def test_interventions_change_their_target_and_its_descendants(name):
    data = ps.read_data(name)
    reach = np.linalg.matrix_power(np.eye(6) + data.graph[0], 6) > 0
    np.testing.assert_array_equal(data.factors[:, 0] != data.factors[:, 1], data.intervened @ reach)
