"""The parts that pixels brought, against naive versions of their formulas, and on a small scene."""

import colorsys
from dataclasses import replace

import numpy as np
import pytest
import torch
from passes import assert_same, forward, mean, surprise
from torch.distributions import Normal, kl_divergence

import pairsmith as ps
from pairsmith.core.encoders.pixels import Keypoints
from pairsmith.core.model import pixel_decoders
from pairsmith.core.model.convolutions import shrunk
from pairsmith.core.parts.pixels import Pixels, _recoloured
from pairsmith.trials.checks.conformance import _small_pixels, _with_targets
from pairsmith.trials.checks.rehearsal import rehearse
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

SINGLE, PAIRS = _small_pixels()
SMALL = {"model.width": 8, "optimizer.batch_size": 8}


@pytest.mark.parametrize(("p", "bounded", "on"), [(1.0, False, "time"), (2.0, True, "views"), (1.5, False, "views")])
def test_lp_contrastive(p, bounded, on):
    objective, out = forward(ps.tasks.LpContrastive(p=p, bounded=bounded), on=on)
    z = out.z.tanh() * objective.task.log_sizes.exp() if bounded else out.z
    count = range(len(z))

    def similarity(first, second):
        return -sum(abs(a - b) ** p for a, b in zip(first, second, strict=True))

    naive = mean(
        surprise([similarity(z[n, side], z[other, 1 - side]) for other in count], n) for n in count for side in (0, 1)
    )
    assert out.z.shape[1] == 2
    assert_same(objective.task.loss(out), naive, objective)


def test_two_steps_are_neighbours_and_keep_their_targets():
    steps = torch.arange(6.0).expand(200, 6)[..., None]
    kept = ps.Batch(steps, unchanged=steps > 2).two_steps()
    assert (kept.x.diff(dim=1) == 1).all() and {*kept.x[:, 0, 0].tolist()} == {0, 1, 2, 3, 4}
    assert kept.unchanged.equal(kept.x > 2)


def test_ada_gvae_averages_the_dimensions_that_differ_least():
    torch.manual_seed(0)
    means, log_variances = torch.randn(2, 5, 3, 4, dtype=torch.double)
    found_means, found_log_variances = ps.constraints.AdaGVAE().posterior(means, log_variances)
    for n in range(5):
        first, second = (Normal(means[n, slot], (log_variances[n, slot] / 2).exp()) for slot in (0, 1))
        gaps = kl_divergence(first, second) + kl_divergence(second, first)
        for j, gap in enumerate(gaps):
            wanted = means[n, :, j].clone(), log_variances[n, :, j].exp()
            if gap < (gaps.min() + gaps.max()) / 2:
                for values in wanted:
                    values[:2] = values[:2].mean()
            torch.testing.assert_close((found_means[n, :, j], found_log_variances[n, :, j].exp()), wanted)


def test_citris():
    data = replace(_with_targets(), domains=None)
    objective, out = forward(ps.tasks.Reconstruction(), ps.constraints.CITRIS(depth=1), on=data)
    part, (first, last) = objective.constraints[0], objective.constraints[0].networks.layers
    lag, code, later = out.shape.lag, out.shape.code, []
    for n in range(len(out.z)):
        for t in range(lag, out.z.shape[1]):
            total = 0
            for j in range(code):
                targeted = not out.batch.unchanged[n, t, j % out.shape.targets]
                inputs = torch.cat([out.z[n, t - lag : t].flatten(), torch.tensor([float(targeted)])])
                hidden = torch.nn.functional.leaky_relu(inputs @ first.weight[j] + first.bias.view(code, -1)[j], 0.2)
                shift, log_sd = hidden @ last.weight[j] + last.bias.view(code, -1)[j]
                prior = Normal(shift + (0 if targeted else out.z[n, t - 1, j]), log_sd.exp())
                posterior = Normal(out.mean[n, t, j], (out.log_variance[n, t, j] / 2).exp())
                total = total - posterior.entropy() - prior.log_prob(out.z[n, t, j])
            later.append(total)
    initial = kl_divergence(Normal(out.mean[:, :lag], (out.log_variance[:, :lag] / 2).exp()), Normal(0, 1))
    assert_same(part.penalty(out), part.beta_over_gamma * initial.sum((1, 2)).mean() + mean(later), objective)


def test_a_keypoint_lies_where_its_map_is_active():
    keypoints = Keypoints(1, 16, 4)
    with torch.no_grad():
        for layer in (keypoints.edges, keypoints.maps):
            layer.weight.fill_(1.0)
            layer.bias.zero_()
    image = torch.zeros(1, 1, 16, 16)
    image[..., 2:4, 12:14] = 1
    torch.testing.assert_close(keypoints(image)[0, :2], torch.tensor([3 / 8 - 1, 13 / 8 - 1]), atol=1e-3, rtol=0)


def built(data=SINGLE, **params):
    return Trainer(
        ps.Config(task="reconstruction", encoder="pixels", params=SMALL | params, steps=1), TrainingData(data)
    )


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli"])
def test_the_broadcast_decoders_sampled_error_averages_to_the_whole_images(likelihood, monkeypatch):
    monkeypatch.setattr(pixel_decoders, "PIXELS_PER_STEP", 8)
    trainer = built(**{"decoder.likelihood": likelihood})
    torch.manual_seed(0)
    out, scaler = trainer.objective.run(trainer.training.draw(8)), trainer.model.scaler
    whole = (out.decoded - out.x).square().sum(-1).mean()
    if likelihood == "bernoulli":
        shares, wanted = scaler.inverse(out.decoded) / 255, scaler.inverse(out.x) / 255
        surprises = -(wanted * shares.log() + (1 - wanted) * (1 - shares).log())
        whole = (surprises * (255 / scaler.spread) ** 2 / 2).sum(-1).mean()
    assert mean(out.error(out.x).item() for _ in range(100)) == pytest.approx(whole.item(), rel=0.02)


def test_the_thumbnail_decoder_has_the_gradient_of_the_whole_images_error():
    images = np.random.default_rng(0).integers(256, size=(40, 32, 32, 1), dtype=np.uint8)
    trainer = built(ps.Data.from_arrays(images, backbone="none"), **{"decoder.kind": "thumbnail"})
    out, weights = trainer.objective.run(trainer.training.draw(8)), list(trainer.objective.decoder.parameters())
    losses = out.error(out.x), (out.decoded - out.x).square().sum(-1).mean()
    torch.testing.assert_close(
        *(torch.autograd.grad(each, weights, retain_graph=True) for each in losses), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("kind", ["broadcast", "thumbnail"])
def test_the_jacobian_of_a_pixel_decoder(kind):
    decoder, window = built(**{"decoder.kind": kind}).objective.decoder, torch.randn(3, 2)
    torch.testing.assert_close(decoder.jacobian_norm(window), decoder.jacobian(window).abs().sum() / 3)


def test_a_third_of_a_turn_moves_hue_by_a_third_and_a_change_of_no_size_changes_nothing():
    colour = torch.tensor([0.8, 0.3, 0.1]).view(1, 3, 1, 1)
    turned = _recoloured(colour, torch.tensor([2 * np.pi / 3]), torch.ones(1))
    (hue, *rest), (new, *others) = (colorsys.rgb_to_hsv(*each.flatten().tolist()) for each in (colour, turned))
    assert (new - hue) % 1 == pytest.approx(1 / 3, abs=1e-5) and rest == pytest.approx(others, abs=1e-5)
    images = torch.randn(9, 1, 3, 8, 8)
    pixels = Pixels(images, torch.full((3, 1, 1), -2.0), torch.full((3, 1, 1), 3.0))
    torch.testing.assert_close(pixels.with_one_change(0.0), images.flatten(2), atol=1e-5, rtol=0)
    assert ((pixels.with_one_change(1.0) - images.flatten(2)).abs().amax(-1) > 1e-3).all()


def test_lambda_follows_the_number_of_pixels_where_there_is_a_decoder():
    def weights(side, task):
        images = np.random.default_rng(0).integers(256, size=(40, side, side, 1), dtype=np.uint8)
        data = ps.Data.from_arrays(images, backbone="none")
        pair = ps.Space(task, "kl").pairs(data)[0][0]
        return np.array([pair.defaults(data)["kl.weight"], pair.settings(data)["kl.weight"].low])

    np.testing.assert_allclose(weights(32, "reconstruction"), 4 * weights(16, "reconstruction"), rtol=0.01)
    np.testing.assert_equal(weights(32, "lp-augmented"), weights(16, "lp-augmented"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "constraint", "params"),
    [
        ("reconstruction", "ada-gvae", {"pixels.kind": "keypoints", "decoder.likelihood": "bernoulli"}),
        ("cross-view", "jacobian-sparsity", {"pixels.kind": "thumbnail", "decoder.kind": "thumbnail"}),
        ("lp-augmented", "kl", {"pixels.kind": "linear", "input.scaling": "sqrt"}),
    ],
)
def test_each_part_is_rehearsed_exported_decoded_and_built_again(tmp_path, task, constraint, params):
    config = ps.Config(task=task, constraints=[constraint], encoder="pixels", params=SMALL | params, steps=3)
    rehearse(config, PAIRS)
    model = ps.load(ps.train(config, PAIRS).export(tmp_path))
    images = PAIRS.x[:3, 0].reshape(3, 3, 8, 8)
    codes = model.encode(images)
    alone = torch.export.load(tmp_path / "image_encoder.pt2").module()
    np.testing.assert_allclose(alone(torch.tensor(images) / 255).detach(), codes, atol=1e-3)
    module = ps.build(tmp_path, PAIRS, trained=True)
    np.testing.assert_allclose(module(PAIRS.x[:3, 0]).detach(), codes, atol=1e-4)
    assert module.loss(PAIRS.x[:8]).isfinite()
    assert task == "lp-augmented" or model.decode(codes).shape == (3, 192)


@pytest.mark.slow
def test_keypoints_and_an_l1_contrast_find_a_dot_that_moves_in_laplace_steps():
    random = np.random.default_rng(0)
    z = random.uniform(3, 13, (600, 1, 2)).repeat(2, axis=1)
    z[:, 1] += random.laplace(0, 0.5, (600, 2))
    grid = np.stack(np.indices((16, 16)), axis=-1)
    images = (255 * np.exp(-np.square(grid - z[:, :, None, None]).sum(-1) / 4)).astype(np.uint8)[..., None]
    data = ps.Data.from_arrays(images, z, layout="views", backbone="none")

    def mcc(steps):
        config = ps.Config(task="lp-contrastive", encoder="pixels", params={"model.spare": 4}, steps=steps)
        return ps.train(config, data).config.scores["test"]["mcc"]

    assert mcc(150) > max(0.9, mcc(1) + 0.1)


def test_only_keypoints_have_keypoints():
    images = torch.zeros(2, 3, 8, 8)
    found = [built(**{"pixels.kind": kind}).model.encoder.keypoints(images) for kind in ("keypoints", "thumbnail")]
    assert found[0].shape == (2, 2, 2) and found[1] is None


@pytest.mark.parametrize("side", [20, 10, 16, 7])
def test_shrinking_is_adaptive_pooling(side):
    images = torch.randn(2, 3, 20, 20)
    torch.testing.assert_close(shrunk(images, side), torch.nn.functional.adaptive_avg_pool2d(images, side))
