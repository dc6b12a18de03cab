"""Enters the forward step's equation in a contest, and then the other forms that the rows call for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..base.arrays import has_middle
from ..families.gaussian import Gaussian
from ..forms.fitting import CONSTANT, RELATIVE, Fitted
from ..forms.lifting import power_law
from ..rows.sample import Sample
from ..search.curves.curve import form_of
from ..search.curves.library import Library
from ..search.curves.rounds import CurveSearch
from ..search.laws.driver import MAX_FEATURES
from ..search.space import EXACTING, LAWFUL, PRECISE
from ..selection.subsets import FEW_TERMS
from ..terms.complexity import READ_PRICE, TERM_PRICE
from ..terms.operators import OPERATORS
from ..terms.tree import Call, Column, Term, factors_of, nodes, product, reads
from .contest import USUAL, Contest, Rival
from .options import Options

CURVE_ROWS = 128  # the curve search reads no more
CURVE_FEATURES = 4
EXACT = 1 - 1e-10  # the R² from which an intercept may be mere rounding error
FINALISTS = 6
MOST_SNAPPED = 8  # constants; an equation with more only imitates a law

Search = Callable[[Sample], list[Term]]  # gives the beam search's equation for those rows


def hold_contest(
    sample: Sample,
    terms: Sequence[Term],
    features: Sequence[int],
    options: Options,
    is_shrunk: bool,
    search: Search | None,
) -> Contest:
    """`terms` are the forward step's. Without a `search`, as after a test of terms, they stay as they are."""
    contest = Contest(sample, options, features)
    _enter_incumbent(contest, terms, is_shrunk, can_move=search is not None)
    if search is None or not features or not options.parsimony_penalty:
        return contest
    if sample.outcome.y.min() > 0 and not sample.required:
        _enter_power_laws(contest, search)
    if contest.rivals:
        _enter_curves(contest, terms)
        # The beam search took errors to be constant, so it saw little of the small values.
        leader = contest.winner
        is_worthwhile = options.errors == RELATIVE or leader.fitted.explained > PRECISE
        if is_worthwhile and leader.fitted.is_relative and len(features) > 1 and not _is_settled(leader):
            found = search(leader.fitted.reweighted)
            for kind in (kind for kind in contest.kinds() if kind.is_relative and found):
                contest.enter_new(contest.refitted(found, kind, is_law=len(found) <= MOST_SNAPPED // 2))
    return contest


def _is_law(contest: Contest, rival: Rival) -> bool:
    """On a long table it takes precise data to tell a law from its approximations."""
    return rival.fitted.explained > (LAWFUL if contest.sample.outcome.n <= CURVE_ROWS else PRECISE)


def _may_be_relative(fitted: Fitted) -> bool:
    """Not if there are no errors, or if on many rows they plainly do not grow with the fitted value."""
    y, half = fitted.sample.outcome.y, fitted.sample.outcome.n // 2
    if y.min() <= 0 or (np.abs(y - fitted.mean) <= 1e-9 * y).all():
        return False
    if len(y) <= CURVE_ROWS:
        return True  # there the errors are often those of a wrong form
    halves = fitted.mean.argsort()[np.r_[:half, -half:0]].reshape(2, half)
    errors, sizes = (np.log(np.abs(each[halves]).sum(axis=1)) for each in (fitted.residual, y))
    return not errors[1] - errors[0] < min((sizes[1] - sizes[0]) / 2, np.log(1.5)) - 3 / np.sqrt(half)


def _enter_incumbent(contest: Contest, terms: Sequence[Term], is_shrunk: bool, can_move: bool) -> None:
    """The terms as each kind of equation. If they `can_move`, the most promising are refitted whole."""
    usual = contest.as_they_are(terms, USUAL)
    if contest.errors == "auto" and not _may_be_relative(usual.fitted):
        contest.errors = CONSTANT
    is_law = can_move and not is_shrunk and _is_law(contest, usual)
    # A logarithm's intercept depends on its column's unit, so it is 0 only by chance.
    has_log = any(isinstance(term, Call) and term.name == "log" for term in terms)
    # Only the usual kind is shrunk, so the others cannot have supporting columns.
    certified = [term for term in terms if set(reads(term)) <= set(contest.features)] if is_shrunk else terms
    kinds = contest.kinds(is_law and not has_log and contest.sample.outcome.n <= CURVE_ROWS)
    entrants = [
        (usual, terms) if kind == USUAL else (contest.as_they_are(certified, kind), certified)
        for kind in kinds
        if kind == USUAL
        or certified
        or (contest.options.errors == RELATIVE and kind.has_intercept)
        or (contest.options.fit_intercept is False and contest.sample.required)
    ]
    for place, (rival, own) in enumerate(sorted(entrants, key=lambda entrant: entrant[0].cost)):
        form = rival.fitted.form
        if is_shrunk and rival.kind != USUAL and USUAL in kinds and len(terms) > 1 and not _is_law(contest, usual):
            # Giving up the shrinkage would cost more than the better weights gain.
            contest.relative_gain = max(contest.relative_gain, usual.fitted.misfit - rival.fitted.misfit)
            continue
        is_short = is_law and len(form.free) <= MOST_SNAPPED
        # Among many modest effects, the constants that the search fitted are as good.
        has_constants = form.n_inner and (is_law or len(own) <= FEW_TERMS or len(form.features) <= 2)
        if can_move and not (is_shrunk and rival.kind == USUAL) and (has_constants or is_short) and place <= is_short:
            moved = contest.refitted(own, rival.kind, is_short)
            if contest.is_sound(moved) and contest.enter(moved._replace(is_incumbent=True)):
                continue
        contest.enter(rival._replace(is_incumbent=True))


def _enter_power_laws(contest: Contest, search: Search) -> None:
    """Equations for the logarithm of the target, which cannot turn negative."""
    sample, features = contest.sample, contest.features
    logged = replace(sample, outcome=Gaussian(np.log(sample.outcome.y), sample.outcome.weight))
    if (kind := contest.kinds(sample.outcome.n <= CURVE_ROWS)[-1]).has_intercept:
        return

    def weighed(terms: Sequence[Term]) -> Rival:
        fitted = Fitted.of(power_law(sample, terms), sample, kind.is_relative)
        rival = contest.weighed(fitted, TERM_PRICE + (READ_PRICE + 0.5) * len(terms))
        return contest.simplified(rival) if _is_law(contest, rival) else rival

    if contest.options.errors == RELATIVE:
        contest.enter_new(weighed(search(logged) or [Column(features[0])]))
    is_few = len(features) <= min(MAX_FEATURES, sample.outcome.n - 4)
    if is_few and all(has_middle(x[None]) and x.min() > 0 for x in map(sample.table.__getitem__, features)):
        logs = [Call("log", Column(j)) for j in features]
        if (explained := logged.explained(logged.fit(logs))) > LAWFUL:
            contest.enter_new(weighed(logs))
        elif explained > 0.5 and len(features) <= 2:
            contest.tried.append(weighed(logs))  # a slip may be what spoils it


def _enter_curves(contest: Contest, terms: Sequence[Term]) -> None:
    """Searches for curves where a few columns all but determine the target, or the table is little but one curve."""
    sample, options, leader = contest.sample, contest.options, contest.winner
    features = contest.features if len(contest.features) <= CURVE_FEATURES else leader.fitted.form.features
    is_short = sample.outcome.n <= CURVE_ROWS
    is_curve = len(sample.sources([*terms, *map(Column, features)])) == 1 and len(set(sample.table.sources)) <= 2
    if not (is_curve or leader.fitted.explained > (LAWFUL if is_short or len(features) <= 2 else EXACTING)):
        return
    if not is_short and _is_settled(leader) and not (is_curve and _leaves_pattern(leader.fitted, features[0])):
        return
    if len(features) > CURVE_FEATURES or not set(features) <= set(contest.features):
        return

    # What no shape of one or two columns gives is taken over as it is.
    pieces = dict.fromkeys(base for term in leader.fitted.equation.terms for base, _ in factors_of(term))
    given = [base for base in pieces if len(set(reads(base))) > 1 or (isinstance(base, Call) and base.name == "step")]
    given = [base for base in given if set(reads(base)) <= set(features)]
    grammar, rows = contest.grammar, sample.spread(CURVE_ROWS)
    is_free = grammar.has_every_operator and not grammar.rules and options.max_depth >= Options.max_depth
    library = Library(
        sample,
        rows,
        [*map(Column, features), *_joint_argument(sample, features)],
        given,
        leader.fitted.residual,
        None if is_free else grammar.allows,
    )
    if not len(library.atoms):
        return
    contest.has_searched = True
    most_terms = len(terms) + 2 * (options.parsimony_tol <= Options.parsimony_tol)
    found = CurveSearch(rows.outcome, library, contest.kinds(is_short), most_terms).run()
    simplest = {each.n_constants: each for each in reversed(found) if each.n_constants <= found[0].n_constants + 1}
    for place, each in enumerate({each.curve.key: each for each in (*found[:FINALISTS], *simplest.values())}.values()):
        rival = contest.weighed(
            Fitted.of(form_of(each.curve, library, sample), sample, each.curve.is_relative), each.price
        )
        contest.enter_new(contest.simplified(rival) if place < FINALISTS else rival)
        if not place and options.fit_intercept == "auto" and rival.fitted.explained > EXACT:
            exact = form_of(each.curve._replace(has_intercept=False), library, sample)
            contest.enter_new(
                contest.simplified(contest.weighed(Fitted.of(exact, sample, rival.kind.is_relative), each.price))
            )


def _joint_argument(sample: Sample, features: Sequence[int]) -> list[Term]:
    """The product of simple powers that the target may be a function of: its slopes in logs are then in proportion."""
    values = np.array([*map(sample.table.__getitem__, features), sample.outcome.y])
    if len(features) < 2 or values.min() <= 0 or not has_middle(values).all():
        return []
    logs = np.log(values) - np.log(values).mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(logs[:-1].T, logs[-1], rcond=None)[0]
    powers = slopes / np.abs(slopes).min()
    is_simple = np.abs(powers).max() < 3.5 and np.allclose(powers, powers.round(), rtol=0.1)
    return [product(zip(map(Column, features), powers.round().tolist()))] if is_simple else []


def _leaves_pattern(fitted: Fitted, feature: int) -> bool:
    """Whether errors follow their neighbours along the feature, one or two places away, beyond chance."""
    errors = fitted.residual[np.argsort(fitted.sample.table[feature], kind="stable")]
    products = (errors[lag:] * errors[:-lag] for lag in (1, 2))
    return any(abs(each.sum()) > 2.5 * np.sqrt(each @ each) for each in products)


def _is_settled(rival: Rival) -> bool:
    """Whether the terms could hardly be plainer: no inner constant or threshold, and no pile on one column."""
    terms = rival.fitted.equation.terms
    read = [j for term in terms for j in reads(term)]
    calls = (node.name for term in terms for node in nodes(term) if isinstance(node, Call))
    is_smooth = not any(OPERATORS[name].is_threshold for name in calls)
    return is_smooth and (len(terms) <= 2 or len(read) == len(set(read))) and not rival.fitted.form.n_inner
