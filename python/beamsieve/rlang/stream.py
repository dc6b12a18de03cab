"""R's default random stream (Mersenne Twister, rejection sampling) and its `sample.int()`."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

_WORD = 2**32
_BATCH = 4096


def seeded_state(seed: int) -> list[int]:
    """The position and 624 words that `set.seed(seed)` leaves, as in `.Random.seed[-1]`."""
    words = [seed % _WORD]
    for _ in range(51 + 624):
        words.append((69069 * words[-1] + 1) % _WORD)
    return [624, *words[-624:]]


def _twister(state: Sequence[int]) -> np.random.MT19937:
    generator = np.random.MT19937(0)
    key = np.array([int(word) % _WORD for word in state[1:]], dtype=np.uint32)
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": int(state[0])}}
    return generator


class Stream:
    def __init__(self, state: Sequence[int]) -> None:
        self._start = state
        self._used = 0
        self._words = self._generate()

    def _generate(self) -> Iterator[int]:
        generator = _twister(self._start)
        while True:
            yield from generator.random_raw(_BATCH).tolist()

    def _word(self) -> int:
        self._used += 1
        return next(self._words)

    def state(self) -> list[int]:
        """The state after the draws so far, with words signed as R keeps them."""
        generator = _twister(self._start)
        generator.random_raw(self._used, output=False)
        state = generator.state["state"]
        return [int(state["pos"]), *state["key"].astype(np.int32).tolist()]

    def uniform(self) -> float:
        return self._word() / _WORD or 0.5 / (_WORD - 1)

    def below(self, n: int) -> int:
        """`sample.int(n, 1) - 1`: sixteen bits from each draw, tried again while the number is too large."""
        bits = (n - 1).bit_length()
        while True:
            value = 0
            for _ in range(bits // 16 + 1):
                value = value << 16 | self._word() >> 16
            if (value := value & ((1 << bits) - 1)) < n:
                return value

    def sample(self, n: int, size: int) -> list[int]:
        """`sample.int(n, size) - 1`."""
        moved: dict[int, int] = {}
        picked = []
        for last in range(n - 1, n - 1 - size, -1):
            place = self.below(last + 1)
            picked.append(moved.get(place, place))
            moved[place] = moved.get(last, last)
        return picked


class WeightedSampler:
    """`sample.int(n, size, prob = weights) - 1`, with R's order of summation."""

    def __init__(self, weights: Sequence[float]) -> None:
        *_, whole = accumulate(weights)
        self._shares = [weight / whole for weight in weights]
        self._items = list(range(len(weights)))
        _heapsort_descending(self._shares, self._items)
        self._running = list(accumulate(self._shares))

    def sample(self, stream: Stream, size: int) -> list[int]:
        shares, items, running = self._shares.copy(), self._items.copy(), self._running
        mass, picked = 1.0, []
        for remaining in range(size - 1, -1, -1):
            place = bisect_left(running, mass * stream.uniform(), 0, len(shares) - 1)
            picked.append(items.pop(place))
            mass -= shares.pop(place)
            if remaining:
                before = running[: max(place - 1, 0)]
                running = before + list(accumulate(shares[place:], initial=running[place - 1] if place else None))
        return picked


def _heapsort_descending(keys: list[float], items: list[int]) -> None:
    """Heapsort is not stable, and R's draws depend on the order in which it leaves tied weights."""

    def sift(root: int, end: int) -> None:
        key, item = keys[root], items[root]
        while (child := 2 * root + 1) < end:
            child += child + 1 < end and keys[child] > keys[child + 1]
            if key <= keys[child]:
                break
            keys[root], items[root], root = keys[child], items[child], child
        keys[root], items[root] = key, item

    for root in reversed(range(len(keys) // 2)):
        sift(root, len(keys))
    for end in reversed(range(1, len(keys))):
        keys[0], keys[end], items[0], items[end] = keys[end], keys[0], items[end], items[0]
        sift(0, end)
