"""What the report shows of the winner's codes, on models whose answer is known."""

import numpy as np
import pytest
from helpers import PLAIN
from passes import DATA

import pairsmith as ps
from pairsmith.search.results.report.codes import describe_codes
from pairsmith.search.results.report.figures import SECTIONS, Subject

pytestmark = pytest.mark.slow
Z = np.random.default_rng(0).uniform(-1, 1, (1000, 2))


def drawn(described):
    return [bool(SECTIONS[name].draw(Subject(None, None, described))) for name in ("codes", "features", "traversals")]


def test_each_code_is_shown_with_its_factor_and_the_features_that_carry_it():
    x = np.c_[Z[:, 1] * 100, Z[:, 0], np.ones(len(Z))]
    data = ps.Data.from_arrays(x, Z, feature_names=["of b", "of a", "still"], factor_names=["a", "b"])
    params = PLAIN | {"mlp.linear": True, "readout.kind": "ica", "optimizer.lr": 0.02}
    model = ps.train(ps.Config(task="reconstruction", params=params, steps=150), data)
    described, validation = describe_codes(model, data), data.splits.validation
    assert [each.factor for each in described.scatters] == ["a", "b"] and described.reliance["still"] == [0, 0]
    for column, each in enumerate(described.scatters):
        own, other = f"of {each.factor}", f"of {'ba'[column]}"
        assert {*each.factor_values} <= {*data.factors[validation, 0, column].tolist()}
        assert abs(np.corrcoef(each.factor_values, each.code_values)[0, 1]) > 0.95
        assert described.reliance[own][each.code] == pytest.approx(1, abs=0.15)
        assert described.reliance[other][each.code] < 0.2
        moved = described.traversals[each.code].features
        # From the 5th to the 95th percentile, a uniform variable moves by 0.9 √12 standard deviations.
        assert next(iter(moved)) == own and np.ptp(moved[own]) == pytest.approx(0.9 * 12**0.5, rel=0.2)
    assert all(drawn(described))


def test_a_decoder_of_sequences_is_traversed():
    data = DATA["time"]
    described = describe_codes(
        ps.train(ps.Config(task="next-frame", constraints=["tdrl"], params=PLAIN, steps=1), data), data
    )
    assert all(drawn(described))


def test_without_factors_and_a_decoder_the_features_remain():
    data = ps.Data.from_arrays(np.c_[Z, Z**2])
    described = describe_codes(ps.train(ps.Config(task="contrastive", params=PLAIN, steps=1), data), data)
    assert drawn(described) == [False, True, False] and len(described.reliance) == 4


@pytest.mark.parametrize("pixels", [False, True])
def test_latent_frames_and_pixels_are_traversed_as_pictures(pixels):
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (60, 16, 16, 3), np.uint8) if pixels else random.normal(size=(60, 4, 16, 16))
    data = ps.Data.from_arrays(x, Z[:60], **{"backbone": "none"} if pixels else {})
    described = describe_codes(ps.train(ps.Config(task="reconstruction", steps=1), data), data)
    assert np.shape([each.frames for each in described.traversals]) == (2, 7, 16, 16, 3)
    assert drawn(described) == [True, False, True]
