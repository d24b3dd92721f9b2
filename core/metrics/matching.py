"""The matching behind MCC."""

import numpy as np


def match(strengths: np.ndarray) -> np.ndarray:
    """Return for each factor its own code, so that the total strength is highest, or -1 if none is left."""
    from scipy.optimize import linear_sum_assignment  # a slow import, which a search need not wait for

    matched = np.full(len(strengths), -1)
    factors, codes = linear_sum_assignment(strengths, maximize=True)
    matched[factors] = codes
    return matched
