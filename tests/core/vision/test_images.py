"""From pixels to features, altered images and exports."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SMALL, cli, search_here, shown
from PIL import Image

import pairsmith as ps
from pairsmith.core._utils.precision import default_dtype
from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.datasets.reading import read_source
from pairsmith.core.vision import extraction, pictures
from pairsmith.core.vision.alterations import alter
from pairsmith.spaces.catalog import TASKS
from pairsmith.trials.export.code_files import write_codes
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(256, size=(48, 32, 32, 3), dtype=np.uint8)
FACTORS = RANDOM.normal(size=(48, 2))


def png(array):
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return file.getvalue()


def decoded(content):
    pixels = pictures.from_bytes(content, "it").pixels()
    return pixels / 255 if pixels.dtype == np.uint8 else pixels


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """An empty cache, and the alterations of the images that go through a backbone."""
    monkeypatch.setenv("PAIRSMITH_CACHE", str(tmp_path / "cache"))
    seen = []
    monkeypatch.setattr(extraction, "alter", lambda image, how, digest: seen.append(how) or alter(image, how, digest))
    return seen


@pytest.fixture
def folder(tmp_path):
    for number, pixels in enumerate(PIXELS):
        (tmp_path / f"{number}.png").write_bytes(png(pixels))
    table = pd.DataFrame(FACTORS, columns=["p", "q"]).assign(file=[f"{number}.png" for number in range(48)])
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path


def test_grey_transparent_and_deep_pixels():
    grey = PIXELS[0, ..., 0]
    expected = np.stack([grey] * 3, axis=-1) / 255
    np.testing.assert_allclose(decoded(png(grey)), expected)
    np.testing.assert_allclose(decoded(png(grey.astype(np.uint16) * 257)), expected, atol=1e-6)
    np.testing.assert_allclose(decoded(png(np.dstack([PIXELS[0], grey * 0 + 255]))), PIXELS[0] / 255)
    veiled = PIXELS[0] / 255 * expected + 1 - expected
    np.testing.assert_allclose(decoded(png(np.dstack([PIXELS[0], grey]))), veiled, atol=1e-6)


def test_every_form_of_the_same_images_has_one_fingerprint(folder, tiny):
    np.savez_compressed(folder / "a.npz", images=PIXELS, factors=FACTORS)
    np.save(folder / "first.npy", PIXELS.transpose(0, 3, 1, 2).copy())
    np.save(folder / "z.npy", FACTORS)
    held = pd.DataFrame(FACTORS, columns=["p", "q"]).assign(image=[{"bytes": png(each)} for each in PIXELS])
    (folder / "inner").mkdir()
    held.to_parquet(folder / "inner" / "t.parquet", row_group_size=20)
    forms = [
        ps.read_data(folder, factors="p,q", **tiny),
        ps.read_data(folder / "inner", factors="p,q", **tiny),
        ps.read_data(folder / "a.npz", **tiny),
        ps.read_data(folder / "first.npy", factors="z.npy", **tiny),
        ps.Data.from_arrays(PIXELS, FACTORS, **tiny),
        ps.Data.from_arrays([folder / f"{number}.png" for number in range(48)], FACTORS, **tiny),
    ]
    assert len({data.fingerprint for data in forms}) == 1
    assert ps.Data.from_arrays(PIXELS, FACTORS, image_size=40, **tiny).fingerprint != forms[0].fingerprint
    some = ps.read_data(folder / "inner", factors="p,q", subset=9, **tiny)
    rows = [FACTORS[:, 0].astype(np.float32).tolist().index(value) for value in some.factors[:, 0, 0]]
    assert (some.x == forms[1].x[rows]).all()


@pytest.mark.parametrize("backbone", [True, False])
@pytest.mark.parametrize("training", ["bytes", "deep", "shares", "cast"])
def test_an_image_has_one_code_in_any_form_and_order(tmp_path, tiny, backbone, training):
    x = {"bytes": PIXELS, "deep": PIXELS * np.uint16(257), "shares": PIXELS / 255, "cast": PIXELS.astype(int)}[training]
    x = x.astype(float) if training == "cast" and not backbone else x
    data = ps.Data.from_arrays(x, **(tiny if backbone else {"backbone": "none"}))
    model = ps.train(ps.Config(task="reconstruction", params=SMALL | {"optimizer.kind": "adamw"}, steps=1), data)
    # Larger than in training, so that it is resized.
    grey = np.random.default_rng(1).integers(256, size=(64, 64), dtype=np.uint8)
    dark, veiled = grey.astype(np.uint16), np.dstack([PIXELS[0], PIXELS[1, ..., 0]])
    for name, image in {"grey": grey, "deep": grey * np.uint16(257), "dark": dark, "veiled": veiled}.items():
        (tmp_path / f"{name}.png").write_bytes(png(image))
    forms = [grey, tmp_path / "grey.png", tmp_path / "deep.png", grey * np.uint16(257), grey / 255]
    forms += [np.dstack([grey] * 3), Image.fromarray(grey)]
    expected = model.encode([tmp_path / "grey.png"] * len(forms))
    for each in (forms, forms[::-1], forms[2:] + forms[:2]):
        np.testing.assert_allclose(model.encode(each), expected, rtol=1e-3, atol=1e-4)
    for name, image in {"dark": dark[..., None], "veiled": veiled}.items():
        np.testing.assert_allclose(model.encode([image]), model.encode([tmp_path / f"{name}.png"]), atol=1e-5)
    if backbone:
        np.testing.assert_allclose(model.encode(grey), expected[0], atol=1e-5)


def test_a_network_is_found_under_its_prefix(tiny, tmp_path):
    plain = ps.Data.from_arrays(PIXELS[:2], **tiny)
    state, path = plain.images.extractor.backbone.network.state_dict(), tmp_path / "wrapped.ckpt"

    def under(prefix):
        return {prefix + name: tensor for name, tensor in state.items()}

    def read(saved):
        torch.save(saved, path)
        return ps.Data.from_arrays(PIXELS[:2], backbone=tiny["backbone"], weights=path)

    lightning = {"state_dict": under("model.backbone.") | {"model.head.weight": torch.zeros(3)}, "epoch": 1}
    for saved in (lightning, {"net": under("module.")}, under("encoder._orig_mod.")):
        assert read(saved).fingerprint == plain.fingerprint
    with pytest.raises(ps.InputError, match=r"prefixes 'student\.', 'teacher\.'"):
        read(under("student.") | under("teacher."))
    with pytest.raises(ps.InputError, match=r"Its keys are backbone\.0\.weight"):
        read({"backbone.0.weight": torch.zeros(3)})


def test_the_callers_torch_settings_change_no_feature(tiny, computed):
    with default_dtype(torch.float64), torch.autocast("cpu"):
        unusual = ps.Data.from_arrays(PIXELS[:2], **tiny)
    plain = ps.Data.from_arrays(PIXELS[:2].astype(int), **tiny)
    assert len(computed) == 4 and unusual.fingerprint == plain.fingerprint and (unusual.x == plain.x).all()


def test_video_arrays_and_mixed_sizes(tiny):
    clips = ps.Data.from_arrays(PIXELS.reshape(12, 4, 32, 32, 3), layout="time", **tiny)
    mixed = ps.Data.from_arrays([*PIXELS[:4], PIXELS[4, :20], Image.new("L", (90, 50))], **tiny)
    assert clips.x.shape[:2] == (12, 4) and (clips.x[0] == mixed.x[:4, 0]).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [(png(PIXELS[0])[:900], "is truncated"), (b"", "is truncated"), (None, "there is no file '7.png'")],
    ids=["truncated", "empty", "missing"],
)
def test_a_bad_image_is_named_with_its_row_and_column(folder, tiny, content, message):
    (folder / "7.png").unlink() if content is None else (folder / "7.png").write_bytes(content)
    with pytest.raises(ps.InputError, match=rf"table\.csv, line 9, column 'file'.*{message}"):
        ps.read_data(folder, factors="p,q", **tiny)


def test_bad_backbones_and_pixels(tiny, monkeypatch):
    for options, message in [
        ({"backbone": "resnet81"}, "Unknown backbone 'resnet81'. Did you mean"),
        (tiny | {"backbone": "resnet18"}, "does not fit resnet18"),
        (tiny | {"image_size": 3}, "--image-size must be"),
        (tiny | {"x": PIXELS * 1.0}, "floats from 0 to 1"),
        (tiny | {"x": PIXELS % 2}, "only 0 and 1"),
        (tiny | {"x": FACTORS}, "holds no images"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.Data.from_arrays(**{"x": PIXELS} | options)
    monkeypatch.setattr("pairsmith.core._utils.limits.PIXELS", 1000)
    with pytest.raises(ps.InputError, match="too large: 1,024 pixels"):
        decoded(png(PIXELS[0]))


def test_the_cache_follows_content_and_outlasts_an_interruption(folder, tiny, computed, monkeypatch):
    monkeypatch.setattr(extraction, "LARGEST_BATCH", 16)
    (folder / "40.png").write_bytes(b"")
    with pytest.raises(ps.InputError):
        ps.read_data(folder, **tiny)
    (folder / "40.png").write_bytes(png(PIXELS[40]))
    first = ps.read_data(folder, **tiny)
    assert len(computed) == 48
    assert (ps.read_data(folder, **tiny).x == first.x).all() and len(computed) == 48
    (folder / "3.png").write_bytes(png(255 - PIXELS[3]))
    assert ps.read_data(folder, **tiny).fingerprint != first.fingerprint and len(computed) == 49
    next((folder / "cache").rglob("*.sqlite")).write_bytes(b"junk" * 100)
    with pytest.raises(ps.InputError, match=r"feature cache.*Delete it"):
        ps.read_data(folder, **tiny)


def test_a_kill_in_the_middle_of_a_write_keeps_what_was_stored(tmp_path, monkeypatch):
    from pairsmith.core.vision.cache import opened

    monkeypatch.setenv("PAIRSMITH_CACHE", str(tmp_path))
    script = (
        "import os, numpy as np\nfrom pairsmith.core.vision.cache import opened\n"
        "with opened('b') as cache:\n"
        "    cache.put([(b'kept', b'', np.ones(4))])\n"
        "    cache._connection.execute('INSERT INTO features VALUES (?, ?, ?)', (b'torn', b'', bytes(10**7)))\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == -9
    with opened("b") as cache:
        assert cache.get(b"kept")[1].tolist() == [1] * 4 and cache.get(b"torn") is None


def test_alterations():
    image = torch.rand(3, 48, 48) + 1

    def under(*how):
        return alter(image, Alteration(*how), b"seed")

    assert (under("mask", 0.75) == 0).float().mean() == 0.75
    assert (under("noise", 0.3) - image).std() == pytest.approx(0.3, rel=0.05)
    assert under("rotation", 1)[:, -1, 0].equal(image[:, 0, 0])
    for member in (1, 2, 3):
        assert under("jigsaw", member).flatten().sort()[0].equal(image.flatten().sort()[0])
        assert not under("jigsaw", member).equal(image)
    assert under("clean", 0, 1).equal(under("clean", 0, 1)) and not under("clean", 0, 1).equal(under("clean", 0, 2))


def alterations(data, task, **params):
    (pair,), _ = ps.Space(task, "none", params=params).pairs(data)
    return pair.alterations(data)


def test_only_the_alterations_that_a_search_can_ask_for_are_made(tiny):
    data = ps.Data.from_arrays(PIXELS, FACTORS, **tiny)
    assert (
        not alterations(data, "reconstruction")
        and not alterations(data, "feature-masked")
        and not alterations(data, "inpainting")
    )
    assert {each.level for each in alterations(data, "masked")} == {0.25, 0.5, 0.75}
    assert alterations(data, ps.tasks.Masked(ratio=0.5)) == {Alteration("mask", 0.5)}
    assert {each.kind for each in alterations(data, "transformation")} == {"rotation", "jigsaw"}
    assert {each.draw for each in alterations(data, "contrastive")} == {1, 2, 3, 4}
    with pytest.raises(ps.InputError, match="noise goes up to 3"):
        alterations(data, ps.tasks.Denoising(noise=5))


def test_masked_shows_the_features_of_masked_pixels_at_the_ratio_asked_for(tiny):
    data = ps.Data.from_arrays(PIXELS, FACTORS, **tiny)
    task = ps.tasks.Masked(ratio=0.3)
    training, backbone = TrainingData(data.for_training(alterations(data, task))), data.images.extractor.backbone
    train, naive = PIXELS[data.splits.train], {}
    for level in (0.25, 0.5):
        images = [alter(backbone.prepare(p), Alteration("mask", level), pictures.array_digest(p)) for p in train]
        naive[level] = training.scaler("standard")(backbone.features(torch.stack(images)))
    torch.manual_seed(0)
    levels = []
    for _ in range(40):
        batch = task.view(training.draw(34))
        rows = batch.originals.rows[:, 0]
        assert batch.x.equal(batch.originals.under([CLEAN], batch.originals.rows * 0))
        gaps = torch.stack([(batch.shown[:, 0] - naive[level][rows]).abs().amax(1) for level in naive])
        assert gaps.amin(0).max() < 1e-2
        levels += [[*naive][nearest] for nearest in gaps.argmin(0)]
    assert np.mean(levels) == pytest.approx(0.3, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["single", "views", "time"])
def test_every_task_trains_on_images(tiny, layout):
    data = ps.Data.from_arrays(
        PIXELS if layout == "single" else PIXELS.reshape(16, 3, 32, 32, 3), layout=layout, **tiny
    )
    pairs, _ = ps.Space(list(TASKS), ["kl", "invariance"], params=SMALL | {"optimizer.kind": "adamw"}).pairs(data)
    training = TrainingData(data.for_training({each for pair in pairs for each in pair.alterations(data)}))
    assert {"feature-masked", "transformation"} <= {pair.task.name for pair in pairs}
    for pair in pairs:
        assert np.isfinite(Trainer(pair.config(pair.defaults(data), 0, 2), training).advance(2)["loss"]), pair.label


def test_a_decoders_weight_range_follows_wide_data():
    def top(task, features):
        data = ps.Data.from_arrays(np.eye(features))
        return ps.Space(task, "kl").pairs(data)[0][0].settings(data)["kl.weight"].high

    assert (top("masked", 64), top("masked", 512), top("contrastive", 512)) == (1, 32, 1)


@pytest.mark.slow
def test_a_search_on_images_exports_its_backbone(slope, tiny, shared_ray, tmp_path, computed):
    flags = [word for name, value in tiny.items() for word in (f"--{name}", value)]
    search = ["--preset", "paper-image", "--trials", 6, "--steps", 4, "--confirm-seeds", 2, "--set", "model.width=12"]
    done = cli("run", slope / "hub", *flags, *search, "--out", tmp_path / "out")
    assert done.exit_code == 0 and "CV MCC" in done.stdout and "distinct MCC" in done.stdout, done.output
    assert {each.kind for each in computed} == {"clean", "mask", "noise"}
    assert all("published_r2" in floor for floor in shown(tmp_path / "out")["floor_scores"].values())

    data = ps.read_data(slope / "hub", **tiny)
    pair = ps.Result((tmp_path / "out").rename(tmp_path / "moved")).pair("masked", "imsda")
    export = pair.export(tmp_path / "best")
    model, paths = ps.load(export), sorted((slope / "exported").rglob("0_*.png"))
    np.testing.assert_allclose(model.encode(paths), model.encode(data.x[0]), atol=1e-4)
    np.testing.assert_allclose(model.encode(paths[1]), model.encode(data.x[0, 1]), atol=1e-4)
    larger = np.asarray(Image.open(paths[0]).resize((90, 70)))[None]
    alone = torch.export.load(export / "image_encoder.pt2").module()
    codes = alone(torch.tensor(larger).permute(0, 3, 1, 2) / 255).detach()
    np.testing.assert_allclose(codes, model.encode(larger), atol=1e-3)
    assert ps.train(export).config.scores["test"] == pair.config.scores["test"]
    (export / "backbone.safetensors").unlink()
    with pytest.raises(ps.InputError, match=r"backbone\.safetensors is missing"):
        ps.load(export).encode(paths)


@pytest.mark.slow
def test_the_default_backbone_is_timms_pretrained_resnet18():
    timm = pytest.importorskip("timm")
    try:
        data = ps.Data.from_arrays(PIXELS[:4])
    except ps.InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
    reference = timm.create_model("resnet18", pretrained=True, num_classes=0).eval()
    images = (PIXELS[:4] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = reference(torch.tensor(images).float().permute(0, 3, 1, 2)).detach()
    np.testing.assert_allclose(data.x[:, 0, :512], expected, atol=1e-4)


@pytest.mark.slow
def test_new_searches_resize_as_the_model_does_and_stored_ones_as_they_did(tiny, tmp_path):
    np.savez(tmp_path / "t.npz", x=PIXELS, factors=FACTORS)
    assert ps.Data.from_arrays(PIXELS[:2], **tiny).images.card.interpolation == "bilinear"
    torch.save(pytest.importorskip("timm").create_model("test_byobnet").state_dict(), tmp_path / "w.pth")
    data = ps.read_data(tmp_path / "t.npz", image_size=48, backbone="test_byobnet", weights=tmp_path / "w.pth")
    then = read_source(replace(data.source, interpolation="bilinear"))
    for each, way in ((data, Image.Resampling.BICUBIC), (then, Image.Resampling.BILINEAR)):
        backbone = each.images.extractor.backbone
        found = (backbone.prepare(PIXELS[0]) * backbone.sd + backbone.mean).permute(1, 2, 0) * 255
        assert np.abs(found.numpy() - np.asarray(Image.fromarray(PIXELS[0]).resize((48, 48), way))).mean() < 1
    assert then.fingerprint != data.fingerprint and not np.allclose(then.x, data.x)
    model = ps.train(ps.Config(task="reconstruction", params=SMALL, steps=2), then)
    assert ps.train(model.config).config.scores == model.config.scores


def test_a_stored_backbone_name_is_never_an_address(tiny):
    from pairsmith.core.vision.backbone import restored

    card = ps.Data.from_arrays(PIXELS[:2], **tiny).images.card
    with pytest.raises(ps.InputError, match="Unknown backbone"):
        restored(replace(card, name="local-dir:resnet18"), b"")


def test_images_that_change_after_they_were_read_are_not_altered(tiny):
    pixels = PIXELS.copy()
    data = ps.Data.from_arrays(pixels, **tiny)
    pixels[:] = PIXELS[::-1]
    with pytest.raises(ps.InputError, match="changed since they were read"):
        data.for_training([Alteration("mask", 0.5)])


def test_retraining_keeps_the_backbone_and_grey_views_are_not_taken_for_colours(tiny, tmp_path):
    np.save(tmp_path / "x.npy", grey := PIXELS.transpose(0, 3, 1, 2).copy())
    config = ps.Config(task="transformation", params=SMALL | {"transformation.count": 2}, steps=2)
    model = ps.train(config, ps.read_data(tmp_path / "x.npy", layout="views", **tiny))
    np.save(tmp_path / "new.npy", grey.repeat(2, axis=-1))
    assert ps.train(model.config, tmp_path / "new.npy").config.data.backbone == model.config.data.backbone
    assert model.encode(grey[..., None]).shape[:2] == (48, 3)
    for attempt in (
        lambda: model.encode(grey),
        lambda: write_codes(model, str(tmp_path / "x.npy"), tmp_path / "c.npy", {}, False, []),
    ):
        with pytest.raises(ps.InputError, match="Put a channel axis last"):
            attempt()


def test_a_unit_that_seldom_fires_is_not_blown_up(tiny):
    data = ps.Data.from_arrays(PIXELS, **tiny)
    data.x[..., 0] = 1e-9 * RANDOM.normal(size=(48, 1))
    rows = data.x[data.splits.train, 0]
    np.testing.assert_allclose(TrainingData(data).scaler("standard").spread, np.sqrt(rows.var(0).mean()), rtol=1e-4)


@pytest.mark.slow
def test_the_cpu_is_not_only_for_trials_when_it_is_asked_for(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("pairsmith.core._utils.devices.device_for", lambda device: pytest.fail("It looked for a GPU."))
    images = np.random.default_rng(7).integers(256, size=(30, 16, 16, 3), dtype=np.uint8)
    np.savez(tmp_path / "images.npz", x=images)
    (tmp_path / "config.json").write_text('{"format_version": 2, "task": "masked", "steps": 1}')
    flags = "--backbone", tiny["backbone"], "--weights", tiny["weights"], "--out", tmp_path / "out", "--device", "cpu"
    done = cli("train", tmp_path / "config.json", tmp_path / "images.npz", *flags)
    assert done.exit_code == 0 and ps.load(tmp_path / "out").config.device == "cpu", done.stderr


def test_grid_pooling_follows_the_mean_with_the_cells_of_the_middle_map(tiny):
    grid, mean = (ps.Data.from_arrays(PIXELS, **tiny, pooling=way) for way in (None, "mean"))
    backbone, maps = grid.images.extractor.backbone, []
    backbone.network.layer2.register_forward_hook(lambda _, __, output: maps.append(output))
    backbone.network(torch.stack([backbone.prepare(each) for each in PIXELS]))
    assert maps[0].shape[2:] == (4, 4)
    np.testing.assert_allclose(grid.x[:, 0], np.hstack([mean.x[:, 0], maps[0].flatten(1)]), atol=1e-5)
    assert grid.fingerprint != mean.fingerprint


def test_an_older_search_of_mean_features_answers_the_same_call(tiny, tmp_path, monkeypatch):
    def search(pixels, **pooling):
        data = ps.Data.from_arrays(pixels, FACTORS, **tiny, **pooling)
        space = ps.Space(tasks=["reconstruction"], constraints=[None], params=SMALL)
        search_here(tmp_path, data, space, trials=1, seeds=1)
        return ps.Result(tmp_path).table()

    with monkeypatch.context() as patch:
        patch.setattr("pairsmith.spaces.stored.VERSION", "0.4.0")
        table = search(PIXELS, pooling="mean")
    assert search(PIXELS) == table
    with pytest.raises(ps.InputError, match="fingerprint was"):
        search(255 - PIXELS)


def test_pooling_is_refused_where_it_means_nothing(tiny):
    with pytest.raises(ps.InputError, match="grid or mean, not 'max'"):
        ps.Data.from_arrays(PIXELS, **tiny, pooling="max")
    with pytest.raises(ps.InputError, match="no use for --pooling"):
        ps.Data.from_arrays(PIXELS, backbone="none", pooling="grid")
