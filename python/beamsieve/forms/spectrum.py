"""Finds the frequencies at which a series oscillates, however its rows are spaced."""

import numpy as np

from ..base.arrays import Array, largest

LEAST_STEPS = 2  # frequencies tried for each further cycle
QUICK_LENGTH = 1_024  # a short series gets more, up to a transform of this length
MOST_CYCLES = 2_000


def highest_frequency(x: Array) -> float:
    """The angular frequency with two distinct values of `x` to a cycle."""
    return float(np.pi * (len(np.unique(x)) - 1) / np.ptp(x))


def strongest_frequencies(x: Array, series: Array, count: int) -> Array:
    """The angular frequencies of the highest peaks in the periodogram of `series` less its straight line."""
    place = (x - (low := x.min())) / (width := x.max() - low)
    centred = place - place.sum() / len(x)
    series = series - series.sum() / len(x) - centred * (centred @ series) / (centred @ centred)
    cycles = min(len(np.unique(x)) // 2, MOST_CYCLES)
    bins = 1 << (6 * cycles).bit_length()  # the transform is quickest on a power of two
    binned = np.bincount(np.rint(place * bins).astype(int), series)
    steps = max(LEAST_STEPS, QUICK_LENGTH // bins)
    heights = np.abs(np.fft.rfft(binned, steps * bins)[: steps * cycles + 1])
    rises = np.diff(heights)
    peaks = np.flatnonzero((rises[:-1] > 0) & (rises[1:] <= 0))
    # A parabola through each peak and its neighbours finds the summit between them.
    slopes, bends = (rises[peaks] + rises[peaks + 1]) / 2, rises[peaks] - rises[peaks + 1]
    best = largest(heights[peaks + 1] + slopes**2 / bends / 2, count)
    return (peaks + 1 + slopes / bends)[best] * 2 * np.pi / steps / width
