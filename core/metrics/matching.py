"""The matching behind MCC."""

import numpy as np


def match(strengths: np.ndarray) -> np.ndarray:
    """For each factor its own code, maximising the total strength; -1 where no code is left."""
    from scipy.optimize import linear_sum_assignment  # a slow import, which a search need not wait for

    matched = np.full(len(strengths), -1)
    factors, codes = linear_sum_assignment(strengths, maximize=True)
    matched[factors] = codes
    return matched


def matched_strengths(strengths: np.ndarray) -> np.ndarray:
    """Each factor's correlation with its own code; 0 where it has none."""
    matched = match(strengths)
    return np.where(matched >= 0, strengths[np.arange(len(matched)), matched], 0.0)
