"""Figures in the form that the JSON summaries hold them."""

from typing import Any

import numpy as np


def plain(values: Any) -> Any:
    """Numbers as JSON holds them: rounded, and None for NaN."""
    array = np.asarray(values, np.float64)
    return np.where(np.isfinite(array), array.round(5), None).tolist()  # type: ignore[call-overload]


def interval(replicates: np.ndarray) -> list[Any]:
    """The 95% interval of a bootstrap's finite replicates, or [None, None] if it has none."""
    drawn = replicates[np.isfinite(replicates)]
    return plain(np.percentile(drawn, [2.5, 97.5])) if len(drawn) else [None, None]
