"""Turns the numbers inside terms into a form's constants."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..base.arrays import has_middle, is_far_from_zero, is_novel
from ..rows.sample import Sample
from ..terms.complexity import SIMPLE_NUMBERS, SIMPLE_POWERS
from ..terms.evaluate import evaluate
from ..terms.operators import OPERATORS, Operator
from ..terms.render import Notation
from ..terms.tree import Call, Column, Product, Sum, Term, factors_of, reads, split_scale
from .form import EXPONENT, FIRST, PHASE, SCALE, Constant, Form, leaf, raised


class Lifter:
    """Collects the inner constants of one form."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.constants: list[Constant] = []

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.sample.table.encoding)

    def constant(self, role: str, of: Term, value: float, kind: str = "", is_free: bool = True) -> Column:
        columns = ", ".join(self.notation.render(Column(j)) for j in dict.fromkeys(reads(of)) if j < FIRST)
        self.constants.append(Constant(f"{role} of {columns}", kind, float(value), is_free))
        return leaf(len(self.constants) - 1)

    def loosened(self, term: Term) -> Term:
        """The term with the powers of its positive columns as constants that are fixed, but could be freed."""
        factors = [
            (raised(base, self.constant(EXPONENT, base, exponent, EXPONENT, is_free=False)), 1.0)
            if isinstance(base, Column)
            and self._is_positive(base)
            and has_middle(self.sample.table[base.position][None])
            else (base, exponent)
            for base, exponent in factors_of(term)
        ]
        return Product(tuple(factors))

    def _is_positive(self, term: Term) -> bool:
        return bool(np.min(evaluate(term, self.sample.table)) > 0)

    def lifted(self, term: Term, within: Operator | None = None) -> Term:
        """The term with a constant for each number that is not a simple one."""
        if isinstance(term, Column):
            return term
        if isinstance(term, Call):
            operator = OPERATORS[term.name]
            is_fixed = operator.is_comparison or operator.is_choice
            return term if is_fixed else Call(term.name, self.lifted(term.argument, operator))
        if isinstance(term, Product):
            return Product(tuple(self._factor(base, exponent) for base, exponent in term.factors))
        parts = [self._part(part, weight, within) for part, weight in term.parts]
        is_knot = within is not None and within.shift_kind == "knot"
        is_wave = within is not None and within.is_periodic
        if is_wave and is_far_from_zero(evaluate(Sum(term.parts), self.sample.table)):
            # Without a phase, the frequency would have to set it at a distant origin, and would seem very precise.
            return Sum((*parts, (self.constant(PHASE, term, term.shift), 1.0)))
        if not term.shift or (abs(term.shift) == 1 and not is_knot):
            return Sum(tuple(parts), term.shift)
        if is_wave:
            return Sum((*parts, (self.constant(PHASE, term, term.shift, PHASE), 1.0)))
        sign = -float(np.sign(term.parts[0][1])) if is_knot else 1.0
        return Sum((*parts, (self.constant("knot" if is_knot else "shift", term, sign * term.shift), sign)))

    def _factor(self, base: Term, exponent: float) -> tuple[Term, float]:
        if abs(exponent) in SIMPLE_POWERS or not exponent % 1:
            return self.lifted(base), exponent
        return raised(self.lifted(base), self.constant(EXPONENT, base, exponent, EXPONENT)), 1.0

    def _part(self, part: Term, weight: float, within: Operator | None) -> tuple[Term, float]:
        if abs(weight) == 1 or abs(weight) in SIMPLE_NUMBERS:
            return self.lifted(part), weight
        role = "scale" if within is None else "frequency" if within.is_periodic else "rate"
        return Product(((self.constant(role, part, weight, SCALE), 1.0), (self.lifted(part), 1.0))), 1.0


def form_of_terms(sample: Sample, terms: Sequence[Term], has_intercept: bool, is_loose: bool = False) -> Form:
    """The required terms as they are, and then `terms` with constants for the numbers that the rows determine."""
    lifter = Lifter(sample)
    lifted = [lifter.lifted(term) for term in terms]
    lifted = list(map(lifter.loosened, lifted)) if is_loose else lifted
    form = Form.of_terms([*sample.required, *lifted], lifter.constants, has_intercept)
    inner = [index for index in form.free if index < len(lifter.constants)]
    if inner:
        slopes = form.slopes((rows := sample.spread(2_000)).table, rows.outcome.n)[1]
        for index in np.compress(~is_novel(slopes[[*form.linear(), *inner]])[-len(inner) :], inner):
            form = form.changed(index, is_free=False, kind="")
    return form


def power_law(sample: Sample, terms: Sequence[Term]) -> Form:
    """The exponential of a sum of `terms`, in which the logarithm of a column gives a power of it. It is positive."""
    outcome, lifter = sample.outcome, Lifter(sample)
    root = np.sqrt(outcome.weight)
    values = sample.values(terms)
    centred, sizes = values - np.average(values, 1, outcome.weight)[:, None], np.ptp(values, axis=1)
    slopes = np.linalg.lstsq((centred * root).T / sizes, np.log(outcome.y) * root, rcond=1e-9)[0] / sizes
    factors, parts = [], []
    for term, slope in zip(terms, slopes):
        if isinstance(term, Call) and term.name == "log":
            base = split_scale(term.argument)[0]
            factors.append(raised(base, lifter.constant(EXPONENT, term, slope, EXPONENT)))
        else:
            lifter.constants.append(Constant(f"rate of {lifter.notation.render(term)}", "", float(slope)))
            parts.append((Product(((leaf(len(lifter.constants) - 1), 1.0), (term, 1.0))), 1.0))
    factors += [Call("exp", Sum(tuple(parts)))] * bool(parts)
    return Form.of_terms([Product(tuple((factor, 1.0) for factor in factors))], lifter.constants, False)
