"""What the false discovery rate of a fit covers. docs/guarantees.md gives the nulls."""

from collections.abc import Sequence

from ..terms.tree import Term
from .screen import Certificate

COLUMNS, SCREENED_SET, PRINTED_EQUATION = "columns", "screened set", "printed equation"
MIN_GROUPS = 6
# Why a fit has no guarantee.
DEPENDENT, FEW_GROUPS, UNTESTED, TEMPLATE = "dependent rows", "few groups", "untested", "template"


def scope_of(printed: Sequence[Term], screened: Certificate, retest: Certificate | None, was_shortened: bool) -> str:
    """On held-out rows, the rate holds for the terms that one test passed, all of them."""
    if retest is not None and retest.passed:
        return PRINTED_EQUATION
    # A forward step that happens to keep every term has still chosen them. A failed re-test undoes that step.
    is_unchosen = not was_shortened or retest is not None
    is_whole = bool(printed) and set(printed) == set(screened.passed)
    return PRINTED_EQUATION if is_whole and is_unchosen else SCREENED_SET
