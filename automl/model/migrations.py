"""Bringing the document of a stored model or trial up to the present format, one step at a time.

A step sees the JSON as `archive.py` wrote it, so it does not depend on the classes of today.
To find a tag's class, search for `stored("<tag>"`. "Contents", for one, is `FittedModel`.
"""

from collections.abc import Callable
from typing import Any

_UNBOUNDED = [{"float": "-inf"}, {"float": "inf"}]
_NEW_IN_3: dict[str, dict[str, Any]] = {
    "Schema": {"clock": ""},
    "Column": {"latest": None, "magnitudes": [], "keeps_marks": False, "order": [], "direction": 0},
    "Spelling": {"first_year": 1950},
    "Contents": {"summary": None},
    "Target": {"exposure": None},
    "Pipeline": {"trend": None},
    "Linear": {"has_log_link": False},
    "Assessment": {"are_residuals_signed": False, "quantile_table": None},
    "ErrorSize": {"growth": None, "shapes": [], "most_exposure": 1.0},
    "Outcome": {"settings_by_fold": []},
    "Member": {"bounds": _UNBOUNDED},
    "Recipe": {"bounds": _UNBOUNDED},
    "Results": {"for_the_other_class": None, "has_swapped_classes": False},
    "Circumstances": {
        "has_skill": True,
        "baseline_for_the_other_class": {"float": "nan"},
        "date": "",
        "version": "",
        "fingerprint": "",
        "has_costs": False,
    },
}
_BUILT_IN_FROM_3 = ("poisson_deviance", "gamma_deviance")
_RENAMED_IN_3 = {
    ("Contents", "circumstances"): "metadata",
    ("Contents", "error_size"): "error_model",
    ("Results", "recipes"): "combinations",
    ("Decision", "boosts"): "class_factors",
    ("Column", "gap_share"): "missing_share",
}


def _to_format_3(value: Any) -> Any:
    """A new field gets the value that leaves the predictions as they were."""
    if isinstance(value, list):
        return list(map(_to_format_3, value))
    if not isinstance(value, dict):
        return value
    [(tag, body)] = value.items()
    if tag == "array" or not isinstance(body, dict):
        return value
    kept = {
        _RENAMED_IN_3.get((tag, key), key): _to_format_3(item)
        for key, item in body.items()
        if (tag, key) != ("Target", "task")  # it follows from the classes
    }
    if tag == "Contents" and kept["metric"] in _BUILT_IN_FROM_3:  # it was the user's own
        kept["metric"] = f"custom_{kept['metric']}"
    return {tag: _NEW_IN_3.get(tag, {}) | kept}


_STEPS: dict[int, Callable[[Any], Any]] = {2: _to_format_3}  # by the format that each one reads
OLDEST_FORMAT, FORMAT_VERSION = min(_STEPS), max(_STEPS) + 1


def migrate(contents: Any, version: int) -> Any:
    for each in range(version, FORMAT_VERSION):
        contents = _STEPS[each](contents)
    return contents
