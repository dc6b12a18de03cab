"""R's basis functions. Each returns (columns, rows) with the span that R's has, which is all a score needs."""

from typing import Any

import numpy as np

from ...base.arrays import Array

MAX_BASIS = 100


def _size(name: str, value: Any, least: int = 1) -> int:
    if np.ndim(value) or not least <= value <= MAX_BASIS or value % 1:
        raise ValueError(f"`{name}` must be one whole number from {least} to {MAX_BASIS}")
    return int(value)


def scale(train: Array, x: Array, center: Any = True, scale: Any = True) -> Array:
    centred = x - (x[train].mean() if center is True else center)
    return centred / (
        np.sqrt((centred[train] ** 2).sum() / (len(train) - 1)) if scale is True else 1 if scale is False else scale
    )


def poly(train: Array, x: Array, degree: Any = 1, *, raw: Any = False) -> Array:
    degree = _size("degree", degree)
    if raw:
        return x ** np.arange(1, degree + 1)[:, None]
    if degree >= len(np.unique(x[train])):
        raise ValueError("`degree` must be less than the number of distinct values")
    low, high = x[train].min(), x[train].max()
    columns = np.polynomial.legendre.legvander((2 * x - low - high) / (high - low), degree).T[1:]
    return columns - columns[:, train].mean(axis=1, keepdims=True)


def _spline(train: Array, x: Array, n_inner: int, knots: Any, boundary: Any, degree: int) -> tuple[Any, Array]:
    from scipy.interpolate import BSpline

    seen = x[train]
    low, high = (seen.min(), seen.max()) if boundary is None else np.sort(boundary)
    if knots is None:
        knots = np.quantile(seen[(seen >= low) & (seen <= high)], np.linspace(0, 1, n_inner + 2)[1:-1])
    knots = np.sort(np.ravel(knots))
    if not low < high or not ((knots > low) & (knots < high)).all():
        raise ValueError("the knots must lie inside the range of the data; lower `df`")
    sequence = np.concatenate([[low] * (degree + 1), knots, [high] * (degree + 1)])
    return BSpline(sequence, np.eye(len(sequence) - degree - 1)[:, 1:], degree), np.array([low, high])


def bs(
    train: Array, x: Array, df: Any = None, knots: Any = None, degree: Any = 3, *, Boundary_knots: Any = None
) -> Array:
    degree = _size("degree", degree)
    n_inner = 0 if df is None else max(_size("df", df) - degree, 0)
    return _spline(train, x, n_inner, knots, Boundary_knots, degree)[0](x).T


def ns(train: Array, x: Array, df: Any = 1, knots: Any = None, *, Boundary_knots: Any = None) -> Array:
    spline, ends = _spline(train, x, _size("df", df) - 1, knots, Boundary_knots, 3)
    inside = np.clip(x, *ends)
    values = spline(inside) + spline(inside, nu=1) * (x - inside)[:, None]
    # A natural spline is straight at both ends and beyond them.
    straight = np.linalg.qr(spline(ends, nu=2).T, mode="complete")[0][:, 2:]
    return (values @ straight).T
