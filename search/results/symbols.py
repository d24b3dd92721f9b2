"""The paper's quantities, under one name each, whichever part of a pair holds them."""

from collections.abc import Mapping
from typing import Any

#: The name in MLflow, the ending of the parameter, and the name in print.
SYMBOLS = (
    ("lambda", ".weight", "λ"),
    ("beta_over_gamma", ".beta_over_gamma", "β/γ"),
    ("capacity_max", ".capacity_max", "capacity C_max"),
    ("mask_ratio", ".ratio", "mask ratio"),
)


def symbol_values(params: Mapping[str, Any]) -> dict[str, float]:
    """Return each quantity's value: 0 where a pair has none, and the first constraint's where it has several."""
    numbers = {key: value for key, value in params.items() if not isinstance(value, str)}
    return {name: next((float(numbers[key]) for key in numbers if key.endswith(end)), 0.0) for name, end, _ in SYMBOLS}
