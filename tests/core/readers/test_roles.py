"""What a table's columns are taken to be where no option says, and what their owner has declared."""

import numpy as np
import pandas as pd
import pytest

import pairsmith as ps

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=["a", "b", "z"])
SUBJECT = RANDOM.permutation(np.arange(20).repeat(10))


def shared(data, units):
    """The units that have rows in more than one split."""
    train, validation, test = ({*units[rows]} for rows in data.splits)
    return train & validation | train & test | validation & test


def saved(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    return frame, tmp_path / "t.csv", tmp_path / "t.parquet"


@pytest.mark.parametrize("name", ["subject", "SubjectID", "Patient No.", "subject#", "session_id", "trial", "id"])
@pytest.mark.parametrize("observations", [None, "a,b"])
def test_a_subjects_rows_share_a_split(tmp_path, name, observations):
    for values in (SUBJECT, np.char.add("S", SUBJECT.astype(str))):
        for form in saved(NOISE.assign(**{name: values}), tmp_path):
            data = ps.read_data(form, factors="z", observations=observations)
            assert data.feature_names == ("a", "b") and not shared(data, SUBJECT)
            assert f"same '{name}' share a split" in data.notes[0] and "--group" in data.notes[0]


def test_the_largest_unit_decides_and_options_override_it():
    frame = NOISE.assign(subject=SUBJECT, session=np.arange(200) % 2, trial=np.arange(200) // 4)
    assert not shared(ps.read_data(frame, factors="z"), SUBJECT)
    assert not shared(ps.read_data(frame, factors="z", domain="subject"), SUBJECT)
    assert not shared(ps.read_data(frame.assign(subject=1, session=1), factors="z"), frame.trial.to_numpy())
    assert ps.read_data(frame, factors="z", group="").fingerprint == ps.read_data(NOISE, factors="z").fingerprint
    assert ps.read_data(frame.assign(subject=range(200)), factors="z").groups is None
    assert ps.read_data(frame, factors="z", subset=100).samples == 100
    assert shared(ps.read_data(NOISE.assign(subject=SUBJECT), label="subject"), SUBJECT)


def test_a_subjects_samples_of_several_rows_share_a_split():
    frame = NOISE.assign(clip=np.arange(200) // 2, session=np.arange(200) % 2, mouse=np.arange(200) // 10)
    data = ps.read_data(frame, factors="z", id="clip", view="session")
    assert not shared(data, np.arange(100) // 5)
    data = ps.read_data(frame, observations="a,b", id="mouse", window=2)
    assert not shared(data, np.arange(100) // 5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"subject": SUBJECT % 4}, r"only 4.*--split.*--group ''"),
        ({"patient": SUBJECT, "user": np.arange(200) % 25}, "--group patient or --group user"),
        ({"subject": np.where(SUBJECT, SUBJECT, np.nan)}, r"column 'subject': the cell is empty.*--group"),
    ],
)
def test_unclear_groups_are_refused(columns, message):
    with pytest.raises(ps.InputError, match=message):
        ps.read_data(NOISE.assign(**columns), factors="z")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customerId", RANDOM.permutation(10**6)[:200]),
        ("barcode", [f"AC{number}" for number in range(200)]),
        ("Time (s)", RANDOM.uniform(size=200)),
        ("t", RANDOM.uniform(size=200).cumsum()),
        ("taken", pd.date_range("2024-01-31", periods=200, freq="h")),
    ],
)
def test_ids_and_times_are_not_observed(tmp_path, name, values):
    for form in saved(NOISE.assign(**{name: values}), tmp_path):
        data = ps.read_data(form, factors="z")
        assert data.fingerprint == ps.read_data(NOISE, factors="z").fingerprint
        assert f"Not observed: '{name}'" in data.notes[0]


def test_measurements_with_such_names_and_named_ids_are_observed():
    names = ["t", "T", "index", "reaction_time", "refractive_index", "trial", "fluid", "sessions"]
    frame = pd.DataFrame(RANDOM.normal(size=(200, 8)), columns=names).sort_values("T")
    assert ps.read_data(frame.assign(sessions=SUBJECT)).feature_names == tuple(names)
    assert ps.read_data(NOISE.assign(id=range(200)), observations="id,a").feature_names == ("id", "a")


def test_a_shuffled_recording_is_split_in_the_order_of_its_times():
    walks = pd.DataFrame(RANDOM.normal(size=(2000, 3)).cumsum(0), columns=["a", "b", "z"])
    frame = walks.assign(timestamp=pd.date_range("2024-01-31", periods=2000, freq="s")).sample(frac=1, random_state=0)
    test = np.sort(frame.index[ps.read_data(frame, factors="z").splits.test])
    assert (np.diff(test) == 1).mean() > 0.9


@pytest.mark.parametrize("names", [np.arange(150), np.arange(150).astype(str), [0.5, 1.5, 2], ["1", "NA", "1.0x"]])
def test_declared_categories_are_classes(tmp_path, names):
    codes = np.arange(200) % len(names)
    frame = NOISE.assign(kind=pd.Categorical.from_codes(codes, names))
    for form in (frame, saved(frame, tmp_path)[2]):
        as_factor, as_label = ps.read_data(form, factors="kind"), ps.read_data(form, label="kind")
        assert as_factor.categorical == (0,) and as_label.class_count == len(names)
        for found in (as_factor.factors, as_label.labels):
            assert len({*zip(found.ravel().tolist(), codes, strict=True)}) == len({*found.flat}) == len(names)


def test_names_that_differ_in_case_alone_are_different():
    frame = pd.DataFrame(RANDOM.normal(size=(6, 5)), columns=["X1", "X2", "X3", "x1", "x2"])
    for factors in ("x1,x2", "x*", "x1:x2"):
        data = ps.read_data(frame, factors=factors)
        assert data.feature_names == ("X1", "X2", "X3") and data.factor_names == ("x1", "x2")
    genotypes = ps.read_data(frame.assign(g=["AA", "Aa", "aa"] * 2), factors="g")
    assert genotypes.factors.ravel().tolist() == [0, 1, 2] * 2


def test_a_spreadsheets_errors_are_empty_and_a_stray_word_makes_no_classes(tmp_path):
    frame = NOISE.astype({"z": object})
    frame.loc[3, "z"] = "#DIV/0!"
    frame.to_csv(tmp_path / "t.csv")
    frame.to_excel(tmp_path / "t.xlsx")
    for form in (frame, tmp_path / "t.csv", tmp_path / "t.xlsx"):
        np.testing.assert_allclose(ps.read_data(form, label="z").labels.ravel(), NOISE.z.mask(NOISE.index == 3), 1e-6)
    with pytest.raises(ps.InputError, match=r"row 3, column 'z': '\?' stands among numbers"):
        ps.read_data(frame.replace("#DIV/0!", "?"), label="z")


@pytest.mark.parametrize(("encoding", "name"), [("cp932", "角度"), ("cp1251", "угол"), ("cp1252", "größe")])
def test_other_encodings_are_read_when_given_and_never_guessed(tmp_path, encoding, name):
    NOISE.rename(columns={"z": name}).to_csv(path := tmp_path / "t.csv", encoding=encoding)
    assert (
        ps.read_data(path, factors=name, encoding=encoding).fingerprint == ps.read_data(NOISE, factors="z").fingerprint
    )
    for options, message in [({}, "encoding UTF-8.*--encoding"), ({"encoding": "zip"}, "no encoding 'zip'")]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(path, **options)
