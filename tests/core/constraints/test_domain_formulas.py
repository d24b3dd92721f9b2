"""The constraints on how domains and labels may change the code, against naive versions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from passes import DATA, assert_same, cells, distance, forward, mean
from torch.autograd.functional import jacobian
from torch.distributions import MultivariateNormal, Normal, kl_divergence

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith import tasks as T


def built(constraint, **options):
    objective, out = forward(T.Reconstruction(), constraint, **options)
    return objective, objective.constraints[0], out


@pytest.mark.parametrize("source", ["domains", "classes", "values"])
def test_sparse_auxiliary_mechanisms(source):
    data = DATA["single"]
    if source == "values":
        data = ps.Data.from_arrays(data.x, data.factors, labels=np.random.RandomState(0).randn(80, 1, 3))
    kind = C.DomainSparsity if source == "domains" else C.LabelSparsity
    objective, part, out = built(kind(sparsity_ratio=0.7), on=data)

    def prior(u):
        numbers = part.base + sum(value * effect for value, effect in zip(u, part.effects, strict=True))
        return Normal(numbers[:4], numbers[4:].exp())

    units, given = torch.eye(3).double(), out.batch.domains if source == "domains" else out.batch.labels
    priors = {at: prior(given[at] if source == "values" else units[given[at]]) for at in cells(out)}
    kl = mean(
        kl_divergence(Normal(out.mean[at], (out.log_variance[at] / 2).exp()), p).sum() for at, p in priors.items()
    )
    base = prior([0, 0, 0])
    strengths = [abs(p.mean - base.mean) / base.stddev + abs((p.stddev / base.stddev).log()) for p in map(prior, units)]
    assert_same(part.penalty(out), kl + 0.7 * mean((s / (s + 0.3)).sum() for s in strengths), objective)


def standardised(out):
    rows = out.mean.flatten(0, 1)
    return (out.mean - rows.mean(0)) / (rows.var(0, correction=0) + 1e-8).sqrt()


def gaussian(rows, inside):
    """Fitted to the rows that are `inside`, and to all of them as if they were one row per column."""
    weights = torch.tensor([float(each) + rows.shape[1] / len(rows) for each in inside], dtype=torch.double)
    covariance = torch.cov(rows.T, correction=0, aweights=weights) + 0.01 * torch.eye(rows.shape[1]).double()
    return MultivariateNormal(weights @ rows / weights.sum(), covariance)


def test_score_invariance():
    objective, part, out = built(C.ScoreInvariance(), on="single", samples=12)
    rows, domains = standardised(out)[:, 0], out.batch.domains[:, 0]

    def score(row, inside):
        return jacobian(gaussian(rows, inside).log_prob, row, create_graph=True)[:4]

    naive = mean(distance(score(z, domains == u), score(z, [True] * 12)) for z, u in zip(rows, domains, strict=True))
    assert_same(part.penalty(out), naive, objective)


def test_transition_invariance():
    objective, part, out = built(C.TransitionInvariance(), on="time")
    z, later = standardised(out), [(i, t) for i, t in cells(out) if t >= 2]
    rows = torch.stack([torch.cat([z[i, t - 2], z[i, t - 1], z[i, t, :4]]) for i, t in later])
    domains = torch.stack([out.batch.domains[at] for at in later])

    def transition(row, inside):
        """From the joint's precision, where the part regresses."""
        joint = gaussian(rows, inside)
        covariance = joint.precision_matrix[12:, 12:].inverse()
        location = joint.mean[12:] - covariance @ joint.precision_matrix[12:, :12] @ (row - joint.mean)[:12]
        return Normal(location, covariance.diag().sqrt())

    pairs = [
        (transition(row, domains == u), transition(row, [True] * 14)) for row, u in zip(rows, domains, strict=True)
    ]
    assert_same(part.penalty(out), mean(kl_divergence(*pair).sum() for pair in pairs), objective)


@pytest.mark.parametrize(("kind", "on"), [(C.ScoreInvariance, "single"), (C.TransitionInvariance, "time")])
def test_a_change_of_mechanism_costs_only_in_the_content(kind, on):
    _, part, out = built(kind(style_dim=3, score_style=True), on=on)
    domains = torch.randint(3, (3000, 1)).expand(-1, out.x.shape[1])

    def penalty(changing):
        """Dimension 0, the content, is caused by dimension 1; one of them shifts with the domain."""
        z = torch.randn(*domains.shape, 4)
        z[..., changing] += 2 * domains
        z[..., 0] += z[..., 1].roll(1, dims=1)
        return part.penalty(replace(out, mean=z, batch=replace(out.batch, domains=domains)))

    assert penalty(changing=1) < 0.05 * penalty(changing=0)
