"""Baselines and the supervised bound: what they get, and what they may not see."""

import numpy as np
import pytest
import torch
from helpers import PLAIN, SMALL, cli, search_here, shown, views_arrays
from hypothesis import given, settings
from hypothesis import strategies as st

import pairsmith as ps
from pairsmith.trials.scoring import references
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training import optimizers
from pairsmith.trials.training.batches import TrainingData


def measured(data, params=PLAIN, steps=2):
    pairs = ps.Space("reconstruction", "none", params=params).pairs(data)[0]
    return references.measure(pairs, steps, TrainingData(data), Evaluator(data))[0]


def test_on_a_known_mixture():
    z = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    found = measured(ps.Data.from_arrays(np.column_stack([z @ [[1, 1], [1, -1]], np.ones(1500)]), z))
    floors = found["floors"]
    assert floors["raw"]["mcc"] == pytest.approx(0.5**0.5, abs=0.05)
    assert floors["fastica"]["mcc"] > 0.99 and floors["pca"]["r2"] > 0.999 and found["ceiling"] > 0.99


def test_they_have_the_models_width(data):
    floors = measured(data, PLAIN | {"model.latent_dim": 1})["floors"]
    assert floors.keys() == {"raw", "pca", "fastica", "untrained"} and all(
        each["mcc"] <= 1 / 3 for each in floors.values()
    )


def test_pure_noise_scores_near_chance_however_wide_it_is():
    random = np.random.default_rng(0)
    found = measured(
        ps.Data.from_arrays(random.normal(size=(300, 512)), random.normal(size=(300, 6))), PLAIN | {"model.spare": 6}
    )
    # Chance is about 0.21, for six codes matched with six factors on 45 rows.
    assert max(found["ceiling"], *(each["mcc"] for each in found["floors"].values())) < 0.3
    assert found["choices"]["raw"]["validation"] > 0.4


@pytest.mark.slow
def test_they_get_every_scaling_width_and_readout_of_the_search():
    random = np.random.default_rng(0)
    z = random.uniform(-1, 1, (600, 1))
    # Strong nuisance takes the first direction, and a heavy tail hides the factor.
    x = np.hstack([random.normal(size=(600, 1)) + random.normal(0, 0.1, (600, 3)), np.exp(8 * z)])
    plain, full = (measured(ps.Data.from_arrays(x, z), params) for params in (PLAIN, SMALL))
    assert plain["floors"]["pca"]["mcc"] < 0.3 and full["floors"]["pca"]["mcc"] > 0.95
    assert full["choices"]["pca"]["params"].items() >= {"input.scaling": "quantile", "model.spare": 1}.items()
    assert "promax" in full["floors"].keys() - plain["floors"].keys()


class Squares(ps.Encoder):
    """Sees nothing of a squared factor unless it squares its input."""

    power = ps.Param("plain", ps.choice("plain", "squared"))

    def build(self, shape):
        self.layer = torch.nn.Linear(shape.features, shape.width)

    def forward(self, x):
        return self.layer(x**2 if self.power == "squared" else x)

    def activated(self, features):
        return features


def test_every_encoder_that_the_search_may_choose_is_a_baseline_and_may_be_the_bound():
    x = np.random.default_rng(0).uniform(-1, 1, (2000, 1))
    data = ps.Data.from_arrays(x, x**2)
    params = {key: value for key, value in PLAIN.items() if not key.startswith("mlp.")}
    pairs = ps.Space("reconstruction", "none", encoder=Squares(), params=params).pairs(data)[0]
    found = references.measure(pairs, 2, TrainingData(data), Evaluator(data))[0]
    assert found["floors"]["untrained"]["mcc"] < 0.3 and found["floors"]["untrained-squared"]["mcc"] > 0.99
    assert found["choices"]["untrained-squared"]["params"]["squares.power"] == "squared" and found["ceiling"] > 0.99


def test_the_supervised_bound_gets_the_searchs_steps(data, monkeypatch):
    rates, step = [], optimizers.Optimizer.step
    monkeypatch.setattr(optimizers.Optimizer, "step", lambda self, lr: rates.append(lr) or step(self, lr))
    measured(data, steps=7)
    assert len(rates) == 7


@pytest.mark.slow
@settings(max_examples=4)
@given(st.integers(0, 10**6), st.sampled_from(["mcc", "r2", "stability"]))
def test_test_data_chooses_nothing(tmp_path_factory, seed, metric):
    def choices(x, z):
        folder, space = tmp_path_factory.mktemp("search"), ps.Space("masked", ["kl", None], params=SMALL)
        search_here(folder, ps.Data.from_arrays(x, z, layout="views"), space, trials=4, steps=4, metric=metric)
        summary, result = shown(folder), ps.Result(folder)
        models = [each.load() for each in (*result.pairs, *map(result.baseline, result.floors))]
        trials = [(trial["params"], trial["score"], trial["step"]) for trial in summary["trials"]]
        return (trials, summary["floor_choices"], [each.encode(np.eye(6)).tolist() for each in models]), summary[
            "floors"
        ]

    x, z = views_arrays(120, seed)
    test, random = ps.Data.from_arrays(x, z, layout="views").splits.test, np.random.default_rng(seed)
    before, scores = choices(x, z)
    x[test], z[test] = random.normal(0, 100, x[test].shape), random.normal(size=z[test].shape)
    after, other_scores = choices(x, z)
    assert before == after and scores != other_scores


@pytest.mark.slow
def test_a_baseline_that_is_ahead_is_named_and_exports_to_its_own_score(tmp_path):
    z = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    data = ps.Data.from_arrays(np.exp(z @ [[1, 0.2, 0], [0.1, 1, 1]]), z)
    search_here(
        tmp_path / "search",
        data,
        ps.Space("masked", "none", params=SMALL | {"readout.kind": "none"}),
        trials=1,
        steps=1,
    )
    result, test = ps.Result(tmp_path / "search"), data.splits.test
    command = next(line for line in result.table().splitlines() if "--baseline" in line).split()
    assert cli(*command[1:-1], tmp_path / "ahead").exit_code == 0
    for name, score in result.floors.items():
        alone = torch.export.load(result.baseline(name).export(tmp_path / name) / "encoder.pt2").module()
        found = ps.score(alone(torch.tensor(data.x[test, 0])), data.factors[test, 0]).mcc
        assert found == pytest.approx(score, abs=0.3 if name.startswith("untrained") else 1e-5)
    with pytest.raises(ps.InputError, match="baseline, which is not trained"):
        ps.train(tmp_path / "ahead", data)
