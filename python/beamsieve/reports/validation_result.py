"""What a validation returns, and its pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..base.help import documented
from ..errors import InputError
from ..output import effect_data, plots
from ..output.calibration import calibration_picture
from ..output.picture import Picture

KINDS = ("effects", "forest", "calibration")


class Labels(NamedTuple):
    """What the pictures need beyond the tables."""

    level: float
    effect: str
    is_ratio: bool
    calibration: tuple[str, str]
    rugs: Mapping[str, Array]


@documented()
@dataclass(frozen=True, repr=False)
class ValidationReport:
    """What `validation_report` returns.

    Attributes
    ----------
    headline : str
        What was validated, on how many rows.
    scores : DataFrame
        Each `metric` with its `estimate`, `low` and `high`. After refits, `linear`, `linear_low` and `linear_high` are
        those of a plain linear model on the same folds.
    effects : DataFrame or None
        For each `column` and `contrast`: the `estimate` on its `scale`, with `low` and `high`; the effect
        `in_equation`; and the `frequency` with which the refits read the column.
    curves : DataFrame or None
        The same at each `value` or `level` of a column, against its median or first level.
    calibration : DataFrame
        In groups of like predictions: the `predicted` and the `observed`, with `low` and `high`.

    Examples
    --------
    $data
    >>> bs.validation_report(bs.BeamFeatRegressor(), X, y, n_repeats=1).scores["metric"].tolist()
    ['r2', 'rmse', 'calibration_slope', 'calibration_intercept']
    """

    headline: str
    scores: pd.DataFrame
    effects: pd.DataFrame | None
    curves: pd.DataFrame | None
    calibration: pd.DataFrame
    _labels: Labels

    def __repr__(self) -> str:
        tables = [self.scores] + ([] if self.effects is None else [self.effects.drop(columns=["from", "to"]).head(30)])
        texts = (table.to_string(index=False, float_format="{:.4g}".format) for table in tables)
        return "\n\n".join([self.headline, *texts])

    def _picture(self, kind: str) -> Picture:
        level, label, is_ratio, axes, rugs = self._labels
        if checks.choice("kind", kind, ("auto", *KINDS)) == "calibration" or (kind == "auto" and self.curves is None):
            if self.calibration.empty:
                raise InputError("No row has a baseline hazard from other rows, so there is no calibration.", "kind")
            return calibration_picture(self.calibration, f"Calibration, with {level:.0%} intervals", axes)
        if self.effects is None or self.curves is None:
            raise InputError("A report on external rows has no effects, only calibration.", "kind")
        if kind == "forest":
            title = f"Effects with {level:.0%} intervals (share of refits that use each)"
            return effect_data.forest(self.effects, title, label, is_ratio)
        title = f"Effects with {level:.0%} bands (dashes and crosses: the equation)"
        return effect_data.curves(self.curves, rugs, title, label, is_ratio)

    @documented()
    def plot(self, kind: str = "auto", *, ax: Any = None) -> Any:
        """Draw the report with matplotlib (the `plot` extra).

        Parameters
        ----------
        kind : {"auto", "effects", "forest", "calibration"}, default="auto"
            Each column's curve with its band and a rug, the contrasts, or observed against predicted. "auto" is the
            effects if the report has any.
        $ax

        Returns
        -------
        $axes

        Examples
        --------
        $data
        >>> bs.validation_report(bs.BeamFeatRegressor(), X, y, n_repeats=1).plot("calibration").get_title()
        'Calibration, with 95% intervals'
        """
        return plots.draw(self._picture(kind), ax)
