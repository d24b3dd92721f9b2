"""Parquet, data frames, npy, recordings, categories and size limits."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import views_arrays
from hypothesis import given
from hypothesis import strategies as st

import pairsmith as ps
from pairsmith.core._utils import limits
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics.categories import separation
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import mcc, r2
from pairsmith.spaces.documents import read_document

FRAME = pd.DataFrame({"a": [1.5, 3, -0.5], "b": [2, 4, 6], "z": [0.1, 0.2, 0.3], "kind": ["cat", "none", "ant"]})
ROLES = {"observations": "a,b", "factors": "z,kind"}


def test_every_form_of_one_table_has_one_fingerprint(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv")
    FRAME.to_parquet(tmp_path / "t.parquet")
    forms = [tmp_path / "t.csv", tmp_path / "t.parquet", FRAME, FRAME.astype(str), FRAME.set_index("b")]
    read = [ps.read_data(form, **ROLES) for form in [*forms, FRAME.astype({"kind": "category", "b": "Int64"})]]
    read.append(ps.read_data(FRAME.assign(kind=["Cat", "none", "ant"]), **ROLES))
    listed = FRAME.assign(both=FRAME[["a", "b"]].to_numpy().tolist())
    read.append(ps.read_data(listed, observations="both", factors="z,kind"))
    read.append(ps.Data.from_arrays(FRAME[["a", "b"]], FRAME[["z", "kind"]]))
    assert len({data.fingerprint for data in read}) == 1
    assert read[0].factors[:, 0, 1].tolist() == [1, 2, 0] and read[0].categorical == (1,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [1, 2, np.inf]}, "row 2, column 'a': 'inf' is not a finite"),
        ({"z": ["1", "2x", "3"]}, "row 1, column 'z': '2x' is not a finite"),
        ({"z": ["1 mm", "2 mm", "3 mm"]}, "row 0, column 'z'"),
        ({"kind": ["cat", "ant", None]}, "row 2, column 'kind': this factor is empty"),
        ({"a": [[1, 2], [1], [2, 3]]}, "row 1, column 'a': not a list of 2"),
    ],
)
def test_bad_frames_name_the_place(change, message):
    with pytest.raises(ps.InputError, match=message):
        ps.read_data(FRAME.assign(**change), **ROLES)


def test_a_truncated_parquet_file(tmp_path):
    (tmp_path / "t.parquet").write_bytes(FRAME.to_parquet()[:-20])
    with pytest.raises(ps.InputError, match=r"t\.parquet' is truncated"):
        ps.read_data(tmp_path / "t.parquet", **ROLES)


def test_npy_files_alone_and_in_a_folder(tmp_path):
    x, z = views_arrays(20)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "factors.npy", z)
    expected = ps.Data.from_arrays(x, z, layout="views").fingerprint
    assert ps.read_data(tmp_path, layout="views").fingerprint == expected
    assert ps.read_data(tmp_path / "x.npy", factors="factors.npy", layout="views").fingerprint == expected


@given(st.integers(2, 9), st.integers(500, 900))
def test_windows_of_a_recording_share_no_row_and_split_in_stretches(window, rows):
    frame = pd.DataFrame({"t": np.arange(rows), "x": np.arange(rows), "z": np.arange(rows) % 7})
    data = ps.read_data(frame.sample(frac=1, random_state=0), factors="z", time="t", window=window)
    assert data.x.ravel().tolist() == list(range(rows // window * window)) and data.layout == "time"
    assert (data.factors == data.x % 7).all()
    assert (f"; {rows % window} at the end" in data.notes[-1]) == bool(rows % window)
    train, validation, test = ({*data.groups[split]} for split in data.splits)
    assert not train & validation and not train & test and not validation & test
    assert (np.diff(data.groups) >= 0).all()


def test_no_window_spans_two_recordings_and_dates_order_rows():
    times = [f"2024-01-0{day} 10:00:00" for day in (3, 1, 2, 1, 2, 3, 4, 5)]
    frame = pd.DataFrame({"who": list("aaabbbbb"), "t": times, "x": [3, 1, 2, 4, 5, 6, 7, 8]})
    assert ps.read_data(frame, id="who", time="t", window=2).x[..., 0].tolist() == [[1, 2], [4, 5], [6, 7]]
    for options, message in [({"window": 2}, "give --id"), ({"window": 1}, "at least 2")]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(frame, observations="x", time="t", **options)


def test_a_subset_is_drawn_at_random_and_grows_by_adding():
    frame = pd.DataFrame({"x": np.arange(1000), "z": np.arange(1000)})
    small, large = (ps.read_data(frame, factors="z", subset=count) for count in (50, 200))
    assert small.samples == 50 and {*small.x.ravel()} < {*large.x.ravel()} and (small.x == small.factors).all()
    assert 400 < large.x.mean() < 600


def test_scores_of_a_categorical_factor_do_not_depend_on_its_names():
    random = np.random.default_rng(0)
    classes = random.integers(4, size=600)
    codes = np.column_stack([classes + random.normal(0, 0.1, 600), random.normal(size=600)])
    found = []
    for names in ("abcd", "cadb"):
        data = ps.Data.from_arrays(codes, np.array(list(names))[classes])
        rows, truth = scored_rows(data, np.arange(600))
        found.append(
            (mcc(Scored(rows, truth)), r2(Scored(rows, truth)), ps.score(codes, np.array(list(names))[classes]).mcc)
        )
    assert found[0] == pytest.approx(found[1]) and found[0][0] > 0.99


def test_many_categories_in_few_samples_do_not_score_by_chance():
    random = np.random.default_rng(0)
    ids = np.arange(60).repeat(16)
    assert separation(random.normal(size=(60, 200))[ids], ids % 30, ids).mean() < 0.25


def test_oversized_files_are_refused_unread(tmp_path):
    for name, size, reader in [("t.csv", limits.TEXT_TABLE_BYTES, ps.read_data), ("c.json", 2**24, read_document)]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(size + 1)
        with pytest.raises(ps.InputError, match="too large"):
            reader(tmp_path / name)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(ps.InputError, match="too large for its file"):
        ps.read_data(tmp_path / "big.npz")


def test_rows_that_say_na_for_every_factor_are_unlabelled():
    frame = pd.DataFrame({"x": [1, 2, 3], "place": ["EU", "NA", "NA"], "z": ["1", "2", "NA"]})
    assert ps.read_data(frame, factors="place,z").has_factors.ravel().tolist() == [True, True, False]


def test_a_folder_of_recordings_in_nanoseconds_beside_a_parquet_copy(tmp_path):
    for name, values in (("a", [2, 1, 3]), ("b", [4, 5, 6])):
        frame = pd.DataFrame({"t": [1706700000000000000 + each for each in values], "x": values})
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    data = ps.read_data(tmp_path, time="t", window=2)
    assert data.x[..., 0].tolist() == [[1, 2], [4, 5]] and "not b.parquet" in data.notes[0]
