"""pairsmith among other tools: scikit-learn, ONNX Runtime and pickle."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, SMALL, tune_untracked, untracked, views_arrays, views_data
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pairsmith as ps

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
VIEWS, Z = views_arrays()
X = pd.DataFrame(VIEWS[:, 0]).add_prefix("sensor")
TINY = PLAIN | {"optimizer.kind": "adamw"}


def small_search(out, **options):
    space = ps.Space("reconstruction", "none", params=TINY)
    return ps.PairSearch(space, out=out, trials=1, confirm_seeds=0, backend="local", progress=False, **options)


def test_pair_model_passes_the_estimator_checks():
    check_estimator(ps.PairModel(steps=2, params=TINY), on_skip=None)


def test_pair_search_fails_only_the_checks_with_too_few_samples(tmp_path):
    with untracked():
        results = check_estimator(small_search(tmp_path, steps=1), on_fail=None, on_skip=None)
    failures = [each["exception"] for each in results if each["status"] == "failed"]
    assert len(results) - len(failures) > 10
    assert [each for each in failures if "40" not in f"{each} {each.__cause__}"] == []


def test_y_never_trains():
    first, second = (ps.PairModel(steps=5, params=PLAIN | {"model.latent_dim": 3}).fit(X, y) for y in (Z, Z[::-1]))
    np.testing.assert_array_equal(first.transform(X), second.transform(X))
    assert first.model_.config.scores != second.model_.config.scores
    with pytest.raises(ps.InputError, match="y never trains"):
        ps.PairModel("target").fit(X, Z[:, 0] > 0)


def test_codes_come_as_a_frame_with_names_and_the_index():
    frame = X.set_axis(X.index + 7)
    codes = ps.PairModel(steps=2, params=TINY).set_output(transform="pandas").fit_transform(frame, Z)
    assert [*codes.columns] == ["pairmodel0", "pairmodel1", "pairmodel2"] and codes.index.equals(frame.index)


def test_a_search_in_a_pipeline_is_cross_validated_with_a_folder_for_each_fold(tmp_path):
    pipeline = make_pipeline(clone(small_search(tmp_path, steps=150)), LinearRegression())
    with untracked():
        assert cross_val_score(pipeline, X, Z, cv=2).min() > 0.5
    assert len([*tmp_path.iterdir()]) == 2


def test_results_models_and_data_can_be_pickled_and_copied(tmp_path):
    data = views_data()
    result = tune_untracked(
        data, ps.Space("masked", "kl", params=PLAIN), out=tmp_path, trials=1, steps=3, confirm_seeds=1
    )
    model = result.best.load()
    model.decode(codes := model.encode(data.x))
    for again in (copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
        assert again(result).table() == result.table() and again(result.best).test_mcc == result.best.test_mcc
        assert again(data).fingerprint == data.fingerprint
        np.testing.assert_array_equal(again(model).encode(data.x), codes)


IMAGES = np.random.default_rng(0).integers(256, size=(40, 20, 20, 3), dtype=np.uint8)
ONNX_CASES = {
    "table": (lambda: ps.Data.from_arrays(X, Z), "mlp", {"input.scaling": "quantile", "readout.kind": "ica"}),
    "views": (lambda: ps.Data.from_views([VIEWS[:, 0], VIEWS[:, 1, :4]], Z), "mlp", {}),
    "pixels": (lambda: ps.Data.from_arrays(IMAGES, backbone="none"), "pixels", {"pixels.resolution": 12}),
}


@pytest.mark.parametrize("kind", ONNX_CASES)
def test_onnx_runtime_gives_torchs_codes_at_any_batch_size(tmp_path, kind):
    runtime = pytest.importorskip("onnxruntime")
    make, encoder, params = ONNX_CASES[kind]
    data = make()
    model = ps.train(ps.Config(task="reconstruction", encoder=encoder, params=SMALL | params, steps=3), data)
    model.export(tmp_path, onnx=True)
    assert b"pairsmith/" not in (tmp_path / "encoder.onnx").read_bytes()

    def run(name, rows):
        return runtime.InferenceSession(tmp_path / name).run(["codes"], {"x": rows.astype(np.float32)})[0]

    for rows in (data.x[:1, 0], data.x[:33, -1]):
        np.testing.assert_allclose(run("encoder.onnx", rows), model.encode(rows), atol=1e-4)
    if data.views:
        np.testing.assert_allclose(
            run("view1.onnx", VIEWS[:5, 1, :4]), model.encode(VIEWS[:5, 1, :4], view=1), atol=1e-4
        )
    model.export(tmp_path)
    assert not [*tmp_path.glob("*.onnx")]
