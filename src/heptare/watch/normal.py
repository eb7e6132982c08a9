"""What is normal for each series: its level, and its noise from look to look.

A series is one measure on one node. Arrays have a row for each measure and a column for each node.
Values are logarithms, so 0.05 is about 5% slower, and NaN is a series that a look did not measure.
"""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

NORMAL_LOOKS = 60  # The level is fixed after these, so that it cannot follow a creeping slowdown.
NOISE_MEMORY = 60  # in looks
FIRST_NOISE = 0.015  # It is assumed before anything is known, with the weight of one look.
MIN_NOISE = 0.001
KIND_WEIGHT = 8  # In a node's noise, that of its kind counts as so many of its own steps.
MAX_SIGMAS = 3  # One bad night adds no more than this to an estimate of noise.


class Kinds:
    """Adds up over the nodes of each kind."""

    def __init__(self, kinds: list[str]) -> None:
        names, self._codes = np.unique(kinds, return_inverse=True)
        self._members = np.eye(len(names))[self._codes]

    def total(self, values: Numbers | Mask) -> Numbers:
        """Give each node the sum over its kind."""
        totals: Numbers = values @ self._members
        return totals[:, self._codes]

    def columns(self) -> list[Mask]:
        return list(self._members.T > 0)


class Level:
    """The median of a series' first looks, without those that are under suspicion."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.median = np.full(shape, np.nan)
        self.looks = np.zeros(shape, int)  # that the median rests on
        self.squares = np.zeros(shape)  # the sum of their squared distances from it
        self._kept = np.full((*shape, NORMAL_LOOKS), np.nan)
        self._kept_looks = np.zeros(shape, int)

    def keep(self, values: Numbers) -> None:
        """Hold these back until they are either trusted or dropped."""
        room = ~np.isnan(values) & (self._kept_looks < NORMAL_LOOKS)
        self._kept[(*np.nonzero(room), self._kept_looks[room])] = values[room]
        self._kept_looks += room

    def drop_untrusted(self, series: Mask) -> None:
        self._kept_looks[series] = self.looks[series]

    def forget(self, series: Mask) -> None:
        self._kept_looks[series] = self.looks[series] = 0

    def trust(self, series: Mask, noise: Numbers) -> None:
        changed = series & (self._kept_looks > self.looks)
        looks = self._kept_looks[changed]
        counted = np.arange(NORMAL_LOOKS) < looks[:, None]
        # np.nanmedian would take most of a replay's time.
        ordered = np.sort(np.where(counted, self._kept[changed], np.inf))
        rows = np.arange(len(looks))
        median = (ordered[rows, (looks - 1) // 2] + ordered[rows, looks // 2]) / 2
        distances = np.minimum(abs(ordered - median[:, None]), MAX_SIGMAS * noise[changed, None])
        self.median[changed], self.looks[changed] = median, looks
        self.squares[changed] = np.sum(distances**2, axis=1, where=counted)


class Noise:
    """The standard deviation from one look to the next.

    It is taken from the steps down alone. Noise makes as many of those as steps up, and a slowdown
    makes none, so it cannot pass for noise.
    """

    def __init__(self, shape: tuple[int, int], kinds: Kinds) -> None:
        self.of_node = np.full(shape, FIRST_NOISE)
        self.of_kind = np.full(shape, FIRST_NOISE)
        self._kinds = kinds
        self._previous = np.full(shape, np.nan)
        self._first = np.full(shape, np.nan)
        self._squares, self._steps = np.zeros(shape), np.zeros(shape)

    def learn(self, values: Numbers, errors: Numbers) -> None:
        """`errors` are the values' standard errors, from the rounds of their own campaign."""
        seen = ~np.isnan(values)
        # Days differ more than the rounds of one day do.
        assumed = np.where(seen, np.fmax(FIRST_NOISE, 2 * errors), np.nan)
        self._first = np.where(np.isnan(self._first), assumed, self._first)
        step = (self._previous - values) / np.sqrt(2)
        self._previous = np.where(seen, values, self._previous)
        down = step >= 0
        fading = 1 - seen / NOISE_MEMORY
        square = np.minimum(step, MAX_SIGMAS * self.of_node) ** 2
        self._squares = fading * self._squares + np.where(down, square, 0)
        self._steps = fading * self._steps + down

        # Nodes share part of their noise, so a kind has seen no more nights than one node has.
        total, known = self._kinds.total, ~np.isnan(self._first)
        steps = total(self._steps)
        nights = steps / np.maximum(total(known), 1)
        learned = total(self._squares) / np.maximum(steps, 1e-9)
        first = total(np.where(known, self._first**2, 0)) / np.maximum(total(known), 1)
        variance = (nights * learned + first / (1 + nights)) / (nights + 1 / (1 + nights))
        own = (self._squares + KIND_WEIGHT * variance) / (self._steps + KIND_WEIGHT)
        self.of_kind = np.sqrt(variance).clip(MIN_NOISE)
        self.of_node = np.maximum(np.sqrt(own), self.of_kind)
