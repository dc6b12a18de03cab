"""A beam search over sums of products of curves.

Each round takes the best curves so far, tries every factor of the library at every place in them, and fits the
most promising changes in one batch, dropping the worst as it goes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, largest
from ...families.outcome import Outcome
from ...forms.descent import descend
from ...forms.fitting import Scale
from ...terms.complexity import SIMPLE, TERM_RATE
from .batch import Curves
from .curve import Curve, size_of
from .library import Library
from .sites import Site, first_sites, leftovers, sites_in

MOST_TERMS, MOST_ROUNDS = 5, 8
SPARE_ROWS = 3  # beyond the constants
# The breadth of a round. More finds a little more, and takes longer.
PARENTS, PLAIN_PARENTS = 5, 12
CHILDREN, FROM_EACH_SITE, FROM_ALL_SITES = 150, 10, 800
STEPS, SURVIVAL, SURVIVORS = 12, 0.6, 16


class Found(NamedTuple):
    cost: float
    price: float
    n_constants: int
    curve: Curve
    mean: Array


class CurveSearch:
    def __init__(self, outcome: Outcome, library: Library, kinds: Sequence[tuple[bool, bool]], most_terms: int) -> None:
        """`kinds` lists the allowed pairs of `has_intercept` and `is_relative`."""
        self.outcome, self.library, self.kinds, self.scale = outcome, library, kinds, Scale(outcome)
        self.most_terms = min(most_terms, MOST_TERMS)
        self._found: dict[tuple, Found] = {}
        self._tries: Counter[tuple] = Counter()
        self._expanded: set[tuple] = set()

    def run(self) -> list[Found]:
        """The curves that were fitted, the best first."""
        ranked = self._fit(self._children(first_sites(self.library, self.kinds, self.outcome.y), 2 * CHILDREN))
        for number in range(MOST_ROUNDS):
            if not (parents := self._parents(ranked, is_first=number == 0)):
                break
            curves, best = [parent.curve for parent in parents], ranked[0].cost
            variants = [Curve(curve.terms, *kind) for curve in curves for kind in self.kinds if kind != curve[1:]]
            variants += [each for curve in curves for each in curve.simpler()]
            sites = list(sites_in(curves, [parent.mean for parent in parents], self.library, self.most_terms))
            ranked = self._fit([*variants, *self._children(sites, CHILDREN)])
            if number and ranked[0].cost > best - 1:
                break
        return ranked

    def _parents(self, ranked: list[Found], is_first: bool) -> list[Found]:
        """The best unexplored curves under each kind of error. A plain one can look poor until it has a partner."""
        parents: list[Found] = []
        for is_relative in (False, True):
            own = [found for found in ranked if found.curve.is_relative == is_relative]
            fresh = [found for found in own if found.curve.key not in self._expanded]
            is_behind = not is_first and own and own[0].cost > ranked[0].cost + self.outcome.n / 4
            parents += fresh[: 1 if is_behind else PARENTS]
            plain = [found for found in fresh[PARENTS:] if found.price < SIMPLE and found.n_constants <= 3]
            parents += plain[: PLAIN_PARENTS * is_first]
        self._expanded.update(found.curve.key for found in parents)
        return parents

    def _children(self, sites: Sequence[Site], count: int) -> Iterator[Curve]:
        """For each site and factor the best starting constants, and of all those the most promising."""
        library, firsts = self.library, self.library.firsts
        (left, totals), factors = leftovers(sites, library, self.outcome), library.owners[firsts]
        sizes = np.array([size_of((*site.curve.terms, site.rest), site.curve.has_intercept, library) for site in sites])
        counts = sizes[:, 1:] + library.is_used[factors].sum(axis=1)
        is_relative = np.array([[site.curve.is_relative] for site in sites])
        costs = self.scale.cost(totals * np.minimum.reduceat(left, firsts, axis=1), is_relative, counts)
        costs += TERM_RATE * (sizes[:, :1] + library.prices[factors])
        costs[(counts > self.outcome.n - SPARE_ROWS) | np.isnan(costs)] = np.inf
        # A grid favours the sites that have least left to fit, so each site also sends its own best few.
        own = np.argsort(costs, axis=1, kind="stable")[:, : min(FROM_EACH_SITE, FROM_ALL_SITES // len(sites) + 1)]
        own += np.arange(len(sites))[:, None] * len(factors)
        ends = np.append(firsts[1:], left.shape[1])
        for cell in dict.fromkeys([*largest(-costs, count).tolist(), *own[np.isfinite(costs.ravel()[own])].tolist()]):
            row, column = divmod(cell, len(factors))
            atom = firsts[column] + left[row, firsts[column] : ends[column]].argmin()
            curve, placed = sites[row].curve, (int(factors[column]), tuple(library.starts[atom].tolist()))
            yield curve._replace(terms=(*curve.terms, (*sites[row].rest, placed)))

    def _fit(self, curves: Iterable[Curve]) -> list[Found]:
        """Each structure gets two starts at most. Returns all that were found so far, the best first."""
        fresh, keys, sizes = [], [], []
        for curve in curves:
            key, size = curve.key, size_of(curve.terms, curve.has_intercept, self.library)
            if self._tries[key] < 2 and size[1] <= self.outcome.n - SPARE_ROWS:
                self._tries[key] += 1
                fresh.append(curve)
                keys.append(key)
                sizes.append(size)
        for place, cost, curve, mean in self._descend(Curves(fresh, self.library), sizes) if fresh else ():
            if keys[place] not in self._found or cost < self._found[keys[place]].cost:
                self._found[keys[place]] = Found(cost, *sizes[place], curve, mean)
        return sorted(self._found.values(), key=lambda found: found.cost)

    def _descend(self, batch: Curves, sizes: Sequence[tuple[float, int]]) -> Iterator[tuple[int, float, Curve, Array]]:
        prices, counts = np.transpose(sizes)

        def costs(deviance: Array) -> Array:
            return self.scale.cost(deviance, batch.is_relative, counts) + TERM_RATE * prices

        def is_hopeless(step: int, deviance: Array) -> Array:
            places = np.argsort(np.argsort(costs(deviance), kind="stable"))
            return places >= max(len(sizes) * SURVIVAL ** (step - 1), SURVIVORS)

        found = descend(batch, batch.start, self.outcome, batch.is_relative, STEPS, 0.05, is_hopeless=is_hopeless)
        members = np.flatnonzero(np.isfinite(final := costs(found.deviance)) & batch.is_in_range(found.inner))
        curves = batch.at(members, found.inner[members])
        return zip(members.tolist(), final[members].tolist(), curves, found.mean[members])
