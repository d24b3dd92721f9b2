"""A trained model against what its caller and its files can do to it."""

import json
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from helpers import ROOT, SMALL
from passes import DATA

import pairsmith as ps
from pairsmith.core._utils.precision import default_dtype
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.training.tensor_files import pack, unpack

RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.normal(size=(660, 30)), RANDOM.integers(2, size=660)


def noise(rows=slice(600), **options):
    return ps.Data.from_arrays(X[rows], labels=LABELS[rows], **options)


@pytest.fixture(scope="module")
def overfitted(tmp_path_factory):
    return ps.train(ps.Config(task="target", steps=100), noise()).export(tmp_path_factory.mktemp("export"))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [slice(601), slice(599, None, -1)], ids=["appended", "reversed"])
def test_a_model_is_tested_on_the_rows_that_it_never_met(overfitted, rows):
    before = ps.load(overfitted).config.scores["test"]["linear_probe"]
    module = ps.build(overfitted, noise(rows), trained=True)
    assert module.score(noise(rows))["test"]["linear_probe"] == pytest.approx(before, abs=0.05)
    assert before < 0.65


def test_known_rows_keep_their_split_and_take_their_groups_along():
    old = noise(slice(300), groups=np.arange(300) // 3)
    new = KnownRows.of(old).resplit(noise(slice(660), groups=np.arange(660) // 3 % 160))
    for split in ("train", "validation", "test"):
        assert {*old.groups[getattr(old.splits, split)]} <= {*new.groups[getattr(new.splits, split)]}
    assert not {*new.groups[new.splits.train]} & {*new.groups[new.splits.test]}


@pytest.mark.slow
def test_rows_that_a_loop_went_on_to_train_on_are_not_tested_either(overfitted, tmp_path):
    new = noise(slice(660))
    module = ps.build(overfitted, new, trained=True)
    module.loss(X[:8], labels=LABELS[:8])
    with warnings.catch_warnings(action="ignore"):
        tested = ps.load(module.export(tmp_path, new)).known_rows.resplit(new).splits.test
    assert len(tested) and not np.isin(tested, [*new.splits.train, *noise().splits.train]).any()


@pytest.mark.slow
def test_without_a_record_of_its_rows_a_model_is_scored_on_its_own_data_only(overfitted):
    model = ps.load(overfitted)
    model.known_rows = None
    assert ps.build(model, noise(), trained=True).score(noise())["test"]["linear_probe"] < 0.65
    with pytest.raises(ps.InputError, match="not known which rows"):
        ps.build(model, noise(slice(601)), trained=True).score(noise(slice(601)))


@contextmanager
def autocast():
    with torch.autocast("cpu", torch.bfloat16):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("setting", [lambda: default_dtype(torch.float64), autocast], ids=["float64", "autocast"])
def test_the_callers_precision_changes_no_result(setting, tmp_path):
    data, config = DATA["views"], ps.Config(task="masked", constraints=["kl"], params=SMALL, steps=8)

    def results(folder):
        model = ps.load(ps.train(config, data).export(folder))
        module, codes = ps.build(model, data, trained=True), model.encode(data.x)
        assert module.loss(data.x[:8]).isfinite()
        return model.config.scores, module.score(data), codes.tolist(), model.decode(codes).tolist()

    usual = results(tmp_path / "usual")
    with setting():
        assert results(tmp_path / "other") == usual
    assert torch.get_default_dtype() == torch.float32


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TASKS, *CONSTRAINTS])
def test_a_batch_of_one_gives_finite_gradients_or_a_clear_error(name):
    parts = {"task": name} if name in TASKS else {"task": "reconstruction", "constraints": [name]}
    for data in DATA.values():
        try:
            module = ps.build(ps.Config(**parts, params=SMALL, steps=1), data)
        except ps.InputError:
            continue
        extras = {key: getattr(data, key) for key in ("domains", "labels", "intervened")}
        extras = {key: values[:1] for key, values in extras.items() if values is not None}
        try:
            with warnings.catch_warnings(action="ignore"):
                module.loss(data.x[:1], **extras).backward()
        except ps.InputError as error:
            assert "drop_last" in str(error)
        else:
            assert all(each.grad.isfinite().all() for each in module.parameters() if each.grad is not None)


def with_weights(folder, change):
    source = ROOT / "tests" / "samples" / "export-v3"
    (folder / "config.json").write_bytes((source / "config.json").read_bytes())
    (folder / "weights.safetensors").write_bytes(change(*unpack((source / "weights.safetensors").read_bytes())))
    return folder


@pytest.mark.parametrize(
    "claim", [{"width": 10**6, "depth": 12}, {"depth": 10**9}, {"features": 10**11}, {"spare": 10**6}, {"width": "x"}]
)
def test_a_forged_shape_is_refused_before_anything_is_built(tmp_path, claim):
    folder = with_weights(tmp_path, lambda tensors, about: pack(tensors, about | {"shape": about["shape"] | claim}))
    with pytest.raises(ps.InputError, match="damaged") as refusal:
        ps.load(folder)
    assert len(str(refusal.value)) < 500


def flipped(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


@pytest.mark.parametrize("damage", [flipped, lambda content: content[:-40], lambda content: b""])
def test_damaged_weights_are_refused_as_damaged(tmp_path, damage):
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load(with_weights(tmp_path, lambda tensors, about: damage(pack(tensors, about))))


def test_load_never_opens_a_program(tmp_path):
    folder = with_weights(tmp_path, pack)
    (folder / "encoder.pt2").write_text("not a program")
    expected = json.loads((ROOT / "tests" / "samples" / "expected-v3.json").read_text())
    np.testing.assert_allclose(ps.load(folder).encode(np.array(expected["rows"])), expected["codes"], atol=1e-5)
