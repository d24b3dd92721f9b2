"""Holes, trials, gaps, dates, sessions, partitions and links, as they are read."""

import h5py
import numpy as np
import pandas as pd
import pytest

import pairsmith as ps
from pairsmith.core.data.inspection import describe, description_text

RANDOM = np.random.default_rng(0)
X, Z = RANDOM.normal(size=(200, 4)), RANDOM.normal(size=(200, 2))
HOLES = np.where(np.arange(800).reshape(200, 4) % 7 == 0, np.nan, X)
FRAME = pd.DataFrame(np.c_[HOLES, Z], columns=[*"abcd", "z1", "z2"])


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "#DIV/0!"])
def test_empty_cells_are_missing_and_counted(tmp_path, mark):
    FRAME.to_csv(tmp_path / "t.csv", na_rep=mark, index=False)
    data = ps.read_data(tmp_path / "t.csv", factors="z*")
    assert data.fingerprint == ps.Data.from_arrays(np.ma.masked_invalid(HOLES), Z).fingerprint
    assert "115 cells (14.4%)" in description_text(describe(data))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(b=np.nan, a=1.0), "no value in any row: 'b'"),
        (FRAME.assign(**{name: FRAME[name].drop(5) for name in "abcd"}), "row 5, .* all others of its row"),
        (FRAME.assign(b=np.inf), "'inf' is not a finite number"),
    ],
)
def test_nothing_at_all_and_infinity_are_refused(frame, message):
    with pytest.raises(ps.InputError, match=message):
        ps.read_data(frame, factors="z*")


def test_holes_hide_neither_a_copy_of_a_factor_nor_a_recording_nor_an_outlier():
    assert "copy" not in ps.read_data(FRAME.assign(copy=FRAME.z1.mask(FRAME.a.isna())), factors="z*").feature_names
    walk = RANDOM.normal(size=(1000, 4)).cumsum(0)
    x = np.where(RANDOM.random(walk.shape) < 0.1, np.nan, walk)
    x[:, 0] = walk[:, 0]
    assert ps.Data.from_arrays(x, np.tanh(walk[:, :2] / 30)).groups.max() < 50
    assert "row 3, column 'a' is -9999" in " ".join(ps.read_data(FRAME.replace(FRAME.a[3], -9999), factors="z*").notes)


def test_a_long_table_may_lack_views():
    frame = pd.DataFrame({"id": [1, 1, 2], "camera": ["a", "b", "b"], "x": [1.0, 2.0, 3.0], "z": [0, 0, 1]})
    data = ps.read_data(frame, id="id", view="camera", factors="z")
    np.testing.assert_array_equal(data.x[..., 0], [[1, 2], [np.nan, 3]])
    assert data.scorable.tolist() == [[True, True], [False, True]]


def test_unequal_trials_as_a_list_and_as_a_table():
    lengths = [9, 11] * 10
    cuts, trial = np.cumsum(lengths)[:-1], np.repeat(np.arange(20), lengths)
    listed = ps.Data.from_arrays(np.split(X, cuts), np.split(Z, cuts), labels=["a", "b"] * 10, layout="time")
    frame = pd.DataFrame(np.c_[X, Z], columns=FRAME.columns).assign(run=trial, t=range(200), y=trial % 2)
    assert listed.fingerprint == ps.read_data(frame, id="run", time="t", factors="z*", label="y").fingerprint
    np.testing.assert_allclose(listed.x[1], X[9:18], rtol=1e-6)
    short = ps.Data.from_arrays([each.tolist() for each in np.split(X, cuts)], layout="time", window=4)
    assert short.groups.tolist() == np.repeat(np.arange(20), 2).tolist()
    with pytest.raises(ps.InputError, match="factors of trial 0 has the shape"):
        ps.Data.from_arrays(np.split(X, cuts), np.split(Z, cuts)[::-1], layout="time")


@pytest.mark.parametrize("missing", [[50], range(50, 120), [n for n in range(200) if n % 40 > 4]])
def test_no_window_spans_a_gap(missing):
    frame = pd.DataFrame({"t": np.arange(200), "x": np.arange(200.0)})
    for broken in (frame.drop(missing), frame.assign(x=frame.x.drop(missing))):
        assert (np.diff(ps.read_data(broken, observations="x", time="t", window=4).x[..., 0]) == 1).all()


def test_jitter_is_no_gap():
    frame = pd.DataFrame({"t": np.arange(200) + RANDOM.uniform(-0.3, 0.3, 200), "x": X[:, 0]})
    assert ps.read_data(frame, time="t", window=4).samples == 50


def test_the_last_windows_of_a_slow_recording_are_held_out():
    walk = RANDOM.normal(size=(2000, 2)).cumsum(0)
    data = ps.Data.from_arrays(walk @ RANDOM.normal(size=(2, 3)), walk, window=4)
    assert data.splits.train.max() < data.splits.validation.min() < data.splits.test.min()


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%d %b %Y %H:%M"]
)
def test_dates_as_people_write_them(form):
    times = pd.date_range("2020-01-30", periods=200, freq="30min").strftime(form)
    frame = pd.DataFrame({"when": times, "x": X[:, 0]}).sample(frac=1, random_state=0)
    np.testing.assert_allclose(ps.read_data(frame, time="when", window=4).x.ravel(), X[:, 0], rtol=1e-6)


def test_dates_that_could_be_read_in_two_ways_are_refused():
    times = pd.date_range("2020-01-02", periods=200, freq="30min").strftime("%d/%m/%Y %H:%M")
    with pytest.raises(ps.InputError, match="day and month cannot be told apart"):
        ps.read_data(pd.DataFrame({"when": times, "x": X[:, 0]}), time="when")


def test_every_session_reaches_every_split_in_stretches():
    walks = [RANDOM.normal(size=(600, width)).cumsum(0) for width in (3, 4, 5)]
    for options in ({}, {"window": 4}):
        data = ps.Data.from_domains(walks, **options)
        assert data.groups.max() < 60 and all(len(np.unique(data.domains[split])) == 3 for split in data.splits)
    assert describe(data)["domain_features"] == {"0": 3, "1": 4, "2": 5} and not describe(data)["missing"]["cells"]


def test_a_session_whose_channels_never_train_is_refused():
    frame = pd.DataFrame({"a": [1, 2, 3, np.nan], "b": [np.nan] * 3 + [1], "part": ["train", "train", "val", "test"]})
    with pytest.raises(ps.InputError, match="no training row has: 'b'"):
        ps.read_data(frame, split="part")


def test_partitioned_parquet_has_its_partitions_columns(tmp_path):
    frame = FRAME.assign(site=np.repeat(["north pole", "south/east"], 100), dose=np.tile(np.repeat([1, 2], 50), 2))
    frame.to_parquet(path := tmp_path / "t.parquet", partition_cols=["site", "dose"])
    (path / "_SUCCESS").touch()
    frame[:0].drop(columns=["site", "dose"]).to_parquet(next(path.glob("*/*")) / "part-9.snappy.parquet")
    data, roles = ps.read_data(path, factors="z*,dose", domain="site"), {"factors": "z*,dose", "domain": "site"}
    assert data.fingerprint == ps.read_data(frame, **roles).fingerprint
    assert data.value_names["domains"] == ("north pole", "south/east")


def test_hdf5_with_soft_links_and_filters(tmp_path):
    plugin = pytest.importorskip("hdf5plugin")
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("runs/7/signal", data=HOLES, **plugin.Blosc())
        file.create_dataset("runs/7/truth", data=Z, **plugin.Zstd())
        file.update({"x": h5py.SoftLink("/runs/7/signal"), "latest": h5py.SoftLink("/runs/7")})
        file.update({"gone": h5py.SoftLink("/nowhere"), "runs/up": h5py.SoftLink("/")})
    assert ps.read_data(path, factors="latest/truth").fingerprint == ps.Data.from_arrays(HOLES, Z).fingerprint
