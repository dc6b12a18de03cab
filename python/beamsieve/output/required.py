"""What is reported of the required terms together: their covariance, their joint tests, and how they were estimated."""

from itertools import chain

import numpy as np
from scipy.special import fdtrc

from ..base.arrays import Array
from ..certify.records import Prespecified
from ..errors import listing
from ..model import Model
from ..terms.tree import reads


def _covariance(given: Prespecified) -> Array:
    errors = np.array([effect.std_error for effect in given.effects])
    with np.errstate(invalid="ignore"):
        return np.array(given.correlation) * errors * errors[:, None]


def _root(covariance: Array, exponent: float) -> Array:
    """A power of the correlation matrix, so that units play no part."""
    errors = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / errors / errors[:, None])
    return axes * np.maximum(sizes, 1e-12) ** exponent @ axes.T


def covariance_of_constants(model: Model) -> Array:
    """In the order of `constants`. The required terms are rescaled within the equation's, which stays a covariance."""
    given, estimate = model.evidence.prespecified, model.estimate
    if estimate is None:
        assert given is not None
        return _covariance(given)
    whole = estimate.covariance[np.ix_(estimate.order, estimate.order)]
    if given is not None:
        own, count = _covariance(given), len(given.effects)
        before, shared = whole[:count, :count], np.zeros(whole[:count, count:].shape)
        if np.isfinite(own).all() and np.isfinite(whole).all() and (own * before).diagonal().all():
            shared = _root(own, 0.5) @ _root(before, -0.5) / np.sqrt(before.diagonal()) @ whole[:count, count:]
            shared *= np.sqrt(own.diagonal())[:, None]
        whole = np.block([[own, shared], [shared.T, whole[count:, count:]]])
    return whole


def _wald(given: Prespecified, places: list[int]) -> float:
    """NaN unless the rows bound every term."""
    effects = [given.effects[place] for place in places]
    if not all(0 < effect.std_error < np.inf for effect in effects):
        return np.nan
    sizes, axes = np.linalg.eigh(np.array(given.correlation)[np.ix_(places, places)])
    scores = np.array([effect.estimate / effect.std_error for effect in effects]) @ axes
    rank, freedom = int((is_real := sizes > 1e-12).sum()), effects[0].freedom
    # Hotelling's correction, for a covariance that few groups estimate.
    below = max(freedom - rank + 1, 1)
    return float(fdtrc(rank, below, (scores[is_real] ** 2 / sizes[is_real]).sum() / rank * below / freedom))


def joint_tests(model: Model) -> dict[str, float]:
    """P-values, by name, for each factor, spline or highest interaction, and for all the terms that share columns."""
    given, encoding, found = model.evidence.prespecified, model.encoding, {}
    assert given is not None
    for block in dict.fromkeys(effect.block for effect in given.effects):
        kinds: dict[frozenset[int], list[int]] = {}
        for place, effect in enumerate(given.effects):
            if effect.block == block and not np.isnan(effect.estimate):
                owners = frozenset(encoding.owners[j] for j in reads(model.terms[effect.place]))
                kinds.setdefault(owners, []).append(place)
        for owners, places in kinds.items():
            # Beneath an interaction, a main effect is only that at the reference level.
            if len(places) > 1 and not any(owners < others for others in kinds):
                found[":".join(f"`{encoding.sources[owner].name}`" for owner in sorted(owners))] = _wald(given, places)
        if len(kinds) > 1:
            names = listing(encoding.sources[owner].name for owner in sorted(frozenset().union(*kinds)))
            found[f"all terms on {names}"] = _wald(given, sorted(chain(*kinds.values())))
    return found


def required_statement(model: Model) -> list[str]:
    if (given := model.evidence.prespecified) is None:
        return ["Required terms are kept untested."] * bool(model.n_required)
    lines = [
        f"Required terms: each estimate, interval and p-value is from all {model.evidence.rows.used} rows, adjusted "
        "for the other columns by double selection, and holds although the other terms were searched for. "
        "`in_equation` is the coefficient that predicts beside the printed terms."
    ]
    if model.classes is not None and len(model.slopes) > 1:
        lines[0] += f" Coefficients are log odds against {listing(model.classes[:1])}."
    if given.unadjusted:
        lines[0] += f" They are not adjusted for {listing(given.unadjusted)}, from which a required term follows."
    if tests := joint_tests(model):
        texts = (
            f"{name}, " + ("none, as a term is unbounded" if np.isnan(p) else f"p = {p:.3g}")
            for name, p in tests.items()
        )
        lines.append(f"Joint tests: {'; '.join(texts)}.")
    return lines
