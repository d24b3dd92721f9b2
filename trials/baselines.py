"""The floors that a learned code must beat, and the supervised ceiling."""

import warnings

import numpy as np
import torch

from pairsmith.core.data.statistics import standardise
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics import categories
from pairsmith.core.metrics.agreement import STABILITY, informative
from pairsmith.core.metrics.matching import match, matched_strengths
from pairsmith.core.metrics.scoring import published_scores
from pairsmith.core.metrics.selection import mcc
from pairsmith.core.metrics.summary import summarise
from pairsmith.core.model.shared import Model
from pairsmith.core.parts.formulas import squared_error
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.feed import Feed
from pairsmith.trials.optimizers import Optimizer, rate_share
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.trainer import encode

FITTING_ROWS = 20_000
FITTING_VALUES = 2**26
UNTRAINED_SEEDS = 3
PROBE_STEPS = 1000
PROBE_ROWS = 256
PROBE_LR = 1e-2


def _fresh_model(config: Config, feed: Feed, own: OwnParts) -> Model:
    pair = Pair.named_in(config, own).pinned(feed.data, config.params)
    model = Model(pair.model.shape_for(feed.data), pair.encoder).to(feed.device)
    feed.set_scaling(model)
    return model


def _untrained(config: Config, feed: Feed, own: OwnParts) -> list[Model]:
    models = []
    for seed in range(UNTRAINED_SEEDS):
        with Randomness(seed, feed.device).active():
            models.append(_fresh_model(config, feed, own))
    return models


def floors(config: Config, feed: Feed, own: OwnParts = ()) -> dict[str, dict[str, float]]:
    """Test scores of codes that need no search, at the width of `config`'s model. Fits see training rows only."""
    # A slow import that only this one job of a search needs.
    from sklearn.decomposition import PCA, FastICA
    from sklearn.exceptions import ConvergenceWarning

    data = feed.data
    if not data.labelled.any():
        rows, agreement = feed.agreement("test")
        codes = [informative(encode(model, rows)) for model in _untrained(config, feed, own)]
        return {"untrained": {STABILITY: agreement(codes)}}
    rows, truth = scored_rows(data, data.splits.test)

    def scores(codes: np.ndarray) -> dict[str, float]:
        strict = {name: value for name, value in summarise(codes, truth).items() if isinstance(value, float)}
        return strict | published_scores(codes, data)

    models = _untrained(config, feed, own)
    model, untrained = models[0], [scores(encode(each, rows)) for each in models]

    train = data.x[data.splits.train].reshape(-1, data.features)
    train = train[
        np.random.RandomState(0).permutation(len(train))[: min(FITTING_ROWS, FITTING_VALUES // data.features)]
    ]
    if data.images or data.frame:
        known, new = ((each - feed.centre.cpu().numpy()) / feed.spread.cpu().numpy() for each in (train, rows))
    else:
        known, new = standardise(train), standardise(rows, like=train)
    pca = PCA(min(model.shape.latent, *known.shape), random_state=0).fit(known)
    # FastICA divides by each direction's variance, so it gets only those that have some.
    rank = int((pca.explained_variance_ratio_ > 1e-10).sum())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ica = FastICA(rank, random_state=0, max_iter=400).fit(pca.transform(known)[:, :rank])
    strengths = categories.strengths(rows, truth)
    matched = match(strengths)[np.argsort(-matched_strengths(strengths))[: model.shape.latent]]
    return {
        "raw": scores(rows[:, matched[matched >= 0]]),
        "pca": scores(pca.transform(new)),
        "fastica": scores(ica.transform(pca.transform(new)[:, :rank])),
        "untrained": {name: float(np.mean([each[name] for each in untrained])) for name in untrained[0]},
    }


def ceiling(config: Config, feed: Feed, own: OwnParts = ()) -> float:
    """Test MCC of `config`'s model, trained on the true factors themselves and then thrown away."""
    data = feed.data
    rows, truth = scored_rows(data, data.splits.train)
    with Randomness(0, feed.device).active():
        model = _fresh_model(config, feed, own)
        inputs = torch.tensor(rows, device=feed.device)
        targets = torch.tensor(standardise(truth.factors), dtype=torch.float32, device=feed.device)
        shared = min(model.shape.latent, targets.shape[1])
        optimizer = Optimizer("soap", list(model.parameters()))
        for step in range(PROBE_STEPS):
            chosen = torch.randint(len(inputs), (PROBE_ROWS,), device=feed.device)
            optimizer.zero_grad()
            squared_error(model(inputs[chosen])[:, :shared], targets[chosen, :shared]).backward()
            optimizer.step(PROBE_LR * rate_share(step, PROBE_STEPS))
    rows, truth = scored_rows(data, data.splits.test)
    return mcc(encode(model, rows), truth)
