"""Groups, given splits and stratification, and the warnings about splits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pairsmith as ps
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.data.warnings import data_warnings, require_scorable
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import nonlinear_r2
from pairsmith.spaces import migration
from pairsmith.spaces.stored import DataCard

N = 600
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(N, 3)), columns=["a", "b", "z"]).assign(
    who=[f"s{row // 12:02}" for row in range(N)],
    part=["Train"] * 360 + ["val", " VALIDATION"] * 60 + ["test"] * 120,
    kind=["rare"] * 3 + ["some"] * 97 + ["most"] * 500,
)
X, Z = TABLE[["a", "b"]], TABLE[["z"]]
GIVEN = [list(range(360)), list(range(360, 480)), list(range(480, N))]


def read(table=TABLE, **roles):
    return ps.read_data(table, **{"observations": "a,b", "factors": "z"} | roles)


def said(data):
    return "\n".join(data_warnings(data))


def test_a_plain_call_keeps_the_fingerprint_of_earlier_releases():
    data = ps.Data.from_arrays(
        np.eye(6), np.arange(6) / 7, list("aabbcc"), [3, 1, 3, 1, 2, 2], groups=[0, 0, 1, 1, 2, 3]
    )
    assert data.fingerprint == "3ab90cfa1db5b420"


@pytest.mark.parametrize(
    ("roles", "arrays"),
    [({"group": "who"}, {"groups": "who"}), ({"split": "part"},) * 2, ({"stratify": "kind"},) * 2],
)
def test_tables_arrays_and_npz_agree(tmp_path, roles, arrays):
    arrays = {name: TABLE[column].to_numpy(str) for name, column in arrays.items()}
    TABLE[["a", "b", "z", *roles.values()]].to_csv(tmp_path / "t.csv", index=False)
    np.savez(tmp_path / "t.npz", x=X, factors=Z, **arrays)
    forms = [
        read(**roles),
        ps.read_data(tmp_path / "t.csv", factors="z", **roles),
        ps.Data.from_arrays(X, Z, **arrays),
        ps.read_data(tmp_path / "t.npz", stratify="stratify" if "stratify" in roles else None),
    ]
    assert len({data.fingerprint for data in forms}) == 1 and forms[0].fingerprint != read().fingerprint


@pytest.mark.slow
def test_what_was_stored_before_an_npz_could_hold_groups_is_read_without_them(tmp_path):
    np.savez(tmp_path / "t.npz", x=X, factors=Z, groups=TABLE.who.to_numpy(str))
    card = DataCard.of(ps.read_data(tmp_path / "t.npz")).model_dump()
    source = DataCard(**migration.config({"format_version": 2, "data": card})["data"]).source
    assert ps.read_data(source.location, group=source.group, split=source.split).fingerprint == read().fingerprint


def test_a_given_split_is_kept_and_follows_a_subset(tmp_path):
    assert [each.tolist() for each in read(split="part", group="who").splits] == GIVEN
    data = read(TABLE.assign(z=np.arange(N)), split="part", subset=200)
    assert all({*data.factors[own].ravel()} < {*rows} for own, rows in zip(data.splits, GIVEN, strict=True))
    for name, rows in zip(("train", "val", "test"), GIVEN, strict=True):
        TABLE.iloc[rows].to_csv(tmp_path / f"{name}.csv")
    assert [len(each) for each in read(tmp_path, split="@file").splits] == [360, 120, 120]


@pytest.mark.parametrize(
    "roles", [{}, {"id": "id", "time": "t"}, {"window": 5}, {"time": "own", "window": 5}, {"subset": 30}]
)
def test_a_group_is_never_split(roles):
    rows = np.arange(N)
    data = read(TABLE.assign(z=rows // 12, id=rows // 3, t=rows % 3, own=rows % 12), group="who", **roles)
    seen = [{*data.factors[samples].ravel()} for samples in data.splits]
    assert all(seen) and sum(map(len, seen)) == roles.get("subset", 50) == len(set().union(*seen))
    assert (np.ptp(data.factors, axis=1) == 0).all()


def test_no_window_spans_two_splits():
    data = read(TABLE.assign(z=np.arange(N)), split="part", window=7)
    assert all({*data.factors[own].ravel()} <= {*rows} for own, rows in zip(data.splits, GIVEN, strict=True))
    assert [len(each) for each in data.splits] == [51, 17, 17]


@given(st.integers(0, 10**6), st.booleans())
def test_each_value_keeps_its_share(seed, grouped):
    random = np.random.default_rng(seed)
    classes = np.concatenate([np.arange(4).repeat(3), random.choice(3, 288, p=[0.7, 0.2, 0.1])])
    groups = np.arange(300) % 100 if grouped else None
    data = ps.Data.from_arrays(X[:300], labels=classes, stratify="labels", groups=groups)
    for samples, share in zip(data.splits, (0.7, 0.15, 0.15), strict=True):
        counts = np.bincount(classes[samples], minlength=4)
        assert counts.min() > 0 and np.abs(counts - share * np.bincount(classes)).max() <= (8 if grouped else 2)
    assert sum(len({*data.owners[samples]}) for samples in data.splits) == (100 if grouped else 300)


def test_only_samples_with_a_label_are_held_out_where_labels_are_the_score():
    labels = np.where(np.arange(N) < 100, np.arange(N) % 2, np.nan)
    for stratify in (None, "labels"):
        data = ps.Data.from_arrays(X, labels=labels, stratify=stratify)
        assert all(len(samples) == 40 and samples.max() < 100 for samples in data.splits[1:])
    assert "linear probe" in said(data) and "500 rows have no label" in said(data)
    assert ps.Data.from_arrays(X, labels=TABLE.kind).splits.test.tolist() == read().splits.test.tolist()


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"part": ["dev", *TABLE.part[1:]]}, {"split": "part"}, "row 0, column 'part': 'dev' is no split"),
        ({"part": ["train", "test"] * 300}, {"split": "part"}, "has no validation samples"),
        ({"part": ["test", *TABLE.part[1:]]}, {"split": "part", "group": "who"}, "Group 's00' is in several splits"),
        ({}, {"split": "part", "stratify": "kind"}, "split or stratify, not both"),
        ({}, {"stratify": "z"}, "stratify by 'z': it has 600 different"),
        ({"who": [None, *TABLE.who[1:]]}, {"group": "who"}, "row 0, column 'who': the cell is empty"),
        ({"t": np.arange(N) % 12}, {"id": "who", "time": "t", "group": "kind"}, "id 's00' differ in 'kind'"),
    ],
)
def test_conflicts_are_refused_by_name(change, roles, message):
    with pytest.raises(ps.InputError, match=message):
        read(TABLE.assign(**change), **roles)


def test_what_misses_a_split_is_named_and_stratifying_mends_it():
    first = read().splits.train[:3]
    kind = np.where(np.isin(np.arange(N), first), "rare", np.array(["odd", "even"] * 300))
    table, roles = TABLE.assign(kind=kind, seldom=kind == "rare"), {"factors": "z,seldom,kind", "label": "kind"}
    text = said(read(table, **roles))
    assert "'seldom' is constant in the validation and the test split" in text and "--stratify" in text
    assert "factor 'kind' miss a split: the validation split lacks 'rare'" in text and "classes of the label" in text
    assert "stratify" not in said(read(table, **roles, stratify="seldom"))


def test_few_held_out_groups_are_warned_of_and_still_scored():
    assert "too few to rank" not in said(ps.Data.from_arrays(RANDOM.normal(size=(2000, 1)), np.arange(2000) % 9))
    data = ps.Data.from_arrays(X, X, groups=np.arange(N) // 40)
    require_scorable(data)
    assert "only 2 and 2 groups" in said(data) and nonlinear_r2(Scored(*scored_rows(data, data.splits.test))) > 0.9
    with pytest.raises(ps.InputError, match="validation split has only 60 samples with factors in 1 groups"):
        require_scorable(ps.Data.from_arrays(X, Z, groups=np.arange(N) // 60))


def test_test_rows_do_not_decide_whether_labels_give_a_factor_away():
    classes = np.arange(N) % 3
    test = ps.Data.from_arrays(X, Z).splits.test
    factors = classes.astype(float)
    factors[test] = np.random.default_rng(0).normal(size=len(test))
    assert ps.Data.from_arrays(X, factors, labels=classes, domains=classes).supervising == {"labels", "domains"}


def test_domains_that_give_the_labels_away_supervise():
    classes = np.arange(N) % 3
    assert ps.Data.from_arrays(X, labels=classes, domains=np.arange(N) % 6).supervising == {"domains"}
    assert not ps.Data.from_arrays(X, labels=classes, domains=np.arange(N) % 4).supervising
