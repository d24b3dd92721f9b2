"""Training on the pixels themselves."""

import math
import tracemalloc

import h5py
import numpy as np
import pytest
import torch
from helpers import SMALL, cli, search_here
from mlflow import pyfunc
from PIL import Image
from torch import nn

import pairsmith as ps
from pairsmith.core.parts.alterations import family
from pairsmith.core.parts.pixels import Pixels
from pairsmith.core.readers import disentanglement
from pairsmith.core.vision.alterations import alter
from pairsmith.search.tracking import winner
from pairsmith.spaces.catalog import TASKS
from pairsmith.trials.checks.rehearsal import rehearse
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(256, size=(48, 12, 12, 3), dtype=np.uint8)
FACTORS = RANDOM.normal(size=(48, 2))
QUICK = SMALL | {"optimizer.kind": "adamw", "optimizer.batch_size": 8}


def pixels(x=IMAGES, *given, **options):
    return ps.Data.from_arrays(x, *given, backbone="none", **options)


def test_every_form_gives_the_same_bytes(tmp_path):
    np.savez(tmp_path / "t.npz", x=IMAGES)
    first = IMAGES.transpose(0, 3, 1, 2)
    forms = [pixels(), pixels(first), pixels([*map(Image.fromarray, IMAGES)])]
    forms.append(ps.read_data(tmp_path / "t.npz", backbone="none"))
    assert len({each.fingerprint for each in forms}) == 1 and pixels(IMAGES[::-1]).fingerprint != forms[0].fingerprint
    assert forms[0].x.dtype == np.uint8 and (forms[0].x.reshape(first.shape) == first).all()
    assert "pixels [3, 12, 12]" in cli("inspect", tmp_path / "t.npz", "--backbone", "none").stdout


@pytest.mark.parametrize(
    ("shape", "layout", "frame"),
    [
        ((9, 9), None, (1, 9, 9)),
        ((9, 9, 13), None, (13, 9, 9)),
        ((13, 9, 9), None, (13, 9, 9)),
        ((4, 9, 9), None, (4, 9, 9)),
        ((20, 10, 2), None, (2, 20, 20)),
        ((100, 80, 3), None, (3, 64, 64)),
        ((2, 9, 9), "time", (1, 9, 9)),
        ((2, 9, 9, 5), "views", (5, 9, 9)),
    ],
)
def test_any_number_of_channels(shape, layout, frame):
    data = pixels(RANDOM.normal(size=(10, *shape)), layout=layout)
    assert data.frame == frame and data.slots == (2 if layout else 1)
    made = Trainer(ps.Config(task="masked", encoder="pixels", params=QUICK, steps=1), TrainingData(data))
    assert made.objective.run(made.training.draw(2)).decoded.shape == (2, data.slots, math.prod(frame))


def test_refusals(tiny):
    for x, options, message in [
        (np.zeros((5, 32, 32, 13), np.uint16), tiny, "all its bands with --backbone none"),
        (IMAGES * np.nan, {}, "Image 0 has NaN"),
        ([IMAGES[0], IMAGES[1, ..., :2]], {}, "Image 1 has 2 channels where 3"),
        ([IMAGES[0], IMAGES[1] * 9.0], {}, "Image 1 has pixels beyond"),
        (IMAGES, {"image_size": 2}, "--image-size must be"),
        (IMAGES, {"weights": tiny["weights"]}, "no use for --weights"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.Data.from_arrays(x, **{"backbone": "none"} | options)


def test_batches_are_scaled_by_channel_as_they_are_drawn():
    data = pixels(IMAGES // [1, 4, 16])
    training, train = (
        TrainingData(pixels((IMAGES // [1, 4, 16]).astype(np.uint8))),
        data.x[data.splits.train].reshape(-1, 3, 144),
    )
    expected = (train - train.mean((0, 2), keepdims=True)) / train.std((0, 2), keepdims=True)
    assert training._x.dtype == torch.uint8
    assert (
        torch.cdist(training.draw(5).x[:, 0].double(), torch.tensor(expected).flatten(1).double()).amin(1).max() < 1e-3
    )


def test_alterations_act_on_pixels_and_are_fresh():
    torch.manual_seed(0)
    images = Pixels(torch.rand(100, 2, 3, 16, 16) + 1, torch.zeros(1), torch.ones(1))
    hidden = images.at("mask", 0.3).view(100, 2, 3, 8, 2, 8, 2) == 0
    assert hidden.float().mean() == pytest.approx(0.3, abs=0.02)
    assert hidden.all((2, 4, 6)).equal(hidden.any((2, 4, 6)))
    assert not images.at("mask", 0.3).equal(images.at("mask", 0.3))
    assert (images.at("noise", 5) - images.images.flatten(2)).std() == pytest.approx(5, rel=0.02)
    for options in map(family, ("rotation", "jigsaw")):
        moved = images.under(options, torch.arange(100)[:, None].expand(-1, 2) % 4)
        assert all(moved[n, 1].equal(alter(images.images[n, 1], options[n], b"").flatten()) for n in range(4))
    ramp = Pixels(torch.arange(0.0, 1600, 100).expand(100, 2, 1, 16, 16), torch.zeros(1), torch.ones(1))
    slopes = ramp.augmented()[0].images[..., 1:-1].diff().mean((2, 3, 4)) / 100
    assert 0.8 * 0.8 <= slopes.min() < 0.75 and 1.05 < slopes.max() <= 1.2


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["single", "time"])
def test_every_task_trains_as_a_gpu_would(layout):
    data = pixels(IMAGES if layout == "single" else IMAGES.reshape(16, 3, 12, 12, 3), layout=layout)
    pairs = ps.Space(list(TASKS), "kl", params=QUICK).pairs(data)[0]
    for pair in [*pairs, *ps.Space("masked", "jacobian-sparsity", params=QUICK).pairs(data)[0]]:
        config = pair.config(pair.defaults(data), 0, 2)
        assert config.encoder == "pixels" and not pair.alterations(data)
        assert np.isfinite(Trainer(config, TrainingData(data)).advance(1)["loss"]), pair.label
        if layout == "single":
            rehearse(config, data)


def test_adamw_is_tried_only_on_request_and_then_at_lower_rates():
    def settings(**params):
        return ps.Space("masked", "none", params=params).pairs(pixels())[0][0].settings(pixels())

    assert settings()["optimizer.kind"] == "soap"
    assert settings(**{"optimizer.kind": "adamw"})["optimizer.lr"].high <= settings()["optimizer.lr"].low


def test_ones_own_encoder_gets_images():
    own = nn.Sequential(nn.Conv2d(3, 2, 12), nn.Flatten())
    module = ps.build(ps.Config(task="contrastive", steps=1), pixels(), encoder=own)
    module.loss(torch.tensor(IMAGES[:4]).permute(0, 3, 1, 2)).backward()
    assert own[0].weight.grad.any()


@pytest.mark.slow
def test_a_search_and_its_export(tmp_path):
    grey = IMAGES[..., 0]
    np.savez(tmp_path / "t.npz", images=grey, factors=FACTORS)
    data = ps.read_data(tmp_path / "t.npz", backbone="none")
    search_here(tmp_path / "out", data, ps.Space("masked", "kl", params=QUICK), trials=1, seeds=1, steps=2)
    result = ps.Result(tmp_path / "out")
    folder = result.best.export(tmp_path / "best")
    model, codes = ps.load(folder), result.best.load().encode(data.x[:, 0])
    assert {"raw", "pca", "untrained"} <= result.floors.keys() and codes.std(0).min() > 0
    Image.fromarray(grey[0]).save(tmp_path / "0.png")
    assert cli("encode", folder, tmp_path / "t.npz", "--to", tmp_path / "c.npy").exit_code == 0
    alone = torch.export.load(folder / "image_encoder.pt2").module()
    forms = [*map(model.encode, (grey, grey[:, None], grey[..., None], grey / 255, grey * 1.0, [*grey]))]
    logged = pyfunc.load_model(str(winner._save(model.config, folder / "image_encoder.pt2", tmp_path)))
    forms.append(logged.predict(grey[:, None] / 255))
    for found in [*forms, np.load(tmp_path / "c.npy"), alone(torch.tensor(grey[:, None]) / 255).detach()]:
        np.testing.assert_allclose(found, codes, atol=1e-2 * codes.std())
    np.testing.assert_allclose(model.encode(tmp_path / "0.png"), codes[0], atol=1e-2 * codes.std())
    with pytest.raises(ps.InputError, match="3 channels where 1"):
        model.encode(IMAGES)
    assert model.decode(codes).shape == (48, 144)
    assert ps.train(folder).config.scores["test"] == model.config.scores["test"]


def numbered(count, *shape):
    """Images whose first row spells their number in binary."""
    images = np.zeros((count, *shape), np.uint8)
    images.reshape(count, 64, 64, -1)[:, 0, :12, 0] = np.arange(count)[:, None] >> np.arange(12) & 1
    return images


def numbers_of(data):
    return (data.x[:, 0, :12] > 0) @ 2 ** np.arange(12)


def test_dsprites_needs_no_flags_and_a_subset_never_loads_the_whole(tmp_path, monkeypatch):
    images, values = numbered(4000, 64, 64), np.c_[np.ones(4000), RANDOM.integers(3, size=(4000, 4)), np.arange(4000)]
    np.savez_compressed(tmp_path / "d.npz", imgs=images, latents_values=values, metadata=np.array({"pickled": 1}))
    monkeypatch.setattr(disentanglement, "USUAL_SUBSET", 20)
    data = ps.read_data(tmp_path / "d.npz")
    assert (data.samples, data.frame, data.x.max(), data.categorical) == (20, (1, 64, 64), 255, (0,))
    assert (numbers_of(data) == data.factors[:, 0, 4]).all() and data.periods == {2: pytest.approx(2 * math.pi)}
    tracemalloc.start()
    ps.read_data(tmp_path / "d.npz", subset=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 2


def test_shapes3d_and_mpi3d_need_no_flags(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=numbered(144, 64, 64, 3), chunks=(50, 4, 4, 1))
        file["labels"] = np.c_[RANDOM.random((144, 4)), np.arange(144) % 4, np.arange(144)]
    shapes = ps.read_data(tmp_path / "3dshapes.h5", subset=30)
    assert (numbers_of(shapes) == shapes.factors[:, 0, 5]).all() and shapes.periods == {0: 1, 1: 1, 2: 1}
    monkeypatch.setattr(disentanglement, "MPI3D_GRIDS", [grid := (2, 2, 2, 1, 3, 2, 3)])
    np.savez(tmp_path / "mpi3d_toy.npz", images=numbered(144, 64, 64, 3))
    mpi = ps.read_data(tmp_path / "mpi3d_toy.npz", subset=30)
    assert (np.ravel_multi_index(mpi.factors[:, 0].T.astype(int), grid) == numbers_of(mpi)).all()
    assert mpi.frame == shapes.frame == (3, 64, 64)
