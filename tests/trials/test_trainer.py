import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import SMALL, views_arrays, views_npz

import pairsmith as ps
from pairsmith.trials.scoring.evaluation import validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Diverged, Trainer

CONFIG = ps.Config(task="contrastive", constraints=["imsda"], params=SMALL, steps=30)


def weights_after(data, stops=(30,), config=CONFIG):
    trainer = Trainer(config, TrainingData(data))
    for stop in stops:
        trainer.advance(stop)
        validate(trainer, Evaluator(data))
    return trainer.weights()


def test_the_seed_alone_decides_the_weights(data):
    assert weights_after(data) == weights_after(data, stops=(1, 7, 26, 30))
    assert weights_after(data) != weights_after(data, config=CONFIG.model_copy(update={"seed": 1}))


def test_seeds_hold_when_training_runs_in_threads(data):
    configs = [CONFIG.model_copy(update={"seed": seed, "steps": 10}) for seed in (0, 1, 0)]
    with ThreadPoolExecutor(3) as pool:
        first, other, again = pool.map(lambda config: ps.train(config, data).encode(data.x), configs)
    assert (
        (first == again).all() and (first == ps.train(configs[0], data).encode(data.x)).all() and (first != other).any()
    )


def test_restoring_continues_exactly(data):
    first, second = Trainer(CONFIG, TrainingData(data)), Trainer(CONFIG, TrainingData(data))
    first.advance(13)
    second.restore(first.save())
    second.advance(30)
    assert second.weights() == weights_after(data)


def test_of_several_starts_the_one_with_the_lowest_early_loss_goes_on(data):
    def early_loss(seed, starts):
        params = SMALL | {"additive-decoder.starts": starts}
        config = ps.Config(task="masked", constraints=["additive-decoder"], params=params, steps=100, seed=seed)
        trainer = Trainer(config, TrainingData(data))
        trainer.advance(9)
        return trainer.advance(12)["loss"]

    seeds = [1, *np.random.SeedSequence(1).generate_state(3).tolist()]
    alone = [early_loss(seed, 1) for seed in seeds]
    assert len(set(alone)) == 4 and early_loss(1, 4) == min(alone)


def test_training_leaves_torch_as_it_was(data):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    ps.train(CONFIG, data)
    assert torch.get_rng_state().equal(state) and torch.get_num_threads() == threads


def test_factors_and_held_out_samples_never_reach_training(data):
    x, z = views_arrays()
    x[np.concatenate([data.splits.validation, data.splits.test])] *= 50
    assert weights_after(ps.Data.from_arrays(x, z[::-1], layout="views")) == weights_after(data)


def test_training_recovers_shared_factors(data):
    config = ps.Config(task="multi-view", steps=150, params={"model.width": 32})
    assert ps.train(config, data).config.scores["test"]["r2"] > 0.7


@pytest.mark.parametrize("kind", ["adamw", "soap"])
def test_a_loss_that_is_not_finite_is_divergence(data, kind):
    params = SMALL | {"optimizer.lr": 1e30, "optimizer.kind": kind}
    with pytest.raises(Diverged):
        Trainer(ps.Config(task="reconstruction", params=params, steps=60), TrainingData(data)).advance(60)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_trained_on_cuda_gives_its_codes_on_the_cpu(data):
    trained = ps.train(CONFIG, data, device="cuda")
    test = data.splits.test
    on_cpu = ps.score(trained.encode(data.x[test]), data.factors[test]).mcc
    assert on_cpu == pytest.approx(trained.config.scores["test"]["mcc"], abs=1e-3)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return ps.train(CONFIG, views_npz(folder / "data.npz"), out=folder / "model"), folder / "model"


def test_an_export_loads_and_retrains_to_the_same_scores(exported):
    trained, folder = exported
    x = views_arrays()[0]
    assert ps.load(folder).encode(x).shape == (300, 2, 3)
    np.testing.assert_array_equal(ps.load(folder).encode(x), trained.encode(x))
    assert ps.train(folder).config == trained.config


@pytest.mark.slow
def test_the_exported_encoder_needs_only_torch(exported):
    trained, folder = exported
    rows = (3 * views_arrays()[0][:5, 0] + 1).tolist()
    script = (
        "import sys; sys.modules['pairsmith'] = None; import torch\n"
        "encoder = torch.export.load('encoder.pt2').module()\n"
        f"print([encoder(torch.tensor({rows})[:n]).tolist() for n in (1, 5)])"
    )
    one, five = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=folder))
    np.testing.assert_allclose(one + five, trained.encode(rows[:1] + rows), atol=1e-5)


@pytest.mark.slow
def test_exporting_overwrites_nothing_unasked(exported, data, tmp_path):
    trained, other = exported[0], ps.train(CONFIG.model_copy(update={"seed": 3}), data)
    trained.export(tmp_path)
    trained.export(tmp_path)
    with pytest.raises(ps.InputError, match="another export"):
        other.export(tmp_path)
    assert ps.load(tmp_path).config.seed == 0
    assert ps.load(other.export(tmp_path, overwrite=True)).config.seed == 3
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("mine")
    with pytest.raises(ps.InputError, match="other files"):
        other.export(tmp_path / "mine", overwrite=True)


def test_bad_exports_and_rows(exported, tmp_path):
    with pytest.raises(ps.InputError, match="takes 6 features"):
        exported[0].encode(np.ones((2, 5)))
    exported[0].export(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"torn")
    with pytest.raises(ps.InputError, match="missing or damaged"):
        ps.load(tmp_path)
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(ps.InputError, match="Upgrade pairsmith"):
        ps.load(tmp_path)


def test_changed_data_is_not_taken_for_the_original(tmp_path):
    trained = ps.train(CONFIG, views_npz(tmp_path / "data.npz"))
    np.savez(tmp_path / "data.npz", x=views_arrays(seed=1)[0], layout="views")
    with pytest.raises(ps.InputError, match="has changed"):
        ps.train(trained.config)
    assert ps.train(trained.config, tmp_path / "data.npz").config.scores == {}


class Own(ps.Task):
    def loss(self, out):
        return (out.z.std(0) - 1).square().sum()


def test_an_export_loads_without_its_tasks_class(data, tmp_path):
    trained = ps.train(ps.Config(task="own", steps=3), data, parts=[Own], out=tmp_path)
    np.testing.assert_array_equal(ps.load(tmp_path).encode(data.x), trained.encode(data.x))
    with pytest.raises(ps.InputError, match="Unknown task 'own'"):
        ps.train(tmp_path, data)
