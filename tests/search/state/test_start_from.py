"""A search that starts from an earlier one's trials."""

import shutil

import numpy as np
import pytest
from helpers import PLAIN, ROOT, events, search_here, shown, tune_untracked, views_data

import pairsmith as ps

NARROW, WIDE = ps.loguniform(1e-3, 1e-2), ps.loguniform(1e-4, 1)


def space_of(weight, constraints="none,kl", **more):
    return ps.Space("masked", constraints, params=PLAIN | {"kl.weight": weight, "masked.ratio": 0.25} | more)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start-from") / "earlier"
    search_here(folder, views_data(), space_of(NARROW), trials=6, steps=6, allocation="equal", prune=False)
    return folder


def trained(folder):
    return {event["run"] for event in events(folder) if event["event"] == "reported"}


def without_numbers(trials):
    return [trial | {"number": None} for trial in trials]


@pytest.mark.slow
def test_a_wider_space_keeps_every_trial_and_trains_only_what_is_new(earlier, data, tmp_path, capsys):
    source, out = shutil.copytree(earlier, tmp_path / "source"), tmp_path / "out"
    options = {"out": out, "start_from": source, "trials": 9, "confirm_seeds": 2, "allocation": "equal"}
    result = tune_untracked(data, space_of(WIDE, "none,kl,l1"), **options)
    assert "Keeping 6 of the 6 trials" in capsys.readouterr().err and "6 trials of 9 came from" in result.table()
    assert result.trials[:6] == ps.Result(earlier).trials and shown(out)["steps"] == 6
    assert {trial["constraint"] for trial in result.trials[6:]} == {"l1"}
    assert not trained(out) & trained(earlier) - {"baselines"}
    assert events(source) == events(earlier)

    shutil.rmtree(source)
    was, now = (each.pair("masked", "kl") for each in (ps.Result(earlier), result))
    assert (now.test_mcc, now.interval) == (was.test_mcc, was.interval)
    np.testing.assert_array_equal(now.load().encode(data.x), was.load().encode(data.x))
    record = events(out)
    assert tune_untracked(data, space_of(WIDE, "none,kl,l1"), **options).trials == result.trials
    assert events(out) == record


@pytest.mark.slow
def test_a_narrower_space_keeps_those_that_fit_under_its_own_labels_and_has_a_model(earlier, data, tmp_path):
    before = sorted((t for t in ps.Result(earlier).trials if t["constraint"] == "kl"), key=lambda t: t["score"])[0]
    space = space_of(before["params"]["kl.weight"], {"VAE": "kl"}, **{"optimizer.lr": before["params"]["optimizer.lr"]})
    result = tune_untracked(data, space, out=tmp_path, start_from=ps.Result(earlier), trials=1, confirm_seeds=0)
    (kept,) = result.trials
    assert kept["constraint"] == "VAE" and all(kept[key] == before[key] for key in ("params", "seed", "score"))
    # The earlier search kept only its leader's weights.
    assert result.best.load().config.scores["validation"] == before["score"]


@pytest.mark.slow
def test_trials_of_other_settings_or_other_code_are_not_kept(data, tmp_path):
    def own(factor):
        class Own(ps.Constraint):
            def penalty(self, out):
                return factor * out.z.square().mean()

        class Other(ps.Constraint):
            name = "own"

            def penalty(self, out):
                return out.z.abs().mean()

        return Own if factor else Other

    search_here(tmp_path / "a", data, space_of(0.01, ["kl", own(1), "l1"]), trials=3, steps=2, seeds=0)
    space = space_of(0.02, ["kl", own(0), "l1"])
    result = tune_untracked(data, space, out=tmp_path / "b", start_from=tmp_path / "a", trials=3, confirm_seeds=0)
    assert shown(result.folder)["inherited"] == 1 and result.trials[0]["constraint"] == "l1"


@pytest.mark.slow
def test_scores_that_cannot_be_compared_are_refused_before_anything_is_written(earlier, data, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "samples" / "release-0.3.1" / "finished", tmp_path / "old")
    x, z = data.x, data.factors
    resplit = ps.Data.from_arrays(x, z, layout="views", split=np.repeat(["train", "val", "test"], 100))
    for options, message in (
        ({"data": views_data(seed=1)}, "the fingerprint of the data and its split was"),
        ({"data": resplit}, "the fingerprint of the data and its split was"),
        ({"metric": "r2"}, "the metric was mcc, now r2"),
        ({"steps": 7}, "steps was 6, now 7"),
        ({"start_from": old}, "cannot be compared with new ones"),
        ({"start_from": tmp_path}, "holds no search"),
        ({"start_from": 3}, "must be a search folder, or a Result"),
        ({"out": earlier}, "already holds one"),
    ):
        with pytest.raises(ps.InputError, match=message):
            ps.tune(space=space_of(WIDE), **{"data": data, "start_from": earlier, "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()
