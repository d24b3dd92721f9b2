"""Each readout undoes a mixture of the kind that it is made for."""

import numpy as np
import pytest
from helpers import PLAIN, SMALL, search_here, shown
from sklearn.decomposition import fastica

import pairsmith as ps
from pairsmith.core.readouts import READOUTS
from pairsmith.core.readouts.ica import independent_axes
from pairsmith.core.readouts.promax import varimax
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import score_readouts
from pairsmith.trials.training.codes import CodeCache

RANDOM = np.random.default_rng(0)
MIXING = np.array([[1, 0.9, -0.8], [0.8, -1, 0.9], [0.9, 1, 1.1]])
DOMAINS = np.arange(2000) % 5
NOISE = RANDOM.normal(size=(2000, 3))


def mixed(z, **known):
    return ps.Data.from_arrays(z @ MIXING, z, **known), lambda rows: rows


def sparse():
    x = NOISE.repeat(2, axis=1) + RANDOM.normal(0, 0.05, (2000, 6))
    return ps.Data.from_arrays(x, NOISE), lambda rows: rows[:, ::2] @ MIXING


def weak_and_wild():
    z = np.random.default_rng(1).laplace(size=(2000, 2))
    return ps.Data.from_arrays(np.c_[z @ MIXING[:2, :2], NOISE[:, 0] ** 3 / 100], z), lambda rows: rows


def one_slow():
    z = RANDOM.normal(size=(500, 4, 3))
    z[..., 0] = z[:, :1, 0]
    return ps.Data.from_arrays(z @ MIXING, z[..., :1], layout="time"), lambda rows: rows


def shares():
    z = RANDOM.dirichlet([0.2] * 3, 2000)
    return ps.Data.from_arrays(z @ MIXING, z), lambda rows: rows


def changing_apart(known):
    """Each pair has one Gaussian factor redrawn."""
    random = np.random.default_rng(2)
    targets = np.eye(3, dtype=bool)[random.integers(3, size=1000)]
    z = np.stack([NOISE[:1000], np.where(targets, NOISE[1000:], NOISE[:1000])], axis=1)
    return mixed(z, layout="views", intervened=targets if known else None)


CASES = {
    "independent-changes": changing_apart(known=False),
    "intervention-targets": changing_apart(known=True),
    "ica": mixed(RANDOM.laplace(size=(2000, 3))),
    "leading-ica": weak_and_wild(),
    "promax": sparse(),
    "anchors": sparse(),
    "slow-features": one_slow(),
    "domain-means": mixed(
        NOISE + np.array([[2, 1, 0], [-2, 1, 0], [2, -1, 0], [-2, -1, 0], [0, 0, 0]])[DOMAINS], domains=DOMAINS
    ),
    "domain-moments": mixed(NOISE * RANDOM.uniform(0.2, 3, (5, 3))[DOMAINS], domains=DOMAINS),
    "clusters": shares(),
    "simplex": shares(),
}


@pytest.mark.parametrize("name", READOUTS)
def test_it_finds_the_factors_and_survives_a_collapsed_code(name):
    (data, encode), readouts = CASES[name], {"none": None, name: READOUTS[name]()}
    latent = len(data.factor_names)
    plain, read = score_readouts([CodeCache(encode)], readouts, Evaluator(data), latent, 3)
    assert plain.score < 0.9 and read.score > 0.98
    for kept in ([1, 0, 0], [0, 0, 0]):
        found = score_readouts(
            [CodeCache(lambda rows, kept=kept: encode(rows) * kept)], readouts, Evaluator(data), latent, 3
        )
        assert [each.map.matrix.shape for each in found] == [(3, latent)] * 2


def test_ica_finds_scikit_learns_axes():
    white = np.random.default_rng(1).laplace(0, 0.5**0.5, (2000, 3)) @ np.linalg.qr(MIXING)[0]
    theirs = fastica(white, whiten=False, w_init=np.eye(3))[1]
    assert np.abs(theirs @ independent_axes(white)) == pytest.approx(np.eye(3), abs=0.01)


def test_varimax_is_the_best_of_all_angles():
    loadings = RANDOM.normal(size=(9, 2)) ** 3
    turns = [[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in np.linspace(0, np.pi / 2, 2000)]
    best = max(np.square(loadings @ turn).var(0).sum() for turn in turns)
    assert np.square(loadings @ varimax(loadings)).var(0).sum() == pytest.approx(best, rel=1e-4)


class Unmix(ps.Readout):
    """Knows this file's mixture, and notes what it is shown."""

    seen = set()  # noqa: RUF012

    def fit(self, codes):
        self.seen.add(codes.z.shape[0])
        return np.linalg.lstsq(codes.rows, codes.x[:, 0] * CASES["ica"][0].x.std(0) @ np.linalg.inv(MIXING))[0]


@pytest.mark.slow
def test_a_trial_tries_all_that_apply_and_the_choice_joins_its_config(tmp_path):
    data = ps.Data.from_arrays(NOISE[:400] @ MIXING, NOISE[:400])
    params = SMALL | {"mlp.linear": True, "input.scaling": "standard", "model.spare": 0}
    history = search_here(
        tmp_path, data, ps.Space("masked", "none", params=params, readouts=[Unmix]), trials=1, steps=2
    ).history
    result, best = ps.Result(tmp_path), shown(tmp_path)["best"]
    assert set(history.trials[0].best.readouts) == {
        "none",
        "ica",
        "leading-ica",
        "promax",
        "anchors",
        "clusters",
        "simplex",
        "unmix",
    }
    assert best["params"]["readout.kind"] == result.trials[0]["params"]["readout.kind"] == "unmix"
    assert Unmix.seen == {len(data.splits.train)} and best["as_trained"] < 0.9 and best["test_mcc"] > 0.98
    assert result.floors["unmix"] > 0.98 and "the unmix readout adds +0." in " ".join(result.table().split())
    assert all("as trained" in result.table(format).lower() for format in ("table", "markdown", "latex"))
    assert ps.train(result.best.config, data, parts=[Unmix]).config.scores["test"] == result.best.config.scores["test"]
    with pytest.raises(ps.InputError, match="Unknown readout 'unmix'"):
        ps.train(result.best.config, data)


@pytest.mark.slow
def test_under_stability_a_readout_settles_the_rotation_without_factors(tmp_path):
    data = ps.Data.from_arrays(CASES["ica"][0].x[:600])
    params = PLAIN | {"mlp.linear": True, "model.latent_dim": 3, "readout.kind": ps.choice("none", "ica")}
    search_here(
        tmp_path, data, ps.Space("masked", "none", params=params), trials=1, seeds=1, steps=2, metric="stability"
    )
    best = shown(tmp_path)["best"]
    assert best["params"]["readout.kind"] == "ica" and best["test_metric"] > best["as_trained"] + 0.2


def test_which_readouts_and_widths_apply():
    def settings(data, space):
        return space.pairs(data)[0][0].settings(data)

    by_domain, in_time = CASES["domain-means"][0], CASES["slow-features"][0]
    assert "domain-means" in settings(by_domain, ps.Space("masked", "kl"))["readout.kind"]
    given_away = ps.Data.from_arrays(NOISE, DOMAINS * 1.0, domains=DOMAINS)
    assert "domain-means" not in settings(given_away, ps.Space("masked", "kl"))["readout.kind"]
    for space in (ps.Space("masked", "mechanism-sparsity"), ps.Space(preset="paper-video")):
        assert settings(in_time, space).items() >= {"readout.kind": "none", "model.spare": 0}.items()
    with pytest.raises(ps.InputError, match="domain-means needs two or more domains"):
        ps.Space(params={"readout.kind": "domain-means"}).pairs(in_time)


@pytest.mark.slow
def test_check_tries_a_readout():
    class Flat(ps.Readout):
        def fit(self, codes):
            return np.ones(3)

    assert ps.check(READOUTS["slow-features"]) == ["views", "time"]
    with pytest.raises(ps.InputError, match=r"flat\.fit must give \[4, outputs\]"):
        ps.check(Flat)


@pytest.mark.slow
def test_a_costly_metric_scores_no_readout_and_the_one_that_leads_by_mcc(tmp_path):
    data = ps.Data.from_arrays(NOISE[:400] @ MIXING, NOISE[:400])
    params = SMALL | {"mlp.linear": True, "input.scaling": "standard", "model.spare": 0}
    space = ps.Space("masked", "none", params=params, readouts=[Unmix])
    history = search_here(tmp_path, data, space, trials=1, seeds=0, steps=2, metric="nonlinear-r2").history
    assert set(history.trials[0].best.readouts) == {"none", "unmix"}
