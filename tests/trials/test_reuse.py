"""Taking a result into another project."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, SMALL, cli, search_here, views_arrays
from passes import DATA

import pairsmith as ps
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

X, Z = views_arrays()
TABLE = pd.DataFrame(X[:, 0], columns=list("abcdef")).assign(z=Z[:, 0], y=Z[:, 1])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reuse")
    TABLE.to_csv(folder / "old.csv", index=False)
    TABLE[list("fedcba")][::-1].assign(who=[f"{n:03}" for n in range(300)]).to_csv(folder / "new.csv", index=False)
    data = ps.read_data(folder / "old.csv", factors="z,y")
    search_here(folder / "search", data, ps.Space("masked", ["none", "kl", "l1"], params=SMALL), trials=3, seeds=1)
    assert cli("export", folder / "search", "--to", folder / "top", "--top", 2).exit_code == 0
    next((folder / "top").glob("1-*")).rename(folder / "best")
    return folder


@pytest.mark.slow
def test_top_exports_the_leading_pairs(home):
    first, second, _ = ps.Result(home / "search").pairs
    assert ps.load(home / "best").config.label == first.config.label
    assert [path.name for path in (home / "top").iterdir()] == [f"2-masked-{second.constraint}"]
    assert "has 3 ranked pairs" in cli("export", home / "search", "--to", home / "more", "--top", 4).stderr


@pytest.mark.slow
def test_encode_finds_its_columns_and_keeps_the_order_of_rows(home, tmp_path):
    expected = ps.load(home / "best").encode(X[::-1, 0])
    readers = {".npy": np.load, ".npz": lambda path: np.load(path)["codes"], ".csv": pd.read_csv}
    for suffix, read in (readers | {".parquet": pd.read_parquet}).items():
        assert cli("encode", home / "best", home / "new.csv", "--to", tmp_path / f"codes{suffix}").exit_code == 0
        np.testing.assert_allclose(read(tmp_path / f"codes{suffix}"), expected, atol=1e-6)
    again = ["encode", home / "best", home / "new.csv", "--to", tmp_path / "codes.csv", "--id", "who"]
    assert "already there" in cli(*again).stderr and cli(*again, "--overwrite").exit_code == 0
    assert (tmp_path / "codes.csv").read_text().splitlines()[8].startswith("007,")
    np.savez(tmp_path / "views.npz", x=X)
    assert cli("encode", home / "best", tmp_path / "views.npz", "--to", tmp_path / "views.csv").exit_code == 0
    assert list(pd.read_csv(tmp_path / "views.csv")) == ["sample", "slot", "code0", "code1"]
    TABLE.drop(columns="c").to_csv(tmp_path / "short.csv")
    assert (
        "Unknown column 'c'" in cli("encode", home / "best", tmp_path / "short.csv", "--to", tmp_path / "s.npy").stderr
    )


@pytest.mark.slow
def test_encode_takes_a_folder_of_images_or_a_scene(slope, tiny, tmp_path):
    data = ps.read_data(slope / "hub", **tiny)
    model = ps.train(ps.Config(task="masked", params=SMALL, steps=2), data, out=tmp_path / "best")
    assert cli("encode", tmp_path / "best", slope / "exported", "--to", tmp_path / "all.csv").exit_code == 0
    table = pd.read_csv(tmp_path / "all.csv")
    np.testing.assert_allclose(table[table.id == 3].iloc[:, 2:], model.encode(data.x[3]), atol=1e-4)
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "a.png").write_bytes(next((slope / "exported").rglob("3_1.png")).read_bytes())
    assert cli("encode", tmp_path / "best", tmp_path / "new", "--to", tmp_path / "new.npy").exit_code == 0
    np.testing.assert_allclose(np.load(tmp_path / "new.npy")[0], model.encode(data.x[3, 1]), atol=1e-4)


@pytest.mark.parametrize(
    ("task", "constraint", "on"),
    [("target", "adversarial", "single"), ("cpc", "tdrl", "time"), ("masked", "intervention", "interventions")],
)
def test_a_built_module_gives_the_trainers_gradients(task, constraint, on, monkeypatch):
    data, config = DATA[on], ps.Config(task=task, constraints=[constraint], params={"model.width": 8}, steps=9, seed=4)
    training, train = TrainingData(data), data.splits.train
    monkeypatch.setattr(training, "draw", lambda size: ps.Batch(training.x, **training._fields))
    trainer, module = Trainer(config, training), ps.build(config, data)
    torch.manual_seed(0)
    trainer._train_one_batch()
    torch.manual_seed(0)
    given = {name: getattr(data, name) for name in ("x", "domains", "labels", "intervened")}
    module.loss(**{k: torch.tensor(v[train]) for k, v in given.items() if v is not None}, progress=0).backward()
    torch.testing.assert_close([p.grad for p in module.parameters()], [p.grad for p in trainer.objective.parameters()])
    assert module(torch.tensor(data.x)).shape == (*data.x.shape[:2], 4)
    with pytest.raises(ps.InputError, match="Pass"):
        module.loss(torch.tensor(data.x))


@pytest.mark.slow
def test_an_own_loop_and_retraining_load_neither_ray_nor_mlflow(home):
    script = """
import sys, torch, pairsmith as ps
data = ps.read_data("new.csv", observations="a,b,c,d,e,f")
module, x = ps.build("best", data), torch.tensor(data.x)
optimizer, losses = torch.optim.Adam(module.parameters(), 1e-2), []
for step in range(60):
    optimizer.zero_grad()
    (loss := module.loss(x)).backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0] / 2
ps.train("best", data).encode(data.x)
assert not {"ray", "mlflow", "optuna"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-P", "-c", script], cwd=home, check=True)


@pytest.mark.slow
def test_the_standalone_example_needs_torch_alone(home):
    blocked = "import runpy, sys; sys.modules['pairsmith'] = None; sys.argv.pop(0)"
    script = ROOT / "examples" / "standalone" / "neighbours.py"
    command = [sys.executable, "-c", f"{blocked}; runpy.run_path(sys.argv[0], run_name='__main__')", script]
    done = subprocess.run([*command, "best", "new.csv", "0"], cwd=home, capture_output=True, text=True, check=True)
    codes = ps.load(home / "best").encode(X[::-1, 0])
    assert done.stdout.startswith(f"row {np.linalg.norm(codes - codes[0], axis=1).argsort()[1]}:")
