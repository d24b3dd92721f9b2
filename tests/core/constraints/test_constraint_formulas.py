import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from passes import DATA, assert_same, cells, distance, forward, mean
from torch.autograd.functional import jacobian
from torch.distributions import Normal, kl_divergence

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith import tasks as T
from pairsmith.core.constraints.imsda import DomainFlow
from pairsmith.core.model import decoders
from pairsmith.core.model.decoders import MLPDecoder
from pairsmith.core.parts.decoder import Decoder
from pairsmith.trials.training.batches import TrainingData

STANDARD = Normal(torch.tensor(0.0).double(), 1.0)


def built(constraint, **options):
    objective, out = forward(T.Reconstruction(), constraint, **options)
    return objective, objective.constraints[0], out


def posterior(out, at):
    return Normal(out.mean[at], (out.log_variance[at] / 2).exp())


def plain_kl(out, at):
    return kl_divergence(posterior(out, at), STANDARD).sum()


def test_loss_is_task_plus_weighted_constraints():
    objective, out = forward(T.Reconstruction(), C.KL(weight=0.3), C.JacobianSparsity(weight=0.7))
    kl, sparsity = objective.constraints
    expected = objective.task.loss(out) + 0.3 * kl.penalty(out) + 0.7 * sparsity.penalty(out)
    assert_same(objective.loss(out), expected, objective)


def test_codes_are_sampled_only_under_a_prior():
    _, out = forward(T.Reconstruction(), samples=50)
    assert out.z.equal(out.mean)
    _, out = forward(T.Reconstruction(), C.KL(), samples=50)
    noise = (out.z - out.mean) / (out.log_variance / 2).exp()
    assert abs(noise.mean()) < 0.15 and abs(noise.std() - 1) < 0.1


@pytest.mark.parametrize(("most", "progress", "capacity"), [(0, 0.3, 0), (40, 0, 0), (40, 0.1, 10), (40, 0.9, 40)])
def test_kl_with_capacity(most, progress, capacity):
    objective, kl, out = built(C.KL(capacity_max=most, capacity_stop=0.4), progress=progress)
    assert_same(kl.penalty(out), abs(mean(plain_kl(out, at) for at in cells(out)) - capacity), objective)


def test_conditional_prior():
    objective, part, out = built(C.ConditionalPrior())
    priors = [Normal(row[:4], (row[4:] / 2).exp()) for row in part.prior.weight]
    naive = mean(kl_divergence(posterior(out, at), priors[out.batch.domains[at]]).sum() for at in cells(out))
    assert_same(part.penalty(out), naive, objective)


def test_flow_starts_as_identity_and_stays_monotone_with_exact_log_determinant():
    torch.manual_seed(0)
    flow, grid = DomainFlow(2, 3).double(), torch.linspace(-9, 9, 400).double()[:, None].expand(-1, 3)
    zero = torch.zeros(400, dtype=torch.long)
    torch.testing.assert_close(flow(grid, zero)[0], grid)
    torch.nn.init.normal_(flow.embedding, std=0.7)
    assert (flow(grid, zero)[0].diff(dim=0) > 0).all()
    assert not flow(grid, zero)[0].allclose(flow(grid, zero + 1)[0])
    for style in 3 * torch.randn(10, 3).double():
        slopes = jacobian(lambda s: flow(s, zero[0])[0], style)
        torch.testing.assert_close(flow(style, zero[0])[1], slopes.slogdet().logabsdet)


@pytest.mark.parametrize("flow", ["spline", "affine"])
def test_imsda(flow):
    objective, part, out = built(C.IMSDA(flow_kind=flow, capacity_max=30, capacity_stop=0.5, style_ratio=0.3))
    kls, styles = {}, []
    for at in cells(out):
        q, domain = posterior(out, at), out.batch.domains[at]
        slopes = jacobian(lambda s, u=domain: part.flow(s, u)[0], out.z[at][4:], create_graph=True)
        styles.append(-STANDARD.log_prob(part.flow(out.z[at][4:], domain)[0]).sum())
        kl = kl_divergence(q, STANDARD)[:4].sum() - q.entropy()[4:].sum() + styles[-1] - slopes.det().abs().log()
        kls.setdefault(int(domain), []).append(kl)
    gap = sum(abs(mean(each) - 15) * len(each) for each in kls.values()) / len(styles)
    assert_same(part.penalty(out), gap + 0.3 * mean(styles), objective)


@pytest.mark.parametrize(("score_style", "content"), [(False, 4), (True, 1)])
def test_imsda_keeps_the_scored_width(score_style, content):
    objective, _, out = built(C.IMSDA(style_dim=3, score_style=score_style))
    assert (out.content.shape[-1], out.window.shape[-1]) == (content, content + 3)
    assert objective.model(out.x[:, 0]).shape[-1] == 4


def network(part, index, inputs):
    for depth, layer in enumerate(part.networks.layers):
        inputs = torch.where(inputs > 0, inputs, 0.2 * inputs) if depth else inputs
        inputs = inputs @ layer.weight[index] + layer.bias.view(4, -1)[index]
    return inputs


def naive_divergence(part, out, log_prior):
    """Eq. 82 over γ, for a `log_prior(context, z)` of one step."""
    future = []
    for i, t in cells(out):
        if t >= 2:
            domain = [] if part.embedding is None else [part.embedding.weight[out.batch.domains[i, t]]]
            context = torch.cat([*domain, out.z[i, t - 2], out.z[i, t - 1]])
            future.append(-posterior(out, (i, t)).entropy().sum() - log_prior(context, out.z[i, t]))
    initial = mean(plain_kl(out, (i, 0)) + plain_kl(out, (i, 1)) for i in range(len(out.x)))
    return part.beta_over_gamma * initial + mean(future)


@pytest.mark.parametrize("with_domains", [False, True])
def test_tdrl(with_domains):
    data = DATA["time"]
    data = data if with_domains else ps.Data.from_arrays(data.x, data.factors, layout="time")
    tdrl = C.TDRL(weight=0.2, beta_over_gamma=0.4, latent_weight=0.5, delta_weight=0.7, depth=3)
    objective, part, out = built(tdrl, on=data)
    with torch.no_grad():
        part.networks.layers[-1].weight *= 0.2  # keeps every slope above the guard
    assert (part.embedding is not None) == with_domains

    def log_prior(context, z):
        def residuals(z):
            return z + torch.cat([network(part, j, torch.cat([context, z[j : j + 1]])) for j in range(4)])

        return STANDARD.log_prob(residuals(z)).sum() + jacobian(residuals, z, create_graph=True).det().abs().log()

    omega = naive_divergence(part, out, log_prior)
    got, h = out.decoded_features, out.features
    latent = mean(distance(got[at], h[at]) for at in cells(out))
    delta = mean(distance(got[i, t] - got[i, t - 1], h[i, t] - h[i, t - 1]) for i, t in cells(out) if t)
    assert_same(part.term(out), 0.2 * omega + 0.5 * latent + 0.7 * delta, objective)


def test_tdrl_never_rewards_a_flat_or_folded_residual():
    _, part, _ = built(C.TDRL(width=1, depth=1), on="time")
    first, last = part.networks.layers

    def log_prior(slope):
        """Each residual is slope · z, read at z = 0."""
        with torch.no_grad():
            first.weight.zero_()[:, -1] = 1
            first.bias.fill_(1)
            last.weight.fill_(slope - 1)
            last.bias.fill_(1 - slope)
        return part.log_prior(torch.zeros(1, 12).double(), torch.zeros(1, 4).double()).item()

    assert log_prior(2) == pytest.approx(4 * Normal(0.0, 0.5).log_prob(torch.tensor(0.0)).item())
    assert -math.inf < log_prior(-2) < log_prior(0) < log_prior(0.05) < log_prior(0.2)


@pytest.mark.parametrize("instantaneous", [True, False])
def test_mechanism_sparsity(instantaneous):
    objective, part, out = built(C.MechanismSparsity(sparsity_ratio=0.6, instantaneous=instantaneous), on="time")
    within = part.within.view(4, 4) * (1 - torch.eye(4)) if instantaneous else torch.zeros(4, 4).double()
    spread, slopes = torch.linalg.inv(torch.eye(4) - within), []

    def log_prior(context, z):
        def outputs(context):
            return torch.stack([network(part, j, context) for j in range(4)], dim=1)

        slopes.append(jacobian(lambda c: outputs(c)[0], context, create_graph=True)[:, -8:].abs())
        location, log_sd = outputs(context)
        covariance = spread.T @ torch.diag((2 * log_sd).exp()) @ spread
        return torch.distributions.MultivariateNormal(location @ spread, covariance).log_prob(z)

    omega, edges = naive_divergence(part, out, log_prior), torch.zeros(3, 4, 4).double()
    for lag, cause, effect in itertools.product(range(3), range(4), range(4)):
        slope = mean(slopes)[effect, 4 * (2 - lag) + cause] if lag else within[cause, effect].abs()
        strength = slope * out.z[:, 2 - lag : 4 - lag, cause].std() / out.z[:, 2:, effect].std()
        edges[lag, cause, effect] = strength / (strength + 0.3)
    torch.testing.assert_close(part.graph(out), edges)
    assert bool(edges[0].any()) == instantaneous
    assert_same(part.penalty(out), omega + 0.6 * edges.sum(), objective)


@pytest.mark.parametrize("company", [(), (C.AdditiveDecoder(),)])
@pytest.mark.parametrize("on", ["single", "time"])
def test_jacobian_sparsity(on, company):
    objective, out = forward(T.Reconstruction(), C.JacobianSparsity(), *company, on=on)

    def decode(window):
        return objective.decoder.frame(objective.decoder.features(window[None]))

    naive = mean(jacobian(decode, out.window[at], create_graph=True).abs().sum() for at in cells(out))
    assert_same(objective.constraints[0].penalty(out), naive, objective)


@pytest.mark.parametrize("depth", [2, 3, 5])
def test_a_jacobians_norm_in_pieces_is_that_of_the_whole(depth):
    decoder = MLPDecoder(replace(forward(T.Reconstruction(), C.KL())[1].shape, features=600, depth=depth)).double()
    window = torch.randn(200, decoder.head.layers[0].in_features, dtype=torch.double)
    assert_same(decoder.jacobian_norm(window), Decoder.jacobian(decoder, window).abs().sum() / 200, decoder)


def test_a_frame_decoders_jacobian_in_pieces_is_that_of_the_whole(monkeypatch):
    shape = replace(forward(T.Reconstruction(), C.KL())[1].shape, features=4 * 6 * 7, frame=(4, 6, 7))
    monkeypatch.setattr(decoders, "JACOBIAN_ENTRIES", 3 * shape.window * shape.features)
    decoder, window = decoders.ConvDecoder(shape).double(), torch.randn(7, shape.window, dtype=torch.double)
    assert_same(decoder.jacobian_norm(window), decoder.jacobian(window).abs().sum() / 7, decoder)


def test_l1():
    objective, part, out = built(C.L1())
    assert_same(part.penalty(out), mean(sum(abs(each) for each in out.z[at]) for at in cells(out)), objective)


def test_activation_sparsity():
    objective, part, out = built(C.ActivationSparsity(rate=0.2))
    rates = mean(1 / (1 + torch.exp(-out.mean[at])) for at in cells(out))
    wanted = torch.distributions.Bernoulli(torch.tensor(0.2, dtype=torch.float64))
    assert_same(part.penalty(out), kl_divergence(wanted, torch.distributions.Bernoulli(rates)).sum(), objective)


def test_vq():
    objective, part, out = built(C.VQ(codes=9, commitment=0.3))
    chosen = {at: min(part.entries.view(9, 4), key=lambda e: distance(e, out.mean[at])) for at in cells(out)}
    naive = mean(
        distance(out.mean[at].detach(), entry) + 0.3 * distance(out.mean[at], entry.detach())
        for at, entry in chosen.items()
    )
    assert_same(part.penalty(out), naive, objective)
    torch.testing.assert_close(out.z.flatten(0, 1), torch.stack(list(chosen.values())))
    assert (torch.autograd.grad(out.z.sum(), out.mean)[0] == 1).all()


def test_adversarial_and_its_critic():
    objective, part, out = built(C.Adversarial())

    def believed(z):
        return 1 / (1 + torch.exp(-part.critic(z)[0]))

    assert_same(part.penalty(out), mean(-believed(out.z[at]).log() for at in cells(out)), objective)
    torch.manual_seed(1)
    noise = torch.randn_like(out.z.detach())
    naive = -mean(believed(noise[at]).log() + (1 - believed(out.z[at].detach())).log() for at in cells(out))
    torch.manual_seed(1)
    assert_same(part.critic_loss(out), naive, objective)


def test_energy_learns_the_codes_negative_log_density():
    objective, part, out = built(C.Energy())
    naive = mean(part.critic(out.z[at])[0] + out.z[at] @ out.z[at] / 2 for at in cells(out))
    assert_same(part.penalty(out), naive, objective)
    optimizer, codes = torch.optim.Adam(part.critic.parameters(), 5e-3), Normal(torch.full((4,), 0.5).double(), 0.8)
    for _ in range(300):
        out.sample = codes.sample((256, 1))
        optimizer.zero_grad()
        part.critic_loss(out).backward()
        optimizer.step()
    entropy = codes.entropy().sum().item()
    assert part.penalty(out).item() + 2 * math.log(2 * math.pi) == pytest.approx(entropy, abs=0.3)


def standardised(codes):
    rows = codes.flatten(0, 1)
    return (codes - rows.mean(0)) / (rows.var(0, correction=0) + 1e-8).sqrt()


def test_invariance_of_samples():
    objective, part, out = built(C.Invariance(statistic="sample"))
    z = standardised(out.mean[..., :4])
    assert out.z.shape[-1] == 6
    naive = mean(distance(views[a], views[b]) for views in z for a, b in itertools.combinations(range(3), 2))
    assert_same(part.penalty(out), naive, objective)


def test_invariance_of_distributions():
    objective, part, out = built(C.Invariance(statistic="distribution"))
    z = standardised(out.mean[..., :4])

    def moments(rows):
        return torch.cat([rows.mean(0), mean(torch.outer(row, row) for row in rows).flatten()])

    whole = moments(z.flatten(0, 1))
    naive = mean(distance(moments(z[out.batch.domains == out.batch.domains[at]]), whole) for at in cells(out))
    assert_same(part.penalty(out), naive, objective)


def test_intervention():
    objective, part, out = built(C.Intervention(), on="interventions")
    each = zip(standardised(out.mean), out.batch.unchanged, strict=True)
    assert_same(part.penalty(out), mean(distance(z[0][still], z[1][still]) for z, still in each), objective)


@pytest.mark.parametrize(("edges", "still"), [([], [1, 2, 3]), ([(0, 1), (1, 2), (3, 0)], [3])])
def test_descendants_of_a_target_may_change(edges, still):
    data, graph = DATA["interventions"], np.zeros((4, 4))
    for edge in edges:
        graph[edge] = 1
    first = np.tile([True, False, False, False], (data.samples, 1))
    data = ps.Data.from_arrays(data.x, data.factors, layout="views", intervened=first, graph=graph)
    assert TrainingData(data).draw(1).unchanged[0].nonzero().flatten().tolist() == still


@pytest.mark.parametrize("alpha", ["constant", "learned"])
@pytest.mark.parametrize("on", ["single", "time"])
def test_additive_decoder(alpha, on):
    objective, part, out = built(C.AdditiveDecoder(alpha=alpha), on=on)
    decoder = objective.decoder

    def naive(window):
        shares = [0.5, 0.5] if alpha == "constant" else decoder.shares(window).softmax(0)
        blocks = window.view(-1, 4)[:, :2], window.view(-1, 4)[:, 2:]
        return sum(shares[k] * decoder.output(decoder.branches[k](blocks[k].flatten())) for k in range(2))

    torch.testing.assert_close(out.decoded.flatten(0, 1), torch.stack([naive(out.window[at]) for at in cells(out)]))
    assert part.term(out) == 0 and "weight" not in part.declared()
