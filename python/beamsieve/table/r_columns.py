"""Facts about how R holds a column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..base.arrays import Array

# How R stores a missing integer, and so how one looks after rpy2 has converted it.
R_MISSING_INTEGER = -(2**31)
R_ATTRIBUTES = "r_attributes"  # the key in `DataFrame.attrs`


class RAttributes(NamedTuple):
    """What R knows of a column and pandas cannot hold."""

    unit: str = ""  # of a difftime; "days" for a Date and "secs" for a time
    na_level: int = -1  # the place of NA among a factor's levels
    n_contrasts: int = -1  # if the factor does not have R's default contrasts


def from_seconds(seconds: Array, kind: str) -> pd.Series:
    """Dates or durations, as R holds them."""
    ticks = np.where(np.abs(seconds) < 9e12, np.round(seconds * 1e6), np.iinfo(np.int64).min).astype(np.int64)
    return pd.Series(ticks.view("M8[us]" if kind == "date" else "m8[us]"))
