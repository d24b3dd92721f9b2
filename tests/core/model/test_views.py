"""Views with different features."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SMALL, cli, search_here

import pairsmith as ps
from pairsmith.core.data.warnings import data_warnings
from pairsmith.search.results.report.codes import describe_codes
from pairsmith.spaces.catalog import TASKS
from pairsmith.trials.checks.rehearsal import rehearse
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

RANDOM = np.random.default_rng(0)
Z = RANDOM.normal(size=(200, 2))
A, B = Z @ RANDOM.normal(size=(2, 3)) + 50, 100 * Z @ RANDOM.normal(size=(2, 5))
TABLE = pd.DataFrame(np.c_[A, B, Z], columns=["a0", "a1", "a2", "b0", "b1", "b2", "b3", "b4", "p", "q"])
DATA = ps.Data.from_views({"a": A, "b": B}, Z)


def trainer(task, data=DATA):
    return Trainer(ps.Config(task=task, params=SMALL, steps=2), TrainingData(data))


def test_arrays_keys_and_columns_give_the_same_views(tmp_path):
    np.savez(tmp_path / "t.npz", a=A, b=B, factors=Z)
    forms = [
        ps.Data.from_views([A, TABLE.filter(like="b")], Z),
        ps.read_data(tmp_path / "t.npz", views="a,b"),
        ps.read_data(TABLE, views="a*,b0:q", factors="p,q"),
    ]
    assert {each.fingerprint for each in forms} == {DATA.fingerprint}
    assert (DATA.layout, DATA.views, DATA.domain_count) == ("views", {"a": 3, "b": 5}, 2)
    assert "8 (3 of a, 5 of b)" in cli("inspect", tmp_path / "t.npz", "--views", "a,b").stdout
    for views in ("a,factors", "a,a"):
        with pytest.raises(ps.InputError, match=r"true factors|twice"):
            ps.read_data(tmp_path / "t.npz", views=views)


def test_bad_views_are_named():
    for views, message in [
        ([A], "two or more"),
        (A, "a list or a dict"),
        ({"a": A, "b": B[1:]}, "'a' has 200, 'b' has 199"),
        ({"a": A, "b": B * np.nan}, "no value in any row: 'b/x0'"),
        ([A, B[:, None]], r"View '1' must be \[samples, features\]"),
        ([TABLE, TABLE[::-1]], "different indexes"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.Data.from_views(views)
    warned = " ".join(data_warnings(ps.Data.from_views([np.c_[A, np.ones(200)], Z[:, 0]], Z)))
    assert "carry nothing: 0/x3." in warned and "'1/x0' of 'z0'" in warned


def test_each_view_is_scaled_by_its_own_rows():
    x, train = TrainingData(DATA).x.numpy(), B[DATA.splits.train]
    np.testing.assert_allclose(x[:, 1, 3:8], (train - train.mean(0)) / train.std(0), atol=1e-4)
    assert not x[:, 1, :3].any() and not x[:, 0, 3:8].any() and (x[..., 8:] == np.eye(2)).all()


@pytest.mark.parametrize("task", ["denoising", "masked", "transformation", "masked-tokens"])
def test_a_view_trains_only_its_own_input_and_output_layer(task):
    made = trainer(task)
    objective, batch = made.objective, made.training.draw(16)
    objective.loss(objective.run(batch.with_slots(torch.ones(16, 2, dtype=torch.long)))).backward()
    reached = objective.model.encoder.network.layers[0].weight.grad.any(0).tolist()
    assert reached == [False] * 3 + [True] * 5 + [False, True]
    last = objective.task.head if task == "masked-tokens" else objective.decoder.output
    if task != "transformation":
        assert last.weight.grad.view(10, -1).any(1).tolist() == [False] * 3 + [True] * 5 + [False] * 2


@pytest.mark.parametrize(
    ("task", "wanted"), [("reconstruction", [[0], [1]]), ("cross-view", [[1], [0]]), ("multi-view", [[0, 1], [0, 1]])]
)
def test_losses_against_a_loop_over_views(task, wanted):
    made, blocks = trainer(task), [slice(3), slice(3, 8)]
    out = made.objective.run(made.training.draw(16))
    decoder = made.objective.decoder
    errors = [
        (decoder.frame(decoder.features(out.z[:, seen])) - out.x[:, view])[:, blocks[view]].square().sum(1).mean()
        for seen, views in enumerate(wanted)
        for view in views
    ]
    torch.testing.assert_close(made.objective.task.loss(out), torch.stack(errors).mean())


@pytest.mark.slow
def test_every_task_trains_with_partial_labels_as_a_gpu_would():
    data = ps.Data.from_views([A, B], labels=np.where(Z[:, 0] > 0, None, np.where(Z[:, 1] > 0, "up", "down")))
    assert data.has_label[:, 0].tolist() == (Z[:, 0] <= 0).tolist()
    pairs, _ = ps.Space(list(TASKS), "invariance", params=SMALL | {"optimizer.kind": "adamw"}).pairs(data)
    assert "target" in {pair.task.name for pair in pairs}
    for pair in pairs:
        config = pair.config(pair.defaults(data), 0, 2)
        assert np.isfinite(Trainer(config, TrainingData(data)).advance(2)["loss"])
        rehearse(config, data)


@pytest.mark.slow
def test_one_view_decodes_to_another_and_the_report_names_their_features():
    model = ps.train(ps.Config(task="multi-view", params=SMALL, steps=400), DATA)
    assert np.mean((model.decode(model.encode(A, view="a"), view="b") - B) ** 2) < 0.1 * B.var()
    portrait = describe_codes(model, DATA)
    assert {*portrait.reliance} == {*DATA.feature_names[:8]} and len(portrait.traversals) == 2


@pytest.mark.slow
def test_the_export_encodes_any_one_view(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    data = ps.read_data(tmp_path / "t.csv", views="a*,b*", factors="p,q")
    space = ps.Space("multi-view", "none", params=SMALL | {"input.scaling": "standard", "model.spare": 0})
    search_here(tmp_path / "out", data, space, trials=1, seeds=1, steps=4)
    folder = ps.Result(tmp_path / "out").best.export(tmp_path / "best")
    model = ps.load(folder)
    codes = model.encode(data.x)
    for view, x in enumerate((A, B)):
        alone = torch.export.load(folder / f"view{view}.pt2").module()
        np.testing.assert_allclose(alone(torch.tensor(x).float()).detach(), codes[:, view], atol=1e-4)
        np.testing.assert_allclose(model.encode(x, view=view), codes[:, view], atol=1e-4)
    np.testing.assert_allclose(model.encode(TABLE.iloc[:, ::-1], view="b*"), codes[:, 1], atol=1e-4)
    with pytest.raises(ps.InputError, match=r"which view.*a\*, b\*"):
        model.encode(A)

    TABLE.filter(like="b").iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    for file, flags, expected in (("b.csv", ["--view", "b*"], codes[:, 1]), ("t.csv", [], codes)):
        assert cli("encode", folder, tmp_path / file, *flags, "--to", tmp_path / "c.npy", "--overwrite").exit_code == 0
        np.testing.assert_allclose(np.load(tmp_path / "c.npy"), expected, atol=1e-4)
    ps.train(ps.Config(task="masked", steps=1), ps.Data.from_arrays(A), out=folder, overwrite=True)
    assert not [*folder.glob("view*")]
