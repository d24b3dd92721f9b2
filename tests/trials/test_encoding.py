"""What goes in at `encode` is what went in at training."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from helpers import cli
from hypothesis import given, settings
from hypothesis import strategies as st

import pairsmith as ps

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")

NAMES = ["left eye", "b", "400"]
CONFIG = ps.Config(task="reconstruction", steps=2)
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=[*NAMES, "z"])
FRAME = TABLE[NAMES]


@pytest.fixture(scope="module")
def model():
    return ps.train(CONFIG, ps.Data.from_arrays(FRAME))


@pytest.fixture(scope="module")
def mlflow_rows():
    """The logged model's reading of its input."""
    from pairsmith.search.tracking.model_loader import as_rows

    config = {"layer": None, "reserved": []}
    return lambda x, names, own_names: as_rows(x, config | {"features": names, "own_names": own_names})


def holders(values):
    frame, tensor = pd.DataFrame(values, columns=NAMES), torch.tensor(values)
    turned = frame.iloc[:, ::-1]
    return [
        *(values.astype(kind) for kind in ("f2", "f4", ">f8", "i1", object)),
        *(tensor.to(kind) for kind in (torch.half, torch.bfloat16, torch.int32)),
        *(values.tolist(), np.asfortranarray(values), values[::-1].copy()[::-1], np.ma.array(values)),
        *(scipy.sparse.csr_matrix(values), scipy.sparse.csr_matrix(values).todense(), tensor.to_sparse()),
        tensor.clone().requires_grad_(),
        *(frame.astype(kind) for kind in ("Float64", "Int64", "double[pyarrow]")),
        turned.set_axis([400, " B", "Left  Eye"], axis=1).assign(spare="text"),
        *(turned.set_index("b"), turned.to_records(index=False), turned.to_dict("list"), turned.to_dict("records")),
    ]


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_encode_gives_the_same_codes_however_the_same_values_are_held(model, mlflow_rows, seed):
    values = np.random.default_rng(seed).integers(-9, 9, (4, 3)).astype(float)
    codes, turned = model.encode(values), pd.DataFrame(values, columns=NAMES).iloc[:, ::-1]
    for held in (*holders(values), pa.table(turned), list(torch.tensor(values, requires_grad=True))):
        np.testing.assert_array_equal(model.encode(held), codes)
    for held in holders(values):
        np.testing.assert_array_equal(mlflow_rows(held, NAMES, True), values)
    for row in (turned.iloc[0], turned.iloc[0].to_dict(), turned.to_records()[0]):
        np.testing.assert_array_equal(model.encode(row), model.encode(values[0]))
        np.testing.assert_array_equal(mlflow_rows(row, NAMES, True), values[0])


def test_every_other_entry_takes_the_same_holders():
    values = np.random.default_rng(0).integers(-9, 9, (20, 3)).astype(float)
    module = ps.build(CONFIG, ps.Data.from_arrays(FRAME))
    for held in holders(values):
        assert module(held).equal(module(values)) and module.loss(held).isfinite()
    for held in holders(values)[:19]:
        assert ps.Data.from_arrays(held, held).fingerprint == ps.Data.from_arrays(values, values).fingerprint
        assert ps.score(held, held).mcc == pytest.approx(1)
    x = torch.tensor(values, requires_grad=True)
    module.loss(x).backward()
    assert x.grad.any()
    with pytest.raises(ps.InputError, match="takes 3 features"):
        module(x[:, :1])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (FRAME.rename(columns={"b": "b2"}), "'b'"),
        (FRAME.drop(columns="b").reset_index(), "'b'"),
        (FRAME.rename(columns={"b": "c"}).iloc[0], "'b'"),
        (pd.concat([FRAME, FRAME.b], axis=1), "'b'"),
        (FRAME.astype("Float64").mask(FRAME > 1), "missing"),
        (np.ma.masked_greater(FRAME.to_numpy(), 1), "missing"),
    ],
)
def test_what_does_not_match_is_refused(model, mlflow_rows, x, message):
    with pytest.raises(ps.InputError, match=message):
        model.encode(x)
    with pytest.raises(ValueError, match=message):
        mlflow_rows(x, NAMES, True)


@pytest.mark.slow
def test_position_is_right_where_one_side_has_no_names(model, mlflow_rows, tmp_path):
    unnamed = ps.train(CONFIG, ps.Data.from_arrays(FRAME.to_numpy()), out=tmp_path / "model")
    codes, shifted = unnamed.encode(FRAME.to_numpy()), FRAME.set_axis(["x1", "x2", "x3"], axis=1)
    np.testing.assert_array_equal(unnamed.encode(shifted), codes)
    np.testing.assert_allclose(mlflow_rows(shifted, ["x0", "x1", "x2"], False), FRAME, rtol=1e-6)
    shifted.to_csv(tmp_path / "new.csv", index=False)
    cli("encode", tmp_path / "model", tmp_path / "new.csv", "--to", tmp_path / "codes.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "codes.npy"), codes)
    with pytest.warns(UserWarning, match="taken to be left eye, b, 400"):
        np.testing.assert_array_equal(model.encode(pd.DataFrame(FRAME.to_numpy())), model.encode(FRAME))


@pytest.mark.slow
def test_new_files_are_read_by_the_columns_of_training(tmp_path):
    files = {"old": TABLE, "new": TABLE.iloc[:, ::-1].assign(more=1), "short": TABLE.drop(columns="b")}
    for name, table in (files | {"other": TABLE.set_axis([*"pqrz"], axis=1)}).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    model = ps.train(CONFIG, ps.read_data(tmp_path / "old.csv", factors="z"), out=tmp_path / "model")
    assert ps.train(model.config, tmp_path / "new.csv").config.data.fingerprint == model.config.data.fingerprint
    assert ps.train(model.config, tmp_path / "other.csv").config.data.features == ["p", "q", "r"]
    with pytest.raises(ps.InputError, match="Unknown column 'b'"):
        ps.build(model.config, tmp_path / "short.csv")

    def encoded(name, *flags):
        return cli("encode", tmp_path / "model", tmp_path / name, "--to", tmp_path / "c.npy", "--overwrite", *flags)

    for arguments in (
        ["new.csv"],
        ["new.csv", "--observations", "400,b,left eye"],
        ["other.csv", "--observations", "p,q,r"],
    ):
        assert encoded(*arguments).exit_code == 0
        np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), model.encode(FRAME))
    assert "'b'" in encoded("short.csv").stderr and "'b'" in encoded("new.csv", "--observations", "b,more,400").stderr


@pytest.mark.parametrize(("kind", "white"), [(np.uint8, 255), (np.uint16, 65535)])
def test_pixels_keep_the_range_of_training(tiny, kind, white):
    pixels = np.random.default_rng(0).integers(white + 1, size=(12, 32, 32, 4)).astype(kind)
    model = ps.train(CONFIG, ps.Data.from_arrays(pixels, **tiny))
    pixels = pixels[:2]
    first = torch.tensor(pixels / white, requires_grad=True).permute(0, 3, 1, 2)
    for held in (*(pixels.astype(each) for each in ("i8", "f4")), pixels / white, first, list(first)):
        np.testing.assert_allclose(model.encode(held), model.encode(pixels), atol=1e-3)


def test_weights_in_half_precision_load_and_a_state_dict_is_refused_by_name(tiny, tmp_path):
    state, pixels = torch.load(tiny["weights"]), torch.rand(2, 3, 32, 32).bfloat16()
    torch.save({f"_orig_mod.{name}": tensor.half() for name, tensor in state.items()}, tmp_path / "half.pt")
    full, half = (
        ps.Data.from_arrays(pixels, **tiny | {"weights": path}) for path in (tiny["weights"], tmp_path / "half.pt")
    )
    np.testing.assert_allclose(half.x, full.x, atol=0.01)
    with pytest.raises(ps.InputError, match=r"torch\.save"):
        ps.Data.from_arrays(pixels, **tiny | {"weights": state})


@pytest.mark.slow
def test_a_column_of_another_role_never_stands_in_by_its_letter_case(tmp_path):
    table = TABLE.set_axis(["X1", "X2", "x1", "x2"], axis=1)
    model = ps.train(CONFIG, ps.read_data(table, factors="x1,x2"), out=tmp_path / "model")
    np.testing.assert_array_equal(model.encode(table.iloc[:, ::-1]), model.encode(table.to_numpy()[:, :2]))
    with pytest.raises(ps.InputError, match="no column 'X1'"):
        model.encode(table[["x1", "x2"]])
    table[["x1", "x2"]].to_csv(tmp_path / "t.csv", index=False)
    assert "no column 'X1'" in cli("encode", tmp_path / "model", tmp_path / "t.csv", "--to", tmp_path / "c.npy").stderr


@pytest.mark.slow
def test_a_model_of_a_layer_encodes_that_layer(tmp_path):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(FRAME.set_axis(FRAME.index.astype(str)), layers={"counts": FRAME.to_numpy() ** 2})
    model = ps.train(CONFIG, ps.read_data(cells, observations="counts"), out=tmp_path / "model")
    codes, turned = model.encode(cells.layers["counts"]), cells[:, ::-1].copy()
    np.testing.assert_array_equal(model.encode(turned), codes)
    turned.write_h5ad(tmp_path / "new.h5ad")
    assert cli("encode", tmp_path / "model", tmp_path / "new.h5ad", "--to", tmp_path / "c.npy").exit_code == 0
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), codes)
    assert ps.train(model.config, tmp_path / "new.h5ad").config.data.layer == "layers/counts"
    with pytest.raises(ps.InputError, match="trained on 'layers/counts'"):
        model.encode(anndata.AnnData(cells.to_df()))


@pytest.mark.slow
def test_encode_keeps_ids_as_text_that_no_spreadsheet_runs(tmp_path):
    ids = ["=1+1", "@x", "007", "-5", *map(str, range(56))]
    TABLE.assign(sample=ids, subject=np.arange(60) % 2).to_csv(tmp_path / "t.csv", index=False)
    data = ps.read_data(TABLE, views=["left eye:b", "400:z"])
    ps.train(ps.Config(task="multi-view", steps=2), data, out=tmp_path / "model")
    for name in ("c.csv", "c.parquet"):
        assert not cli(
            "encode", tmp_path / "model", tmp_path / "t.csv", "--id", "sample", "--to", tmp_path / name
        ).exit_code
    written = pd.read_csv(tmp_path / "c.csv", dtype=str)
    assert written["sample"][:8:2].tolist() == ["'=1+1", "'@x", "007", "-5"] and "sample_" in written
    assert pd.read_parquet(tmp_path / "c.parquet")["sample"][::2].tolist() == ids


@pytest.mark.slow
def test_the_mlflow_model_holds_only_the_model_and_matches_names(tmp_path, monkeypatch):
    from mlflow import pyfunc

    from pairsmith.search.tracking import winner

    for name in ("pyproject.toml", "uv.lock"):
        (tmp_path / name).write_text("# token")
    monkeypatch.chdir(tmp_path)
    offset = FRAME + 1e9
    model = ps.train(CONFIG, ps.Data.from_arrays(offset), out=tmp_path / "model")
    (scratch := tmp_path / "scratch").mkdir()
    folder = winner._save(model.config, tmp_path / "model" / "encoder.pt2", scratch)
    assert not [file for file in folder.rglob("*.*") if b"# token" in file.read_bytes()]
    assert "from pairsmith" not in (folder / "loader.py").read_text("utf-8").replace("nothing from pairsmith", "")
    codes = pyfunc.load_model(str(folder)).predict(offset.iloc[:, ::-1])
    np.testing.assert_allclose(codes, model.encode(offset), atol=1e-5)
    assert len(np.unique(codes[:, 0])) == len(FRAME)
