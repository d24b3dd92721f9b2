"""The protocol of published DCI, MIG and SAP, against its definitions."""

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import mutual_info_score
from sklearn.svm import LinearSVC

import pairsmith as ps
from pairsmith.core.metrics.scoring import with_protocol

RANDOM = np.random.default_rng(0)
FACTORS = RANDOM.integers(4, size=(1200, 2))
CODES = FACTORS @ [[1, 0.3, 0], [0, 1, 0.2]] + RANDOM.normal(0, 0.2, (1200, 3))


@pytest.mark.slow
def test_it_gives_the_librarys_scores():
    found = ps.score(CODES, FACTORS, "disentanglement-lib")
    bins = [np.digitize(code, np.histogram(code, 20)[1][:-1]) for code in CODES.T]
    importances, gaps, accuracy_gaps = [], [], []
    for factor in FACTORS.T:
        importances.append(GradientBoostingClassifier().fit(CODES[:800], factor[:800]).feature_importances_)
        *_, second, first = sorted(mutual_info_score(factor, code) for code in bins)
        gaps.append((first - second) / mutual_info_score(factor, factor))
        fits = [LinearSVC(C=0.01, class_weight="balanced").fit(CODES[:800, [n]], factor[:800]) for n in range(3)]
        *_, second, first = sorted(fit.score(CODES[800:, [n]], factor[800:]) for n, fit in enumerate(fits))
        accuracy_gaps.append(first - second)
    table = np.array(importances)
    assert found.mig == pytest.approx(np.mean(gaps))
    # The rows that are fitted on differ, as they do between two runs of the library.
    assert found.dci == pytest.approx(np.average(1 - entropy(table, base=2), weights=table.sum(0)), abs=0.04)
    assert found.dci_completeness == pytest.approx(np.mean(1 - entropy(table.T, base=3)), abs=0.04)
    assert found.sap == pytest.approx(np.mean(accuracy_gaps), abs=0.05)
    assert 0.9 < found.dci_informativeness < 1


@pytest.mark.slow
def test_a_trained_model_is_scored_on_its_spare_codes_too():
    factors = RANDOM.integers(2, size=(900, 1))
    data = ps.Data.from_arrays(factors + RANDOM.normal(0, 0.01, (900, 1)), factors)
    found = {}
    for spare in (0, 1):
        config = ps.Config(task="reconstruction", steps=1, params={"model.spare": spare, "mlp.linear": True})
        found[spare] = ps.train(config, with_protocol(data, "disentanglement-lib")).config.scores["test"]
    # Two codes of one feature are copies, so neither stands out.
    assert found[0]["published_mig"] > 0.99 and found[1]["published_mig"] < 0.01 < 0.99 < found[1]["mig"]


def test_it_needs_factors():
    with pytest.raises(ps.InputError, match="needs true factors"):
        with_protocol(ps.Data.from_arrays(CODES), "disentanglement-lib")
