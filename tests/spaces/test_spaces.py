import numpy as np
import pytest
from passes import DATA

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith import tasks as T
from pairsmith.spaces.notation import parse_assignments
from pairsmith.spaces.search_file import read_search_file


def labels(space, on):
    valid, skipped = space.pairs(DATA[on])
    return [pair.label for pair in valid], {pair.label: reason for pair, reason in skipped}


def settings(space, on="views"):
    return space.pairs(DATA[on])[0][0].settings(DATA[on])


@pytest.mark.parametrize(
    ("preset", "on", "count"), [("paper-image", "views", 6), ("paper-video", "time", 6), ("paper-sparsity", "views", 4)]
)
def test_paper_presets_are_whole(preset, on, count):
    space = ps.Space(preset=preset)
    valid, skipped = labels(space, on)
    assert (len(valid), skipped, space.allocation, space.shared_setting) == (count, {}, "equal", True)


@pytest.mark.parametrize(("features", "jacobian"), [(10, 1 / 50), (4000, 1 / 20_000)])
def test_paper_presets_start_from_the_published_weights_and_search_around_them(features, jacobian):
    data = ps.Data.from_arrays(np.random.RandomState(0).randn(40, 2, features), layout="views")
    published = {
        "paper-image": {"imsda.weight": 1, "imsda.capacity_max": 20, "imsda.style_ratio": 1},
        "paper-sparsity": {"kl.weight": 1, "jacobian-sparsity.weight": jacobian},
    }
    for preset, weights in published.items():
        for pair in ps.Space(preset=preset, params={"model.latent_dim": 5}).pairs(data)[0]:
            assert pair.defaults(data).items() >= weights.items()
            assert all(weight in pair.settings(data)[key] for key, weight in weights.items())


def test_a_users_setting_comes_before_a_presets_default():
    params = {"kl.weight": ps.uniform(0.2, 0.4), "jacobian-sparsity.weight": 0.5}
    pair = ps.Space(preset="paper-sparsity", params=params).pairs(DATA["views"])[0][0]
    assert pair.settings(DATA["views"]).items() >= params.items()
    assert pair.defaults(DATA["views"])["kl.weight"] == pytest.approx(0.3)


def test_the_sparsity_preset_has_a_plain_kl():
    found = settings(ps.Space(preset="paper-sparsity"))
    assert found["kl.capacity_max"] == 0 and "kl.capacity_stop" not in found


@pytest.mark.parametrize("name", ["multiview", "domains", "temporal", "interventions", "additive"])
def test_the_default_space_suits_the_data(name):
    valid, skipped = ps.Space().pairs(ps.read_data(f"sim:{name}"))
    assert len(valid) >= 6 and len(skipped) <= 1


def test_invalid_pairs_are_skipped_with_their_reason():
    space = ps.Space(["contrastive", "cpc", "masked"], ["jacobian-sparsity", "kl+imsda"])
    valid, skipped = labels(space, "views")
    assert valid == ["masked × jacobian-sparsity"]
    assert skipped["contrastive × jacobian-sparsity"] == "jacobian-sparsity needs a task with a decoder"
    assert skipped["cpc × jacobian-sparsity"] == "cpc needs time steps"
    assert "each give a prior" in skipped["masked × kl+imsda"]


def test_left_out_is_searched_a_number_pins_and_a_range_replaces():
    found = settings(ps.Space([T.Masked(ratio=ps.uniform(0.5, 0.8))], [[C.KL(weight=2), C.JacobianSparsity]]))
    assert (found["masked.ratio"], found["kl.weight"]) == (ps.uniform(0.5, 0.8), 2.0)
    assert found["jacobian-sparsity.weight"] == C.JacobianSparsity.weight.search


def test_a_pair_has_only_the_parameters_it_uses():
    def owners(task, on):
        return {key.split(".")[0] for key in settings(ps.Space(task, "kl"), on)} - {
            "model",
            "optimizer",
            "kl",
            "input",
            "mlp",
            "readout",
        }

    assert owners("contrastive", "views") == {"contrastive"}
    assert owners("contrastive", "single") == {"contrastive", "augment"}
    assert owners("reconstruction", "single") == set()
    assert "model.lag" in settings(ps.Space(), "time") and "model.lag" not in settings(ps.Space())


def test_defaults_stay_within_a_users_range():
    pair = ps.Space(T.Masked(ratio=ps.uniform(0.5, 0.7)), C.KL(weight=ps.choice(5, 6))).pairs(DATA["views"])[0][0]
    assert pair.defaults(DATA["views"]).items() >= {"masked.ratio": 0.6, "kl.weight": 5}.items()


def test_a_space_leaves_the_users_parts_unchanged():
    task = T.Contrastive()
    pair = ps.Space(task, "kl", params={"contrastive.temperature": 0.5}).pairs(DATA["views"])[0][0]
    pair.pinned(DATA["views"]).objective(DATA["views"])
    assert not task.settings and not list(task.parameters())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ps.uniform(0.8, 0.1), r"reversed. Write uniform\(0.1, 0.8\)"),
        (lambda: ps.loguniform(0, 1), "above 0"),
        (lambda: T.Masked(ration=0.5), "Did you mean 'ratio'"),
        (lambda: T.Masked(ratio=1.5), "masked.ratio must be below 1"),
        (lambda: T.Masked(ratio=ps.uniform(0.5, 2)), "masked.ratio must be below 1"),
        (lambda: T.Masked(ratio=(0.1, 0.5)), "range such as uniform"),
        (lambda: C.KL(weight=-1), "at least 0"),
        (lambda: C.KL(weight=float("nan")), "finite"),
        (lambda: T.Cluster(count=2.5), "whole number"),
        (lambda: ps.Space("contrastiv"), "Did you mean 'contrastive'"),
        (lambda: ps.Space(constraints="kl+jacobian"), "Did you mean 'jacobian-sparsity'"),
        (lambda: ps.Space([C.KL()]), "is not a task"),
        (lambda: ps.Space([]), "no task"),
        (lambda: ps.Space("masked,masked"), "listed twice"),
        (lambda: ps.Space(constraints="kl+l1,l1+kl"), "listed twice"),
        (lambda: ps.Space(preset="paper-images"), "Did you mean 'paper-image'"),
        (lambda: ps.Space(params={"model.latent_dim": ps.uniform(2, 9)}), "cannot be searched"),
        (lambda: settings(ps.Space(params={"kl.wieght": 1})), "Did you mean 'kl.weight'"),
        (lambda: settings(ps.Space(params={"optimizer.kind": "adam"})), "Did you mean 'adamw'"),
        (lambda: settings(ps.Space(params={"model.lag": 1})), "No pair uses model.lag"),
        (lambda: settings(ps.Space(params={"model.lag": 4}), "time"), "below the 4 time steps"),
        (lambda: settings(ps.Space(params={"model.lag": ps.uniform(1, 4)}), "time"), "below the 4 time steps"),
        (lambda: settings(ps.Space(preset="paper-video")), "no valid pair.*tdrl needs time steps"),
        (lambda: parse_assignments(["kl.weight"]), "KEY=VALUE"),
        (lambda: parse_assignments(["kl.weight=uniform(2,1)"]), "kl.weight: .*reversed"),
    ],
)
def test_bad_spaces(make, message):
    with pytest.raises(ps.InputError, match=message):
        make()


def test_settings_as_typed():
    typed = ["a.b=1e-3", "a.c = soap", "a.d=loguniform(1e-3, 1)", "a.e=choice(16,32)", "a.f=True"]
    assert list(parse_assignments(typed).values()) == [1e-3, "soap", ps.loguniform(1e-3, 1), ps.choice(16, 32), True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.toml", '\ufeffdata = "d.npz"\r\nconfirm-seeds = 2\r\n[set]\r\nkl.weight = 1e-3\r\n'),
        ("s.yaml", "data: d.npz\nconfirm_seeds: 2\nset:\n  kl.weight: 1e-3\n"),
        ("s.json", '{"data": "d.npz", "confirm_seeds": 2, "set": {"kl": {"weight": 1e-3}}}'),
    ],
)
def test_search_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    expected = {"format_version": 1, "data": str(tmp_path / "d.npz"), "confirm_seeds": 2, "set": {"kl.weight": 1e-3}}
    assert read_search_file(str(tmp_path / name)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails: 3", "Did you mean 'trials'"),
        ("trials: many", "trials: .*integer"),
        ("trials: 1\ntrials: 2", "given twice"),
        ("trials: [", "not valid YAML"),
        ("format_version: 2", "Upgrade pairsmith"),
    ],
)
def test_bad_search_files(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(ps.InputError, match=message):
        read_search_file(str(tmp_path / "s.yaml"))
