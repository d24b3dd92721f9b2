"""What keeps test samples held out with no flag given, and leaves independent samples alone."""

import itertools

import numpy as np
import pandas as pd
import pytest

import pairsmith as ps
from pairsmith.core.data.splits import split_samples
from pairsmith.core.data.warnings import require_learnable

N = 1000


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def beside_training(data, order=None):
    """The share of test samples whose successor is trained on."""
    place = np.arange(data.samples) if order is None else order
    return np.isin(place[data.splits.test] + 1, place[data.splits.train]).mean()


def is_plain(data):
    return data.groups is None and np.array_equal(data.splits.test, split_samples(np.ones(data.samples, bool)).test)


def autoregressive(seed, memory, columns):
    values = normal(seed, N, columns)
    for row in range(1, N):
        values[row] += memory * values[row - 1]
    return values


WALK, PATH = normal(0, N, 6).cumsum(0), normal(1, N, 2).cumsum(0)
STEPS = np.arange(N)
RECORDINGS = {
    "walks": {"x": WALK, "factors": PATH},
    "short": {"x": WALK[:200], "factors": PATH[:200]},
    "no factors": {"x": WALK},
    "noisy sensors": {"x": WALK + 10 * normal(2, N, 6), "factors": PATH},
    "short memory": {"x": autoregressive(3, 0.6, 4), "factors": autoregressive(4, 0.6, 2)},
    "smooth": {"x": np.sin(STEPS[:, None] / [20, 33, 51]), "factors": np.cos(STEPS / 27)},
    "one drifting sensor": {"x": np.c_[normal(5, N, 40), WALK[:, 0]], "factors": PATH},
    "a factor that only rises": {"x": WALK, "factors": np.c_[STEPS**1.1, PATH]},
    "activities": {"x": WALK, "labels": STEPS // 70 % 3},
    "a recording for each class": {"x": WALK, "labels": STEPS // 200},
    "counts": {"x": np.random.default_rng(6).poisson(np.exp(WALK / 15)), "factors": PATH},
    "windows": {"x": np.stack([WALK[:-1], WALK[1:]], 1), "factors": PATH[1:], "layout": "time"},
    "a wild cell": {"x": np.where(STEPS[:, None] == 500, -9999, WALK), "factors": PATH},
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_split_in_stretches(name):
    data = ps.Data.from_arrays(**RECORDINGS[name])
    assert beside_training(data) < 0.2 and (np.diff(data.owners) >= 0).all() and 35 <= data.owners.max() < 50
    assert sum("stretches" in note and "--group" in note for note in data.notes) == 1
    require_learnable(data)
    if data.class_count:
        assert all(len(np.unique(data.labels[samples])) == data.class_count for samples in data.splits)
    assert is_plain(ps.Data.from_arrays(**RECORDINGS[name], groups=""))


def test_every_way_in_splits_a_recording_alike(tmp_path):
    table = pd.DataFrame(WALK).add_prefix("sensor").assign(a=PATH[:, 0], b=PATH[:, 1])
    table.to_csv(tmp_path / "walk.csv", index=False)
    np.savez(tmp_path / "walk.npz", x=WALK, factors=PATH)
    forms = [ps.read_data(each, factors="a,b") for each in (table, tmp_path / "walk.csv")]
    forms += [ps.read_data(tmp_path / "walk.npz"), ps.Data.from_arrays(WALK, PATH)]
    assert len({data.fingerprint for data in forms}) == 1 and beside_training(forms[0]) < 0.2
    assert is_plain(ps.read_data(table, factors="a,b", group=""))


def test_a_given_split_of_a_recording_is_kept_and_resampled_in_stretches():
    data = ps.Data.from_arrays(WALK, PATH, split=["train"] * 600 + ["val"] * 200 + ["test"] * 200)
    assert data.splits.test.tolist() == list(range(800, N)) and 8 <= len({*data.owners[data.splits.test]}) <= 12


def test_the_end_is_held_out_where_even_stretches_resemble_each_other():
    slow, quick = ps.Data.from_arrays(WALK, PATH), ps.Data.from_arrays(**RECORDINGS["short memory"])
    assert slow.splits.train.max() < slow.splits.validation.min() and slow.splits.test.tolist() == [*range(860, N)]
    assert quick.splits.test.min() < quick.splits.train.max()


def test_stretches_end_where_one_subject_follows_another():
    subject = STEPS // 25
    x, label = normal(0, 40, 30)[subject] + 0.3 * normal(1, N, 30), (normal(2, 40) > 0)[subject]
    data = ps.Data.from_arrays(x, labels=label)
    assert not {*subject[data.splits.train]} & {*subject[data.splits.test]}


def independent_tables():
    z, noise = normal(0, N, 3), normal(1, N, 8)
    x = np.tanh(z @ normal(2, 3, 8)) + 0.01 * noise
    yield "plain", {"x": x, "factors": z}
    for name, key in {"a factor": z[:, 0], "an observation": -x[:, 3], "a column not read": z.sum(1)}.items():
        yield f"sorted by {name}", {"x": x[key.argsort()], "factors": z[key.argsort()]}
    angle = np.sort(z[:, 0])
    yield "one factor, sorted", {"x": np.c_[np.cos(2 * angle), np.sin(2 * angle), angle**2], "factors": angle}
    for count in (3, 10, 50):
        kind = np.random.default_rng(3).permutation(count).repeat(N // count + 1)[:N]
        clusters = 3 * normal(4, count, 8)[kind] + noise
        yield f"{count} classes", {"x": clusters, "labels": kind}
        yield f"{count} domains", {"x": clusters, "factors": z + normal(5, count, 3)[kind], "domains": kind}
    kind, dose = STEPS % 5, (8 * z[:, 0]).round()
    order = np.lexsort((z[:, 0], kind))
    yield (
        "by class, then by a factor",
        {"x": (x + normal(4, 5, 8)[kind])[order], "factors": z[order], "labels": kind[order]},
    )
    order = dose[:300].argsort(kind="stable")
    yield "a key with ties", {"x": x[order], "factors": np.c_[dose, z[:, 1:]][order]}
    yield "classes not read", {"x": 3 * normal(4, 4, 8)[STEPS // 250] + noise}
    grid = np.array([*itertools.product(range(10), repeat=3)])
    yield "a grid", {"x": np.sin(grid @ normal(6, 3, 8) / 5), "factors": grid}
    yield "a drift that no factor shares", {"x": np.c_[x, WALK], "factors": z}


@pytest.mark.parametrize(("name", "arrays"), [*independent_tables()])
def test_independent_rows_keep_their_random_split_however_they_are_sorted(name, arrays):
    data = ps.Data.from_arrays(**arrays)
    assert is_plain(data) and not data.notes and np.array_equal(data.x[:, 0], np.float32(arrays["x"]))


@pytest.mark.parametrize("groups", [None, np.arange(N) // 5])
def test_exact_copies_share_a_split(groups):
    original = np.where(STEPS < 800, STEPS, STEPS - 800)
    data = ps.Data.from_arrays(normal(0, N, 3)[original], normal(1, N)[original], groups=groups)
    seen = [{*original[samples]} for samples in data.splits]
    assert sum(map(len, seen)) == 800 and min(map(len, seen)) > 100
    assert (data.owners == data.owners[original]).all() and "200 samples are exact copies" in data.notes[0]


@pytest.mark.parametrize("columns", [2, 4, 5, 6, 8])
def test_discrete_data_can_be_searched(columns):
    x = normal(0, N, columns) > 0
    data = ps.Data.from_arrays(x, labels=x[:, 0] ^ x[:, 1])
    require_learnable(data)
    assert len({*data.owners}) >= 40 and min(map(len, data.splits)) > 60


KIND, Z, NOISE = STEPS // 250, normal(0, N, 2), normal(1, N, 3)


@pytest.mark.parametrize(
    "column",
    [
        *(STEPS + 1, STEPS[::-1] / 100, (STEPS + STEPS // 30) / 10, np.random.default_rng(0).permutation(3 * N)[:N]),
        *(3 - 2 * Z[:, 1], Z[:, 0].round(2), KIND % 2, KIND * 7 % 4),
    ],
)
def test_a_column_that_gives_the_answer_away_is_not_observed_unless_named(column, tmp_path):
    x = np.c_[NOISE, column]
    np.savez(tmp_path / "t.npz", x=x, factors=Z, labels=KIND)
    for data in (ps.Data.from_arrays(x, Z, labels=KIND), ps.read_data(tmp_path / "t.npz")):
        assert np.array_equal(data.x[:, 0], np.float32(x * [1, 1, 1, 0])) and "'x3'" in data.notes[0]
    table = pd.DataFrame(x, columns=[*"abcd"]).assign(y=KIND, z0=Z[:, 0], z1=Z[:, 1])
    assert ps.read_data(table, factors="z*", label="y").feature_names == (*"abc",)
    named = ps.read_data(table, factors="z*", label="y", observations="a:d")
    for data in (named, ps.Data.from_arrays(x, Z, labels=KIND, feature_names=[*"abcd"])):
        assert np.array_equal(data.x[:, 0], np.float32(x))


def test_a_good_sensor_a_grid_and_the_only_columns_are_kept():
    for x in (np.c_[NOISE, STEPS % 50], np.c_[NOISE, Z + 0.001 * NOISE[:, :2]], Z):
        assert np.array_equal(ps.Data.from_arrays(x, Z).x[:, 0], np.float32(x))
