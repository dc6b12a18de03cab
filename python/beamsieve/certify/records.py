"""What a fit reports of its tests and its rows. The fields' names are those of the saved format."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ..terms.render import Notation
from .screen import Certificate


class TermTest(NamedTuple):
    formula: str
    statistic: float
    p_value: float
    q_value: float
    screened: bool  # it passed this test


class CandidateTest(NamedTuple):
    """A term's test in the screen or, where columns are tested instead, that of its weakest column."""

    formula: str
    statistic: float
    p_value: float
    q_value: float
    screened: bool
    kept: bool  # it is printed


class ColumnResult(NamedTuple):
    """A column's test on all the rows."""

    column: str
    p_value: float
    q_value: float
    certified: bool


class InputResult(NamedTuple):
    """The input test of one column inside one term."""

    formula: str
    column: str
    p_value: float
    q_value: float
    null_rejected: bool


class Interval(NamedTuple):
    """For a coefficient, from rows that did not choose its term."""

    formula: str
    output: int
    level: float
    estimate: float
    low: float
    high: float
    std_error: float = np.nan
    freedom: float = 0  # format version 1 has neither this nor `std_error`


class RequiredEffect(NamedTuple):
    """A required term's coefficient, adjusted for the other columns."""

    place: int  # among the terms
    output: int
    block: int  # terms that share a column share a block
    estimate: float
    std_error: float
    freedom: float

    def limits(self, level: float) -> tuple[float, float]:
        half = float(stdtrit(self.freedom, (1 + level) / 2)) * self.std_error
        return self.estimate - half, self.estimate + half

    @property
    def p_value(self) -> float:
        """NaN if the rows do not bound the coefficient."""
        if not self.std_error < np.inf:
            return np.nan
        return float(2 * stdtr(self.freedom, -abs(self.estimate) / max(self.std_error, 1e-300)))


class Prespecified(NamedTuple):
    effects: list[RequiredEffect]  # by output, and then by term
    correlation: list[list[float]]
    unadjusted: list[str]  # columns that restate a required term


class Likelihood(NamedTuple):
    """At the printed coefficients, with the counts that R's AIC and BIC use."""

    log_likelihood: float
    n_parameters: int
    n_observations: int


class PathStep(NamedTuple):
    formula: str  # the term that enters
    complexity: int  # of the equation so far
    r2: float
    gain: float


class Shortening(NamedTuple):
    """The equation that the chance check would leave, beside the printed one."""

    size: int
    r2: float
    against: float


class RowCounts(NamedTuple):
    used: int
    search: int
    screen: int
    retest: int
    copies: int
    groups: int = 0  # 0 without any; not recorded before format version 3


def term_tests(certificate: Certificate, notation: Notation) -> list[TermTest]:
    """One record for each tested term, the most significant first."""
    return [
        TermTest(
            notation.render(certificate.terms[index]),
            float(certificate.statistics[index]),
            float(certificate.p_values[index]),
            float(certificate.q_values[index]),
            bool(certificate.q_values[index] <= certificate.level),
        )
        for index in np.lexsort((-certificate.statistics, certificate.p_values))
    ]
