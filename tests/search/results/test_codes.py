"""What the report shows of the winner's codes, on models whose answer is known."""

import numpy as np
import pytest
from helpers import PLAIN
from passes import DATA

import pairsmith as ps
from pairsmith.search.results.report.codes import SIDE, CodeDescription, describe_codes
from pairsmith.search.results.report.figures import SECTIONS, StoredSearch

pytestmark = pytest.mark.slow
Z = np.random.default_rng(0).uniform(-1, 1, (1000, 2))


def drawn(described):
    return [
        bool(SECTIONS[name].draw(StoredSearch(None, None, described))) for name in ("codes", "features", "traversals")
    ]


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
        assert described.movers[each.code] == [own]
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


@pytest.mark.parametrize("backbone", ["none", "frozen"])
def test_real_images_are_ordered_along_a_code_for_a_pair_without_a_decoder(backbone, tiny):
    brightness = np.linspace(0, 255, 120).astype(np.uint8)
    x = np.broadcast_to(brightness[:, None, None, None], (120, 16, 16, 3)).copy()
    data = ps.Data.from_arrays(x, brightness[:, None] / 255, **tiny if backbone == "frozen" else {"backbone": "none"})
    model = ps.train(ps.Config(task="neighbours", steps=1), data)
    described = CodeDescription.model_validate_json(describe_codes(model, data).model_dump_json())
    shown = described.images[0].pixels()[0, ::SIDE, 0]
    if backbone == "none":
        shown = np.interp(shown, [0, 255], np.quantile(data.x[data.splits.validation[:20]], [0.001, 0.999]))
    codes = model.encode(x[np.abs(brightness[:, None] - 1.0 * shown).argmin(0)])[:, 0]
    assert len(codes) == 7 and (np.diff(codes) >= 0).all() and np.ptp(codes) > 0
    assert SECTIONS["images"].draw(StoredSearch(None, None, described)) and not described.traversals


def test_of_many_codes_those_that_match_a_factor_are_pictured():
    x = np.random.default_rng(0).integers(0, 256, (120, 16, 16, 3), np.uint8)
    config = ps.Config(task="reconstruction", params={"model.latent_dim": 20}, steps=1)
    model = ps.train(config, ps.Data.from_arrays(x, Z[:120], backbone="none"))
    described = describe_codes(model, ps.Data.from_arrays(x, model.encode(x)[:, [19, 15]], backbone="none"))
    assert [*described.images][:3] == [each.code for each in described.traversals][:3] == [19, 15, 0]


def test_a_keypoint_is_drawn_on_the_dot_that_it_follows():
    places = np.random.default_rng(0).integers(0, 8, (80, 2))
    x = np.zeros((80, 16, 16, 1), np.uint8)
    for image, (row, column) in zip(x, 2 * places, strict=True):
        image[row : row + 2, column : column + 2] = 255
    data = ps.Data.from_arrays(x, places, backbone="none")
    model = ps.train(
        ps.Config(task="reconstruction", encoder="pixels", params={"pixels.kind": "keypoints"}, steps=1), data
    )
    network = model.module.encoder.network
    network.edges.weight.data.zero_()[..., 1:3, 1:3] = 10
    network.maps.weight.data.fill_(1)
    strip = describe_codes(model, data).keypoints
    for row, column in np.array(strip.keypoints)[:, 0].round().astype(int):
        assert strip.pixels()[row, column, 0] == 255
