"""The constraints that come from other papers, against naive versions."""

import math
from dataclasses import replace

import pytest
import torch
from passes import DATA, assert_same, cells, forward, mean, surprise
from torch.distributions import Laplace, Normal, kl_divergence

from pairsmith import constraints as C
from pairsmith import tasks as T


def built(*constraints, **options):
    objective, out = forward(T.Reconstruction(), *constraints, **options)
    return objective, objective.constraints[-1], out


@pytest.mark.parametrize(("statistic", "powers"), [("linear", []), ("absolute", [1]), ("square", [2])])
def test_domain_classifier(statistic, powers):
    objective, part, out = built(C.ConditionalPrior(), C.DomainClassifier(statistic=statistic))

    def logits(z):
        read = torch.stack([*z, *(abs(value) ** power for power in powers for value in z)])
        return [row @ read + bias for row, bias in zip(part.head.weight, part.head.bias, strict=True)]

    naive = mean(surprise(logits(out.z[at]), out.batch.domains[at]) for at in cells(out))
    assert_same(part.penalty(out), naive, objective)


def posterior(out, at):
    return Normal(out.mean[at], (out.log_variance[at] / 2).exp())


def plain_kl(out, places):
    return mean(kl_divergence(posterior(out, at), Normal(0, 1)).sum() for at in places)


def test_total_correlation():
    objective, part, out = built(C.TotalCorrelation(beta=4), samples=4)
    population = len(DATA["views"].splits.train)

    def log_ratio(i, slot):
        weights = [1 / population if j == i else (1 - 1 / population) / 3 for j in range(4)]
        densities = [posterior(out, (j, slot)).log_prob(out.z[i, slot]).exp() for j in range(4)]
        joint = sum(weight * each.prod() for weight, each in zip(weights, densities, strict=True))
        marginals = sum(weight * each for weight, each in zip(weights, densities, strict=True))
        return (joint / marginals.prod()).log()

    naive = plain_kl(out, cells(out)) + 3 * mean(log_ratio(*at) for at in cells(out))
    assert_same(part.penalty(out), naive, objective)


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_total_correlation_of_a_gaussian(correlation):
    _, part, out = built(C.TotalCorrelation(), on="single")
    mixing = torch.linalg.cholesky(torch.tensor([[0.85, correlation], [correlation, 0.85]]))
    out.mean, out.log_variance = torch.randn(1000, 1, 2) @ mixing.T, torch.full((1000, 1, 2), math.log(0.15))
    out.sample = out.mean + math.sqrt(0.15) * torch.randn_like(out.mean)
    out.shape = replace(out.shape, samples=100_000)
    assert part.total_correlation(out).item() == pytest.approx(-math.log(1 - correlation**2) / 2, abs=0.06)


def test_factor_vae():
    objective, part, out = built(C.FactorVAE(gamma=3))

    def real(z):
        """The critic's probability that z is a code, and not a shuffled one."""
        return 1 - part.critic(z).sigmoid()[0]

    odds = mean((real(out.z[at]) / (1 - real(out.z[at]))).log() for at in cells(out))
    assert_same(part.penalty(out), plain_kl(out, cells(out)) + 3 * odds, objective)

    codes = out.z.detach()
    torch.manual_seed(1)
    shuffled = part.reference(codes)
    assert shuffled.flatten(0, 1).sort(0).values.equal(codes.flatten(0, 1).sort(0).values)
    assert not any(shuffled[at].equal(codes[other]) for at in cells(out) for other in cells(out))
    naive = mean(-real(codes[at]).log() - (1 - real(shuffled[at])).log() for at in cells(out))
    torch.manual_seed(1)
    assert_same(part.critic_loss(out), naive, objective)


@pytest.mark.parametrize("kind", ["i", "ii"])
def test_dip_vae(kind):
    objective, part, out = built(C.DIPVAE(kind=kind, off_diagonal=2, diagonal_ratio=5))
    centre = mean(out.mean[at] for at in cells(out))
    covariance = mean(torch.outer(out.mean[at], out.mean[at]) for at in cells(out)) - torch.outer(centre, centre)
    if kind == "ii":
        covariance = covariance + mean(torch.diag(posterior(out, at).variance) for at in cells(out))
    moments = sum(
        10 * (covariance[i, j] - 1) ** 2 if i == j else 2 * covariance[i, j] ** 2 for i in range(4) for j in range(4)
    )
    assert_same(part.penalty(out), plain_kl(out, cells(out)) + moments, objective)


def test_slowness():
    objective, part, out = built(C.Slowness(gamma=3, rate=2), on="time")
    earlier = [(i, t) for i, t in cells(out) if t < 3]

    def transition(i, t):
        before, after = posterior(out, (i, t)), posterior(out, (i, t + 1))
        step = Normal(after.mean - before.mean, (after.variance + before.variance).sqrt())
        cross_entropy = kl_divergence(step, Laplace(0, 0.5)) + step.entropy()
        return (cross_entropy - after.entropy()).sum()

    assert_same(part.penalty(out), plain_kl(out, earlier) + 3 * mean(transition(*at) for at in earlier), objective)
