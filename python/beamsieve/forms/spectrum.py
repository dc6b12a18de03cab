"""Finds the frequencies at which a series oscillates, however its rows are spaced."""

import numpy as np

from ..base.arrays import Array, largest

OVERSAMPLING = 8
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
    power = np.abs(np.fft.rfft(binned, OVERSAMPLING * bins))[: OVERSAMPLING * cycles + 1]
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
    return peaks[largest(power[peaks], count)] * 2 * np.pi / OVERSAMPLING / width
