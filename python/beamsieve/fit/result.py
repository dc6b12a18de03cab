"""What a procedure hands on to the refit."""

from typing import NamedTuple

from ..base.arrays import Array
from ..certify.columns import ColumnCertificate
from ..certify.inputs import InputTest
from ..certify.screen import Certificate
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..terms.tree import Term
from .choose import Shortened


class Selection(NamedTuple):
    terms: list[Term]  # the printed ones, other than the required
    screened: Certificate
    eligible: list[Term]  # the screened terms that the input test left, the strongest first
    shortened: Shortened
    found: list[Term]  # the search's own equation
    scope: str | None
    outliers: Outliers
    mistyped: Array  # positions of the rows that the refit leaves out
    n_searched: int
    n_tested: int
    columns: ColumnCertificate | None = None
    inputs: list[InputTest] | None = None
    retest: Certificate | None = None
    held_back: Sample | None = None
    caveat: str = ""  # why there is no scope
