"""DCI, MIG and SAP as published tables compute them, with disentanglement_lib (Locatello et al., 2019).

That library takes every factor as classes. It fits on 10,000 samples and tests on 5,000; fewer are divided alike.
"""

import warnings
from functools import cached_property

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import disentanglement

TRAINING_ROWS = 10_000
TEST_ROWS = 5000
#: A factor with more values than this is continuous. The most in the library's data sets is the 183 cars of Cars3D.
MOST_CLASSES = 200
#: A continuous factor is cut into as many classes as most factors of Shapes3D have.
FACTOR_BINS = 10


def _classes(truth: Truth) -> np.ndarray:
    """Return the class of each row in each factor, `[rows, factors]`."""
    columns = []
    for column, factor in enumerate(truth.factors.T):
        values, classes = np.unique(factor, return_inverse=True)
        is_discrete = len(values) <= min(MOST_CLASSES, len(np.unique(truth.ids)) // 2)
        if not is_discrete and column not in truth.categorical:
            classes = disentanglement.binned(factor, FACTOR_BINS)
        columns.append(classes)
    return np.column_stack(columns)


class LibraryScores:
    """The library's scores of one set of codes. Each is computed when it is first read."""

    KEYS = ("dci", "dci_completeness", "dci_informativeness", "mig", "sap")

    def __init__(self, codes: np.ndarray, truth: Truth) -> None:
        self._codes, self._classes = codes, _classes(truth)
        samples = np.unique(truth.ids, return_inverse=True)[1]
        random = np.random.RandomState(0)
        is_held_out = (random.permutation(samples.max() + 1) % 3 == 0)[samples]
        self._train = random.permutation(np.flatnonzero(~is_held_out))[:TRAINING_ROWS]
        self._test = random.permutation(np.flatnonzero(is_held_out))[:TEST_ROWS]

    def _varying_factors(self) -> list[np.ndarray]:
        """Return the factors that a classifier can be fitted to."""
        return [factor for factor in self._classes.T if np.ptp(factor[self._train])]

    @cached_property
    def _boosted_trees(self) -> tuple[np.ndarray, float]:
        """The importances `[factors, codes]` of a classifier of each factor, and their mean test accuracy."""
        from sklearn.ensemble import GradientBoostingClassifier  # a slow import that most searches never need

        importances, accuracies = [], []
        for factor in self._varying_factors():
            trees = GradientBoostingClassifier(random_state=0).fit(self._codes[self._train], factor[self._train])
            importances.append(np.abs(np.nan_to_num(trees.feature_importances_)))
            accuracies.append(trees.score(self._codes[self._test], factor[self._test]))
        if not accuracies:
            return np.zeros((1, 1)), 0.0
        return np.array(importances), float(np.mean(accuracies))

    @property
    def dci(self) -> float:
        return disentanglement.concentration(self._boosted_trees[0])

    @property
    def dci_completeness(self) -> float:
        return disentanglement.concentration(self._boosted_trees[0].T)

    @property
    def dci_informativeness(self) -> float:
        return self._boosted_trees[1]

    @cached_property
    def mig(self) -> float:
        rows = np.concatenate([self._train, self._test])[:TRAINING_ROWS]
        return disentanglement.information_gap(self._codes[rows], self._classes[rows])

    @cached_property
    def sap(self) -> float:
        """The gap in test accuracy between each factor's two best codes, under a linear classifier of one code."""
        from sklearn.exceptions import ConvergenceWarning  # a slow import that most searches never need
        from sklearn.svm import LinearSVC

        def accuracy(code: np.ndarray, factor: np.ndarray) -> float:
            classifier = LinearSVC(C=0.01, class_weight="balanced", random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                classifier.fit(code[self._train, None], factor[self._train])
            return classifier.score(code[self._test, None], factor[self._test])

        table = [[accuracy(code, factor) for code in self._codes.T] for factor in self._varying_factors()]
        return float(disentanglement.top_gap(np.array(table)).mean()) if table else 0.0
