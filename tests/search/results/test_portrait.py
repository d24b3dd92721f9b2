"""What the report shows of the winner's codes, on models whose answer is known."""

import numpy as np
import pytest
from helpers import PLAIN
from passes import DATA

import pairsmith as ps
from pairsmith.search.results.report.code_figures import OF_THE_CODES
from pairsmith.search.results.report.portraying import portray

pytestmark = pytest.mark.slow
Z = np.random.default_rng(0).uniform(-1, 1, (1000, 2))


def test_each_code_is_shown_with_its_factor_and_the_features_that_carry_it():
    x = np.c_[Z[:, 1] * 100, Z[:, 0], np.ones(len(Z))]
    data = ps.Data.from_arrays(x, Z, feature_names=["of b", "of a", "still"], factor_names=["a", "b"])
    params = PLAIN | {"mlp.linear": True, "readout.kind": "ica", "optimizer.lr": 0.02}
    model = ps.train(ps.Config(task="reconstruction", params=params, steps=150), data)
    portrait, validation = portray(model, data), data.splits.validation
    assert [each.factor for each in portrait.scatters] == ["a", "b"] and portrait.reliance["still"] == [0, 0]
    for column, each in enumerate(portrait.scatters):
        own, other = f"of {each.factor}", f"of {'ba'[column]}"
        assert {*each.factor_values} <= {*data.factors[validation, 0, column].tolist()}
        assert abs(np.corrcoef(each.factor_values, each.code_values)[0, 1]) > 0.95
        assert portrait.reliance[own][each.code] == pytest.approx(1, abs=0.15)
        assert portrait.reliance[other][each.code] < 0.2
        moved = portrait.traversals[each.code].features
        # From the 5th to the 95th percentile, a uniform variable moves by 0.9 √12 standard deviations.
        assert next(iter(moved)) == own and np.ptp(moved[own]) == pytest.approx(0.9 * 12**0.5, rel=0.2)
    assert all(draw(portrait) for draw in OF_THE_CODES)


def test_a_decoder_of_sequences_is_traversed():
    data = DATA["time"]
    portrait = portray(ps.train(ps.Config(task="next-frame", constraints=["tdrl"], params=PLAIN, steps=1), data), data)
    assert all(draw(portrait) for draw in OF_THE_CODES)


def test_without_factors_and_a_decoder_the_features_remain():
    data = ps.Data.from_arrays(np.c_[Z, Z**2])
    portrait = portray(ps.train(ps.Config(task="contrastive", params=PLAIN, steps=1), data), data)
    assert [bool(draw(portrait)) for draw in OF_THE_CODES] == [False, True, False] and len(portrait.reliance) == 4


@pytest.mark.parametrize("pixels", [False, True])
def test_latent_frames_and_pixels_are_traversed_as_pictures(pixels):
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (60, 16, 16, 3), np.uint8) if pixels else random.normal(size=(60, 4, 16, 16))
    data = ps.Data.from_arrays(x, Z[:60], **{"backbone": "none"} if pixels else {})
    portrait = portray(ps.train(ps.Config(task="reconstruction", steps=1), data), data)
    assert np.shape([each.frames for each in portrait.traversals]) == (2, 7, 16, 16, 3)
    assert [bool(draw(portrait)) for draw in OF_THE_CODES] == [True, False, True]
