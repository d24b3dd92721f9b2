"""Outliers, large numbers, look-alike names and empty labels."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pairsmith as ps
from pairsmith.core.data.outliers import wild_cells
from pairsmith.core.data.warnings import data_warnings
from pairsmith.core.datasets.simulators import SIMULATORS

X = np.random.default_rng(0).normal(size=(200, 3))
DRAWS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "t3": lambda random, shape: random.standard_t(3, shape),
    "lognormal": lambda random, shape: random.lognormal(size=shape),
    "counts": lambda random, shape: random.poisson(0.1, shape),
    "bursts": lambda random, shape: random.negative_binomial(0.1, 0.2, shape),
    "binary": lambda random, shape: random.random(shape) < 0.05,
}


def said(data):
    return "\n".join(data_warnings(data))


def csv(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("kind", DRAWS)
@given(seed=st.integers(0, 10**6))
def test_wild_cells_are_found_and_ordinary_tails_are_not(kind, seed):
    random = np.random.default_rng(seed)
    rows = DRAWS[kind](random, (600, 5)).astype(float)
    assert not wild_cells(rows)
    wild = random.choice(600, random.choice([1, 2, 30]), replace=False)
    rows[wild, 2] = -99999
    assert {column: {*found} for column, found in wild_cells(rows).items()} == {2: {*wild}}


@pytest.mark.parametrize("name", SIMULATORS)
def test_simulators_have_no_wild_cells(name):
    assert not SIMULATORS[name](samples=5000).notes


def test_a_wild_cell_is_named_where_the_user_finds_it(tmp_path):
    wild = np.where(np.arange(200) == 77, -9999, X[:, 0])
    file = csv(tmp_path, id=np.arange(200) % 50, t=np.arange(200) // 50, probe=wild, b=X[:, 1], z=wild[::-1])
    text = said(ps.read_data(file, factors="z", id="id", time="t"))
    assert "line 79, column 'probe' (sample 27) is -9999" in text
    assert "line 124, column 'z'" in text
    assert "row 77, column 'x1' is -9999" in said(ps.Data.from_arrays(np.c_[X[:, 1], wild]))
    assert "row 38, slot 1, column 'x0'" in said(ps.Data.from_arrays(wild.reshape(100, 2, 1), layout="time"))


def test_large_factors_and_labels_stay_apart(tmp_path):
    large = 10**9 + np.arange(200) % 7
    forms = [ps.Data.from_arrays(X, each, labels=each) for each in (large, torch.tensor(large).double())]
    for data in (*forms, ps.read_data(csv(tmp_path, x=X[:, 0], z=large, y=large), factors="z", label="y")):
        assert data.factors.ravel().tolist() == large.tolist() and data.class_count == 7
    assert ps.Data.from_arrays(X, X + 273.15).factors.dtype == np.float32
    assert ps.Data.from_arrays(X, large).fingerprint != ps.Data.from_arrays(X, large[::-1]).fingerprint
    seconds = 1_700_000_000 + 1001 * np.arange(200)
    assert ps.Data.from_arrays(X, seconds).fingerprint == ps.Data.from_arrays(X, np.float32(seconds)).fingerprint


def test_units_and_offsets_change_no_score():
    config = ps.Config(task="reconstruction", steps=3, params={"optimizer.kind": "adamw"})
    mcc = [
        ps.train(config, ps.Data.from_arrays(X * unit, X * unit)).config.scores["test"]["mcc"]
        for unit in (1, 2.0**100, 2.0**-100)
    ]
    assert mcc == pytest.approx([mcc[0]] * 3, abs=1e-6)
    wild = np.where(np.arange(200)[:, None] == 7, -9999, X + 1e9)
    for x in (X + 1e9, X + 1e6, wild, 10**12 + np.arange(600).reshape(200, 3) % 7):
        assert np.array_equal(ps.Data.from_arrays(x).x[:, 0], x)
    assert ps.Data.from_arrays(X + 273.15).x.dtype == np.float32
    with pytest.raises(ps.InputError, match="Change its unit"):
        ps.Data.from_arrays(X * 1e-50)
    z = np.random.default_rng(0).uniform(size=(600, 2))
    plain, shifted = (ps.train(config, ps.Data.from_arrays(z + offset, z)).config.scores["test"] for offset in (0, 1e9))
    assert shifted["mcc"] == pytest.approx(plain["mcc"], abs=1e-3)


def test_a_row_with_a_wild_factor_or_label_is_not_scored():
    wild = np.where(np.arange(200) == 77, -9999, X[:, 0] ** 3)
    data = ps.Data.from_arrays(X, np.c_[X[:, 1] ** 2, wild], labels=wild)
    assert np.flatnonzero(~data.has_factors).tolist() == np.flatnonzero(~data.has_label).tolist() == [77]
    assert 77 in data.splits.train and "row 77, column 'z1' is -9999" in said(data)


@pytest.mark.parametrize(
    ("given", "classes"),
    [
        ([0, -1, 1, 2], [0, -1, 1, 2]),
        ([-1.0, 0, 1, 1], [-1, 0, 1, 1]),
        ([1, -1, 1, -1], [1, 0, 1, 0]),
        ([-2, -1, 0, 1], [0, 1, 2, 3]),
    ],
)
def test_minus_one_is_no_label_among_classes_numbered_from_0(tmp_path, given, classes):
    file = csv(tmp_path, x=X[:4, 0], y=given)
    for data in (ps.Data.from_arrays(X[:4], labels=given), ps.read_data(file, label="y")):
        assert data.labels.ravel().tolist() == classes


def test_pandas_categoricals_are_categories_and_letter_case_tells_names_apart():
    many = pd.Categorical(np.arange(200) % 150 / 2)
    factors = pd.DataFrame(
        {"dose": many, "code": pd.Categorical(["1", "01"] * 100), "gene": ["AA", "Aa", "aa", "AA"] * 50}
    )
    data = ps.Data.from_arrays(X, factors, labels=many)
    assert data.categorical == (0, 1, 2) and data.class_count == 150
    assert [len({*column}) for column in data.factors[:, 0].T] == [150, 2, 3]
    assert ps.Data.from_arrays(X, pd.Series(many)).categorical == (0,)


def test_undeclared_angles_and_class_numbers_are_pointed_out():
    random = np.random.default_rng(0)
    columns = {"yaw": random.uniform(-180, 180, 200), "phase": random.uniform(0, 2 * np.pi, 200)}
    columns |= {"shape": random.integers(6, size=200), "size": X[:, 0] ** 3, "flag": random.integers(2, size=200)}
    factors = pd.DataFrame(columns).assign(bell=np.r_[-3.1, 3.1, X[2:, 1].clip(-3, 3) + X[2:, 2] / 99])
    text = said(ps.Data.from_arrays(X, factors))
    assert "--periodic yaw=360,phase=6.283185." in text and "--categorical shape." in text
    assert "look like" not in said(ps.Data.from_arrays(X, factors, periodic="yaw=360,phase=6.283", categorical="shape"))


@pytest.mark.parametrize("names", [["1.1", "1.10"], ["01", "1"], ["1e3", "1000"]])
def test_names_that_look_like_one_number_stay_apart(tmp_path, names):
    file = csv(tmp_path, x=range(4), key=names * 2, t=[0, 0, 1, 1], z=names * 2)
    roles = {"observations": "x", "domain": "key", "label": "key", "group": "key", "factors": "z", "categorical": "z"}
    in_arrays = ps.Data.from_arrays(X[:4], *[names * 2] * 3, groups=names * 2, categorical=[0])
    for data in (ps.read_data(file, **roles), in_arrays):
        assert data.domain_count == data.class_count == len({*data.groups}) == len({*data.factors.flat}) == 2
    assert ps.read_data(file, observations="x", id="key", time="t").x[..., 0].tolist() in (
        [[0, 2], [1, 3]],
        [[1, 3], [0, 2]],
    )


def test_a_whole_number_exported_as_a_float_is_the_same_name(tmp_path):
    assert ps.read_data(csv(tmp_path, x=range(3), d=["1", "1.0", "2"]), domain="d").domain_count == 2


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "", "b"],
        ["a", None, "b"],
        ["a", np.nan, "b"],
        [3, np.nan, 7],
        [3, None, 7],
        pd.array([3, None, 7], "Int64"),
        pd.array([False, None, True], "boolean"),
        pd.Categorical(["a", None, "b"]),
    ],
)
def test_an_empty_label_is_no_class(tmp_path, labels):
    frame, file = pd.DataFrame({"x": range(3), "y": labels}), csv(tmp_path, x=range(3), y=labels)
    for data in (
        ps.Data.from_arrays(X[:3], labels=labels),
        ps.read_data(frame, label="y"),
        ps.read_data(file, label="y"),
    ):
        assert data.labels.ravel().tolist() == [0, -1, 1]


def test_empty_values_are_no_label_either(tmp_path):
    masked = ps.Data.from_arrays(X[:3], labels=np.ma.masked_equal([0.5, 9, 1.5], 9))
    for data in (masked, ps.read_data(csv(tmp_path, x=range(3), y=["0.5", "NA", "1.5"]), label="y")):
        np.testing.assert_array_equal(data.labels.ravel(), [0.5, np.nan, 1.5])


@pytest.mark.parametrize("values", [np.arange(200.0) % 3, 5 + X.sum(1)])
def test_rows_without_a_label_add_nothing_to_the_target_loss(values):
    labels = np.where(np.arange(200) % 2, np.nan, values)
    data = ps.Data.from_arrays(X, labels=labels)
    module = ps.build(ps.Config(task="target", steps=1), data)
    assert module.loss(X, labels=labels).item() == pytest.approx(
        module.loss(X[::2], labels=values[::2]).item(), rel=1e-5
    )
    assert module.loss(X[1::2], labels=labels[1::2]).item() == 0
    trained = ps.train(ps.Config(task="target", constraints=["label-sparsity"], steps=3), data)
    assert np.isfinite(trained.encode(X)).all()


def test_a_time_series_can_say_which_factors_were_targets_at_each_step(tmp_path):
    targets = X > 1
    np.savez(tmp_path / "t.npz", x=X, intervened=targets)
    built = ps.Data.from_arrays(X.reshape(50, 4, 3), layout="time", intervened=targets.reshape(50, 4, 3))
    for data in (built, ps.read_data(tmp_path / "t.npz", window=4)):
        assert np.array_equal(data.intervened, data.x > 1) and data.traits & {"targets", "interventions"} == {"targets"}


def test_declared_factors():
    frame = pd.DataFrame({"x": X[:, 0], "Yaw": np.arange(200.0), "shape": np.arange(200) % 3})
    read = ps.read_data(frame, factors="Yaw,shape", periodic="yaw=360", categorical="shape")
    built = ps.Data.from_arrays(frame[["x"]], frame[["Yaw", "shape"]], periodic={0: 360}, categorical=["shape"])
    assert (read.periods, read.categorical, read.fingerprint) == ({0: 360}, (1,), built.fingerprint)
    others = [
        ps.read_data(frame, factors="Yaw,shape", periodic=each, categorical="shape") for each in (None, "yaw=6.28")
    ]
    assert len({data.fingerprint for data in (read, *others)}) == 3 and "Check the units" in said(others[1])
    for options, message in [
        ({"periodic": "yaw"}, "as in yaw=360"),
        ({"periodic": {"yaw": -1}}, "positive period"),
        ({"periodic": "yew=1"}, "Did you mean 'Yaw'"),
        ({"periodic": "shape=3", "categorical": "shape"}, "cannot be periodic too"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(frame, factors="Yaw,shape", **options)


def test_pandas_objects_whose_indexes_disagree_are_refused():
    x, z = pd.DataFrame(X), pd.Series(X[:, 0])
    for call in (ps.Data.from_arrays, ps.score):
        with pytest.raises(ps.InputError, match="different indexes"):
            call(x, z[::-1])
    assert ps.Data.from_arrays(x[::-1], z[::-1]).samples == ps.Data.from_arrays(x.set_axis(x.index + 7), z).samples


@pytest.mark.slow
def test_endless_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    laughs = "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} OPEN{', '.join([f'*a{n}'] * 9)}CLOSE\n" for n in range(12)
    )
    texts = {
        "deep.json": '{"set": ' + '{"a": ' * 900 + "1" + "}" * 901,
        "deeper.json": "[" * 10**5,
        "deep.yaml": "set: " + "{a: " * 900 + "1" + "}" * 900,
        "deep.toml": "[set]\n" + "a." * 900 + "a = 1",
        "inline.toml": "set = " + "{a = " * 900 + "1" + "}" * 900,
        "cycle.yaml": "set: &a {b: *a}",
        "laughs.yaml": laughs.replace("OPEN", "[").replace("CLOSE", "]"),
        "merges.yaml": laughs.replace("OPEN", "{<<: [").replace("CLOSE", "]}"),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for name, kind, shape in (("wide.npz", "<U100000", (10**5, 1)), ("heavy.npz", "<f8", (2**16, 2**16))):
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("x.npy", header.getvalue())
    commands = [[*start, name] for name in texts for start in (["run", "--config"], ["train", "--out", "o"])]
    commands += [["inspect", "wide.npz"], ["inspect", "heavy.npz"]]
    commands += [["run", "sim:multiview", "--set", "model.width=2000000"]]
    script = (
        "import resource, pairsmith.cli\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)); resource.setrlimit(resource.RLIMIT_CPU, (60, 60))\n"
        f"print(*(pairsmith.cli.app(command, standalone_mode=False) for command in {commands}))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2"] * len(commands), done.stderr
    assert all("levels deep" in line or "too large" in line for line in done.stderr.splitlines())
