"""Decides, look after look, which series have become slower.

This is a cumulative sum chart (E. S. Page, Biometrika 41, 1954). A look scores by how far it lies
over a limit, and an alarm needs a sum of scores. The score is capped, since any node has a bad
night now and then: what tells a slowdown from those is that it lasts. The constants were chosen
with tools/watch_study.py, so run that after changing one.
"""

from dataclasses import dataclass

import numpy as np

from heptare.watch.normal import Kinds, Level, Mask, Noise, Numbers

MIN_LIMIT = float(np.log(1.025))  # Seasons move a node too, and no history shows that in time.
LIMIT_SIGMAS = 3
FIRST_WIDENING = 3  # A normal from n looks may be off, so the limit is 1 + 3/n times as wide.
FIRST_LOOKS = 3  # So many count in a normal even under suspicion, as the first may have been lucky.
HINT_SHARE = 0.55  # of the limit: a look beyond this is a hint, which counts only with others'

SLOPE, MIN_SCORE, MAX_SCORE = 2.5, -1.5, 1.0  # The full score is reached at 1.5 times the limit.
SUSPECT = 0.9
ALARM = 3.75
USUAL_SERIES, SCORE_PER_E_FOLD = 100, 0.25  # More series than these need a higher sum.
KIND_ALARM, MIN_QUORUM = 2.75, 4  # Half of a kind, and so many nodes, with this sum of hints.
LARGE = float(np.log(1.25))  # Two such looks are enough,
GROSS = float(np.log(1.4))  # and so is one of these, on two nodes at once,
LARGE_SIGMAS = 12  # if they are also so far beyond the noise.
RESTART_LOOKS = 5

# These are for a node against the others of its kind.
MIN_KIND = 3
MIN_LOOKS = 5
KIND_SIGMAS = 5
FIRST_SPREAD, FIRST_SPREAD_WEIGHT = 0.02, 10  # The weight is in nodes.
SIGMAS_PER_MAD = 1.4826


@dataclass(frozen=True)
class Readings:
    """What one look measured."""

    values: Numbers
    errors: Numbers  # the standard errors, from its rounds
    disturbed: Mask  # Other work ran on the node, and may be all that a large slowdown shows.


def score(slowdown: Numbers, limit: Numbers) -> Numbers:
    """It is zero at the limit, and for a series that was not measured."""
    unclipped = SLOPE * np.log(np.maximum(slowdown / limit, 1e-9))
    return np.nan_to_num(np.clip(unclipped, MIN_SCORE, MAX_SCORE))


class Evidence:
    """The sum of the scores since it was last zero."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.total = np.zeros(shape)
        self.since = np.zeros(shape, int)  # the number of the first look in that sum

    def add(self, scores: Numbers, look: int, most: float) -> None:
        self.since[self.total == 0] = look
        self.total = np.clip(self.total + scores, 0, most)


class Chart:
    def __init__(self, measures: int, kinds: list[str], min_limit: float = MIN_LIMIT) -> None:
        """`kinds` has that of each node."""
        shape = measures, len(kinds)
        self.level = Level(shape)
        self.limit = np.full(shape, np.nan)  # A lasting slowdown beyond it raises an alarm.
        self.alarm = np.zeros(shape, bool)
        self.raised = np.zeros(shape, int)  # the number of the look that raised the alarm
        self.values: list[Numbers] = []  # of each look
        self.hints = Evidence(shape)  # While there are any, an alarm lasts and nothing is learned.
        self._slower, self._faster = Evidence(shape), Evidence(shape)
        self._kinds = Kinds(kinds)
        self._noise = Noise(shape, self._kinds)
        self._min_limit = max(min_limit, MIN_LIMIT)
        self._last_look = np.zeros(shape, int)  # that measured it
        self._may_differ = np.zeros(len(kinds), bool)  # from its kind, under any plan

    def add(self, readings: Readings, series: int) -> None:
        """Take the next look. `series` says how many are being watched."""
        look, values = len(self.values), readings.values
        self.values.append(values)
        self._last_look[~np.isnan(values)] = look
        self._noise.learn(values, readings.errors)
        sigma = self._sigma()
        self.limit, hint_limit = self._limits(sigma)

        needed = ALARM + SCORE_PER_E_FOLD * np.log(max(series / USUAL_SERIES, 1))
        slowdown = values - self.level.median
        size = slowdown * ALARM / needed  # Among more series, one is large by chance more often.
        large = (size > np.maximum(LARGE, LARGE_SIGMAS * sigma)) & ~readings.disturbed
        self._slower.add(np.where(large, needed / 2, score(slowdown, self.limit)), look, needed)
        self._faster.add(score(-slowdown, self.limit), look, needed)
        self.hints.add(score(slowdown, hint_limit), look, needed)

        gross = large & (size > GROSS) & ~self.alarm
        raised = gross & (gross.sum(axis=1, keepdims=True) >= 2)
        raised |= (self._slower.total >= needed) | self._with_half_of_kind()
        self.hints.total[raised & ~self.alarm] = needed
        self.raised[raised & ~self.alarm] = look
        cleared = self.hints.total == 0
        self._slower.total[cleared] = 0
        self.level.drop_untrusted(self.alarm & cleared)
        self.alarm = (self.alarm | raised) & ~cleared
        self.level.keep(values)
        early = (self.level.looks < FIRST_LOOKS) & (slowdown < LARGE) & ~self.alarm
        self.level.trust(cleared | early, self._noise.of_node)
        self._restart(self._faster.total >= needed, self._faster)

    def accept(self, nodes: Mask) -> None:
        """Take the present speed of these nodes as their normal, where it has lasted.

        One bad night must not become a normal, which would hide any slowdown below it.
        """
        self._may_differ |= nodes & (self.alarm | ~np.isnan(self.behind_kind())).any(axis=0)
        self._restart(nodes & (self.alarm | (self.hints.total >= ALARM)), self.hints)

    @property
    def suspect(self) -> Mask:
        """After one look far over the limit, or several near it."""
        return (self._slower.total >= SUSPECT) | (self.hints.total >= ALARM)

    def behind_kind(self) -> Numbers:
        """By how much a normal is slower than that of its kind. It is NaN where that is usual.

        This finds a node that was slow from its first look, and so has no past to show it.
        """
        behind = np.full(self.alarm.shape, np.nan)
        for nodes in self._kinds.columns():
            known = np.sum(self.level.looks[:, nodes] > 0, axis=1)
            cells = np.ix_(known >= MIN_KIND, nodes)
            levels, peers = self.level.median[cells], known[known >= MIN_KIND, None]
            if not levels.size:
                continue
            usual = np.nanmedian(levels, axis=1, keepdims=True)
            spread = SIGMAS_PER_MAD * np.nanmedian(abs(levels - usual), axis=1, keepdims=True)
            squares = peers * spread**2 + FIRST_SPREAD_WEIGHT * FIRST_SPREAD**2
            spread = np.sqrt(squares / (peers + FIRST_SPREAD_WEIGHT))
            limit = np.hypot(KIND_SIGMAS * spread, self.limit[cells])
            odd = (levels - usual > limit) & ~self._may_differ[nodes]
            behind[cells] = np.where(odd, levels - usual, np.nan)
            for row, node in np.argwhere(~np.isnan(behind) & nodes):
                if self._has_old_normal(row, node, nodes, behind[row, node]):
                    behind[row, node] = np.nan
        return behind

    def _has_old_normal(self, row: int, node: int, kind: Mask, behind: float) -> bool:
        """When a whole kind becomes faster, some nodes get their new normal later than others."""
        if self._faster.total[row, node] > 0:
            return True
        last = self.values[self._last_look[row, node]][row]
        peers = last[kind & ~np.isnan(last)]
        return len(peers) >= MIN_KIND and bool(last[node] - np.median(peers) < behind / 3)

    def _limits(self, sigma: Numbers) -> tuple[Numbers, Numbers]:
        """Beyond the first, a look counts towards an alarm, and beyond the second it is a hint.

        Two or three first looks that differ much would widen both until any slowdown passed, and
        became the normal. So only the noise from look to look, which is still learned under
        suspicion, can excuse a large slowdown, and such a look is a hint in any case.
        """
        sigmas = LIMIT_SIGMAS * (1 + FIRST_WIDENING / self.level.looks.clip(1))
        limit = np.minimum(sigmas * sigma, np.maximum(sigmas * self._noise.of_node, LARGE))
        hint_limit = np.minimum(HINT_SHARE * sigmas * sigma, LARGE)
        return np.maximum(limit, self._min_limit), np.maximum(hint_limit, self._min_limit)

    def _sigma(self) -> Numbers:
        noise, total = self._noise, self._kinds.total
        freedom = total(np.maximum(self.level.looks - 1.0, 0))
        spread = np.sqrt(total(self.level.squares) / np.maximum(freedom, 1))
        # Where the speed wanders, looks that lie far apart differ more than neighbours do.
        sigma: Numbers = noise.of_node * np.maximum(spread / noise.of_kind, 1)
        return sigma

    def _with_half_of_kind(self) -> Mask:
        """Many nodes together show a slowdown that would be lost in the noise of each."""
        hinting = self.hints.total >= KIND_ALARM
        half = self._kinds.total(self.level.looks > 0) / 2
        return hinting & (self._kinds.total(hinting) >= np.maximum(half, MIN_QUORUM))

    def _restart(self, series: Mask, evidence: Evidence) -> None:
        """Make a new normal of the last looks among those that gave the evidence."""
        if not series.any():
            return
        recent = np.full((RESTART_LOOKS, *series.shape), np.nan)
        for row, node in np.argwhere(series):
            run = np.array([look[row, node] for look in self.values[evidence.since[row, node] :]])
            last = run[~np.isnan(run)][-RESTART_LOOKS:]
            recent[: len(last), row, node] = last
        self.level.forget(series)
        for values in recent:
            self.level.keep(values)
        self.level.trust(series, self._noise.of_node)
        for forgotten in (self.hints, self._slower, self._faster):
            forgotten.total[series] = 0
        self.alarm &= ~series
