"""Times as people write them, and the gaps between them."""

import re
import warnings

import numpy as np

from pairsmith.core._utils.errors import InputError

#: A step is a gap if it is this many times longer than nine steps in ten, or than the median step.
TIMES_MOST_STEPS, TIMES_MEDIAN_STEP = 1.5, 5
#: The day and month of a date like 31.01.20, whose format pandas does not guess.
SHORT_YEAR = re.compile(r"^(\d{1,2}([./])\d{1,2}\2)(?=\d\d\b)")


def _formats(first: str) -> list[str]:
    """Return the formats that a column of times may have, if it starts with `first`."""
    import pandas as pd

    if re.match(r"\d{1,2}:\d\d", first):
        return ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
    long = SHORT_YEAR.sub(r"\g<1>20", first)
    # pandas takes the hour of "12:00 AM" and "1:00 PM" for a mismatch, so it is shown one that is the same by 24 hours.
    shown = re.sub(r"\d{1,2}(:[\d:.]+ ?)[AP]M", r"11\1AM", long, flags=re.IGNORECASE)
    # After a year, the month always comes first.
    orders = [False] if re.match(r"\d{4}", first) else [False, True]
    with warnings.catch_warnings(action="ignore"):
        found = {pd.tseries.api.guess_datetime_format(shown, dayfirst=day_first) for day_first in orders}
    return [each if long == first else each.replace("%Y", "%y") for each in sorted(filter(None, found))]


def clock(times: np.ndarray, name: str | None) -> np.ndarray:
    """Return numbers as they are, and dates and times as seconds. `name` is that of their column."""
    times = np.ravel(times)
    if times.dtype.kind not in "USM":
        return times
    if times.dtype.kind == "U" and np.char.isdigit(times).all():
        # Too long for a float, as nanoseconds since 1970 are.
        return np.array([int(tick) - int(times[0]) for tick in times], np.float64)
    import pandas as pd

    texts = pd.Series(times.astype(str))
    readings = [pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")]
    if readings[0].isna().any():
        readings += [pd.to_datetime(texts, format=each, utc=True, errors="coerce") for each in _formats(texts[0])]
    whole = [np.asarray((each - each.min()).dt.total_seconds()) for each in readings if each.notna().all()]
    if not whole:
        unread = texts[max(readings, key=pd.Series.count).isna()].iloc[0]
        raise InputError(
            f"--time {name} must hold numbers, or times that are all written alike, as in 2024-01-31 13:00:00, "
            f"not '{unread}'."
        )
    if not np.array_equal(whole[0], whole[-1]):
        raise InputError(
            f"In '{name}', day and month cannot be told apart, as in '{texts.iloc[-1]}'. "
            "Write the dates with the year first, as in 2024-01-31."
        )
    return whole[0]


def gaps(steps: np.ndarray) -> np.ndarray:
    """Return which of one recording's steps in time are so long that rows must be missing there."""
    if not len(steps):
        return np.zeros(0, bool)
    median, most = np.quantile(steps, [0.5, 0.9], method="lower")
    return np.asarray(steps > min(TIMES_MOST_STEPS * most, TIMES_MEDIAN_STEP * median))
