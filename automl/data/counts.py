"""Whether a whole-number target counts something, or names classes such as ratings and codes."""

from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers

_MOST_CLASSES, _FEWEST_ROWS_PER_CLASS = 20, 3
_LONGEST_RATING_SCALE = 11
# The share of the rows that the highest value has. A count thins out; a scale just ends.
_THIN_TAIL, _AMBIGUOUS_TAILS = 0.05, (0.025, 0.1)
# A Poisson count has a variance equal to its mean, and real ones more. Ratings have less.
_LEAST_DISPERSION, _LEAST_SKEWNESS = 0.7, 0.15
_STEEPEST_FALL = 6  # from one value to the next, over the fall before
_ROWS_PER_CODE = 5


class Verdict(NamedTuple):
    is_regression: bool
    caveat: str = ""  # what makes it a close call


def classify_whole_numbers(values: Floats, *, may_count: bool = True) -> Verdict:
    """By the shares of the values, which other rows of the same kind will have too."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > min(_MOST_CLASSES, len(values) / _FEWEST_ROWS_PER_CLASS):
        are_codes = len(distinct) > _MOST_CLASSES and _are_equally_common(counts)
        return Verdict(True, "are about equally common, as codes would be" * are_codes)
    if not may_count or not _has_the_shape_of_a_count(values, distinct, counts):
        return Verdict(False)
    tail = (counts[-1] - np.sqrt(counts[-1])) / len(values)  # less what chance may have added
    is_close = _AMBIGUOUS_TAILS[0] < tail < _AMBIGUOUS_TAILS[1]
    return Verdict(bool(tail <= _THIN_TAIL), "could be counts or classes" * bool(is_close))


def _are_equally_common(counts: Integers) -> bool:
    mean = counts.mean()
    return bool(mean >= _ROWS_PER_CODE and counts.var() < 1.5 * mean + (0.25 * mean) ** 2)


def _has_the_shape_of_a_count(values: Floats, distinct: Floats, counts: Integers) -> bool:
    """Consecutive values with one hump, besides any at zero, and a longer tail to the right."""
    if distinct[0] < 0 or (distinct[0] > 0 and len(distinct) <= _LONGEST_RATING_SCALE):
        return False
    follows = np.diff(distinct) == 1
    if not follows[counts[1:] > 2 + 0.03 * len(values)].all() or follows.mean() < 0.5:
        return False
    is_last_of_run = np.append(~follows, True) & (distinct >= distinct[counts.argmax()])
    if counts[is_last_of_run.argmax()] > max(
        counts.max() / 3, 10 * (len(distinct) > _LONGEST_RATING_SCALE)
    ):
        return False
    falling = counts[1 + counts[1:].argmax() :]
    least = np.minimum.accumulate(falling)
    if (falling > 2 * least + 3 * np.sqrt(falling)).any():
        return False
    # A cliff is the end of a scale or of a list of codes, and what follows it is a stray class.
    by_value = np.bincount((values - distinct[0]).clip(max=2 * _MOST_CLASSES).astype(np.intp))
    expected = (
        by_value[1:-1] * (by_value[1:-1] / by_value[:-2].clip(min=1)).clip(max=1) / _STEEPEST_FALL
    )
    if (by_value[2:] < expected - 2.5 * np.sqrt(expected)).any():
        return False
    centred, noise = values - values.mean(), len(values) ** -0.5
    skewness = np.mean(centred**3) / values.std() ** 3
    is_skewed = skewness > _LEAST_SKEWNESS or (
        len(distinct) > _LONGEST_RATING_SCALE and skewness > -5 * noise
    )
    return bool(is_skewed and values.var() / values.mean() > _LEAST_DISPERSION - noise)
