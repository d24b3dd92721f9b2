"""How large a user's files may be. Each is checked before that much memory is taken."""

from pairsmith.core._utils.errors import InputError

CONFIG_BYTES = 16 * 2**20
CONFIG_VALUES = 2**20
NESTING = 32
TEXT_TABLE_BYTES = 2**30
SHEET_CELLS = 2**26
VALUES = 2**32
# As much as the most values take in float32.
ARRAY_BYTES = 4 * VALUES
PIXELS = 2**26
# As much as the most pixels take in four channels of float32.
IMAGE_BYTES = 16 * PIXELS
IMAGES = 2**26
# MATLAB's own limit, before version 7.3.
MATLAB_VARIABLE_BYTES = 2**31
WEIGHTS = 2**29
MOST_LAYERS = 100


def require_within(size: int, limit: int, unit: str, what: object, advice: str) -> None:
    if size > limit:
        raise InputError(f"{what} is too large: {size:,} {unit}, where the limit is {limit:,}. {advice}")


def require_few_values(count: int, what: object) -> None:
    require_within(count, VALUES, "values", what, "Save fewer samples or features.")


def require_few_bytes(size: int, what: object) -> None:
    require_within(size, ARRAY_BYTES, "bytes", what, "Save fewer or smaller values.")


def require_short_texts(count: int, longest: int, what: object) -> None:
    """NumPy gives each of `count` texts the room of the longest."""
    require_within(count * longest, TEXT_TABLE_BYTES, "characters", what, "Save fewer or shorter texts.")


def require_few_pixels(count: int, what: object) -> None:
    require_within(count, PIXELS, "pixels", what, "Scale it down.")
