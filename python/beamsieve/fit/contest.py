"""Weighs fitted forms against each other by description length: misfit, constants and structure, in nats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import has_middle, standardise
from ..forms.fitting import TIE, Fitted, error_kinds
from ..forms.form import EXPONENT, PHASE, SCALE, Form
from ..forms.lifting import form_of_terms
from ..forms.probing import is_determined, stays_positive
from ..forms.snapping import snapped
from ..rows.sample import Sample
from ..search.space import PRECISE
from ..terms.complexity import FREE_PRICE, TERM_RATE, WILD_PRICE, excess_tails, feature_fee, price
from ..terms.tree import Term, reads
from .options import Options
from .propose import binding_dimensions, grammar_of

CERTAIN = 0.99  # the R² from which an equation in several columns is taken for a law
SIGN_PRICE = 0.1  # of two ways to write one curve, the one with positive coefficients reads better


class Kind(NamedTuple):
    has_intercept: bool
    is_relative: bool


USUAL = Kind(has_intercept=True, is_relative=False)


class Rival(NamedTuple):
    fitted: Fitted
    price: float  # of its structure
    cost: float  # with its misfit and its constants
    is_incumbent: bool = False  # it has the forward step's terms

    @property
    def kind(self) -> Kind:
        return Kind(self.fitted.form.has_intercept, self.fitted.is_relative)

    @property
    def complexity(self) -> float:
        return round(self.price + FREE_PRICE * len(self.fitted.form.free), 1)


class Contest:
    """The rivals on one sample. `features` are those that a new form may read."""

    def __init__(self, sample: Sample, options: Options, features: Sequence[int]) -> None:
        self.sample, self.options, self.features = sample, options, features
        self.errors = options.errors
        self.rivals: list[Rival] = []
        self.tried: list[Rival] = []  # the new forms, admitted or not
        self.has_searched = False  # for curves
        self.relative_gain = 0.0  # nats by which relative errors fit a shrunken equation better
        self.grammar = grammar_of(options, sample)
        self.dimensions = binding_dimensions(options, sample, {sample.table.sources[j] for j in features})

    @property
    def ranked(self) -> list[Rival]:
        return sorted(self.rivals, key=lambda rival: rival.cost)

    @property
    def winner(self) -> Rival:
        """The least costly. Short of a law, an equation in several columns yields only to one that predicts better."""
        ranked, incumbents = self.ranked, [rival.fitted for rival in self.rivals if rival.is_incumbent]
        if all(len(fitted.form.features) <= 1 for fitted in incumbents):
            return ranked[0]
        limit = min(map(_aic, incumbents))

        def predicts_better(rival: Rival) -> bool:
            """The best of many new forms gains a little by chance, which tells on noisy rows."""
            is_known = rival.is_incumbent or rival.fitted.explained > PRECISE
            return _aic(rival.fitted) <= limit - (0 if is_known else 2 * TIE)

        return next(rival for rival in ranked if predicts_better(rival) or rival.fitted.explained > CERTAIN)

    def kinds(self, is_scarce: bool = False) -> list[Kind]:
        """Those that the options allow. Under constant errors an intercept is harmless unless rows are scarce."""
        wanted = self.options.fit_intercept
        return [
            Kind(has_intercept, is_relative)
            for is_relative in error_kinds(self.errors, self.sample)
            for has_intercept in (True, False)
            if has_intercept == wanted or (wanted == "auto" and (has_intercept or is_scarce or is_relative))
        ]

    def weighed(self, fitted: Fitted, structure: float) -> Rival:
        terms, slopes, _ = fitted.equation
        cost = fitted.cost + len({j for term in terms for j in reads(term)}) * feature_fee(
            len(self.sample.table.sources)
        )
        cost += TERM_RATE * structure + SIGN_PRICE * sum(slope < 0 for slope in slopes)
        if len(self.features) > 1:
            # Among several columns some product can usually single out an outlier.
            values = self.sample.values(terms) * fitted.root
            cost += WILD_PRICE * float(np.log(excess_tails(standardise(values[has_middle(values)])[0])).sum())
        return Rival(fitted, structure, cost if np.isfinite(cost) else np.inf)

    def as_they_are(self, terms: Sequence[Term], kind: Kind) -> Rival:
        """Fits only the coefficients."""
        plain = Form.of_terms([*self.sample.required, *terms], (), kind.has_intercept)
        outer = Fitted.of(plain, self.sample, kind.is_relative).form.values
        form = form_of_terms(self.sample, terms, kind.has_intercept).with_coefficients(outer)
        return self.weighed(Fitted(form, self.sample, kind.is_relative), _structure(terms, form))

    def refitted(self, terms: Sequence[Term], kind: Kind, is_law: bool) -> Rival:
        """Fits the inner constants too, and in a law asks which should be simple."""
        form = form_of_terms(self.sample, terms, kind.has_intercept, is_loose=is_law)
        rival = self.weighed(Fitted.of(form, self.sample, kind.is_relative), _structure(terms, form))
        return self.simplified(rival) if is_law else rival

    def simplified(self, rival: Rival) -> Rival:
        if not np.isfinite(rival.cost):
            return rival
        # With units, a scale of 1 would still have a dimension.
        fitted, more = snapped(rival.fitted, (EXPONENT, PHASE) if self.options.units else (EXPONENT, PHASE, SCALE))
        return rival if fitted is rival.fitted else self.weighed(fitted, rival.price + more)

    def enter(self, rival: Rival) -> bool:
        """Admits a rival, unless its errors are relative and it could predict a negative value."""
        if self.options.fit_intercept == "auto" and not rival.kind.has_intercept and not rival.fitted.explained > 0.5:
            return False  # its terms would only stand in for the intercept
        is_admitted = bool(np.isfinite(rival.cost)) and (not rival.fitted.is_relative or stays_positive(rival.fitted))
        # The forward step's own equation is made monotone in the refit.
        is_admitted &= (rival.is_incumbent and rival.kind == USUAL) or self.is_monotone(rival)
        self.rivals += [rival] * is_admitted
        return is_admitted

    def is_monotone(self, rival: Rival) -> bool:
        monotone, (terms, slopes, _) = self.sample.monotone, rival.fitted.equation
        return monotone is None or monotone.holds(terms, len(self.sample.required), slopes)

    def is_sound(self, rival: Rival) -> bool:
        """Whether terms that the forward step has not seen obey the options, and are safe on new rows."""
        terms = rival.fitted.equation.terms[len(self.sample.required) :]
        return bool(
            terms
            and np.isfinite(rival.cost)
            and not rival.fitted.has_lost_a_term
            and all(map(self.grammar.allows, terms))
            and (self.dimensions is None or all(map(self.dimensions.matches_target, terms)))
            and self.is_monotone(rival)
            and is_determined(rival.fitted)
        )

    def enter_new(self, rival: Rival) -> None:
        """Short of a law, a new form must also be defined where the next rows are likely to lie."""
        terms = rival.fitted.equation.terms
        self.tried += [rival] * bool(np.isfinite(rival.cost))
        if self.is_sound(rival) and (
            rival.fitted.explained > PRECISE or np.isfinite(self.sample.with_plausible(terms)[1]).all()
        ):
            self.enter(rival)


def _aic(fitted: Fitted) -> float:
    return fitted.misfit + len(fitted.form.free)


def _structure(terms: Sequence[Term], form: Form) -> float:
    """The price of the terms, less about what it includes for their constants."""
    whole = sum(map(price, terms))
    return max(whole - (FREE_PRICE - 1) * form.n_inner, whole / 2)
