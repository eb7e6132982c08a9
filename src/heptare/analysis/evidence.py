"""Sets two sides against each other, and gathers every doubt about that comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.analysis import verdicts
from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.estimate import NO_ESTIMATE, Estimate
from heptare.analysis.hidden_costs import SHARES
from heptare.analysis.node_sizes import model_and_size
from heptare.analysis.pairs import Units, arm_units, boot_units
from heptare.analysis.sides import Codes, Mask, Side, varies
from heptare.analysis.verdicts import Evidence
from heptare.core.turn_rules import MAX_UNSEEN_OF_BUDGET
from heptare.inputs.doubts import Doubt, Effect
from heptare.inputs.metrics import Metric
from heptare.node.trial.outputs import EMPTY_CHECKSUM
from heptare.plan.prospects import MIN_BOOTS

OF_THE_LOOP = ("loop_s", "steady_s", PROJECTED)


@dataclass(frozen=True, kw_only=True)
class Question:
    """One row of the table: what `subject` costs against `reference`."""

    workload: str
    metric_name: str
    metric: Metric
    names: tuple[str, str]  # of the two arms, kernels or campaigns
    subject: Side
    reference: Side
    loads: int  # how many slot counts are pooled


class Examiner:
    """Answers the questions of one comparison."""

    def __init__(self, trials: pd.DataFrame, comparison: Comparison) -> None:
        self._trials, self._comparison = trials, comparison
        self._failed = (trials["failure"] != "").to_numpy()
        self._doubts, self._cpu, self._release, self._checksum = (
            trials[name].cat.codes.to_numpy()
            for name in ("doubts", "node_type", "release", "checksum")
        )
        named = [name for name in trials["node_type"].unique() if model_and_size(name)[0]]
        self._has_cpu = trials["node_type"].isin(named).to_numpy()
        self._has_checksum = (trials["checksum"] != "").to_numpy()
        self._has_output = self._has_checksum & (trials["checksum"] != EMPTY_CHECKSUM).to_numpy()
        self._unseen = trials["unseen_share"].to_numpy()
        self._unseen_in_loop = trials["unseen_loop_share"].to_numpy()
        self._stretch = trials["contention_stretch"].fillna(1).to_numpy()
        self._doubts_by_code = [
            [doubt for doubt in Doubt if doubt in text.split()]
            for text in trials["doubts"].cat.categories
        ]

    def units(self, question: Question) -> Units:
        return self._units(question, question.subject, question.reference)

    def evidence(self, question: Question, units: Units, known: list[Doubt]) -> Evidence:
        """`known` are the doubts that other rows have raised about this one."""
        subject, reference = question.subject, question.reference
        rows = np.concatenate([subject.row, reference.row])
        of_trials = (
            doubt
            for code in np.flatnonzero(np.bincount(self._doubts.take(rows)))
            for doubt in self._doubts_by_code[code]
        )
        found = [*known, *of_trials, *self._of_sides(question, units, rows)]
        doubts = dict.fromkeys(found, "")
        if cause := self._flattering(question, subject) or self._flattering(question, reference):
            doubts[Doubt.FLATTERED] = cause
        return Evidence(
            overhead=units.overhead_pct(question.metric),
            doubts=doubts,
            paired=units.in_blocks,
            of_long_job=question.metric_name in OF_THE_LOOP,
            without=lambda doubt: self._overhead_without(doubt, question),
            rounding_pct=verdicts.rounding_pct(subject.valid.value, reference.valid.value),
            stretch=self._stretch[reference.row].mean() if Doubt.CONTENDED in doubts else 1,
            hidden_pct={
                doubt: self._hidden_pct(question, doubt)
                for doubt in doubts
                if doubt.effect is Effect.IF_ADDED
            },
        )

    def lacks_proof_of_work(self, question: Question, overhead: Estimate) -> bool:
        """Equal outputs prove the same work, and so does a benchmark that heptare counts itself."""
        if not verdicts.is_implausible(overhead):
            return False
        if question.workload in self._comparison.design.time_boxed:
            return False
        subject, reference = question.subject.valid.row, question.reference.valid.row
        return not self._has_output[subject].all() or self._outputs_differ(subject, reference)

    def _units(self, question: Question, subject: Side, reference: Side) -> Units:
        if self._comparison.varied != "arm":
            return boot_units(subject, reference, question.loads)
        scheduler_started = not set(question.names).isdisjoint(
            self._comparison.design.scheduler_started
        )
        return arm_units(subject, reference, question.loads, scheduler_started=scheduler_started)

    def _overhead_without(self, doubt: Doubt, question: Question) -> Estimate:
        in_doubt = np.array([doubt in doubts for doubts in self._doubts_by_code])
        subject, reference = (
            side[~in_doubt[self._doubts[side.row]]]
            for side in (question.subject, question.reference)
        )
        if not len(subject) or not len(reference):
            return NO_ESTIMATE
        return self._units(question, subject, reference).overhead_pct(question.metric)

    def _of_sides(self, question: Question, units: Units, rows: Codes) -> Iterator[Doubt]:
        comparison, subject, reference = self._comparison, question.subject, question.reference
        if question.metric_name == PROJECTED and question.workload in comparison.unprojected:
            yield comparison.unprojected[question.workload]
        if subject.in_turns.any() != reference.in_turns.any():
            yield Doubt.OTHER_PAIRING
        if self._lacks_values(subject).any() or self._lacks_values(reference).any():
            yield Doubt.MISSING_RUNS
        if comparison.guessed:
            yield Doubt.GUESSED
        if units.other_nodes and not self._has_cpu[rows].all():
            yield Doubt.UNLIKE_NODES
        elif units.other_nodes and varies(self._cpu[rows]):
            yield Doubt.OTHER_CPUS
        if comparison.varied != "arm":
            yield from self._of_boots(question, units)
        elif question.workload in comparison.design.starting:
            yield Doubt.NO_JOB  # A budget is a share of a job's time.

    def _of_boots(self, question: Question, units: Units) -> Iterator[Doubt]:
        subject, reference = question.subject, question.reference
        if sorted(question.names) in self._comparison.design.same_kernels:
            yield Doubt.SAME_KERNELS
        if varies(self._release[subject.row]) or varies(self._release[reference.row]):
            yield Doubt.MIXED_RELEASES
        if min(len(units.subject), len(units.reference)) < MIN_BOOTS:
            yield Doubt.FEW_BOOTS
        if self._outputs_differ(subject.valid.row, reference.valid.row):
            yield Doubt.CHANGED_OUTPUT

    def _hidden_pct(self, question: Question, doubt: Doubt) -> float:
        column = SHARES.get(question.metric_name, {}).get(doubt)
        if column is None or column not in self._trials:
            return 0
        shares = self._trials[column].to_numpy()
        subject, reference = (
            np.nan_to_num(shares[side.row]).mean()
            for side in (question.subject, question.reference)
        )
        return max(100 * float(subject - reference), 0)

    def _lacks_values(self, side: Side) -> Mask:
        return np.asarray(np.isnan(side.value) & ~self._failed[side.row])

    def _outputs_differ(self, subject: Codes, reference: Codes) -> bool:
        known = self._checksum[reference[self._has_checksum[reference]]]
        return not np.isin(self._checksum[subject[self._has_checksum[subject]]], known).all()

    def _flattering(self, question: Question, side: Side) -> str | None:
        """Returns the cause if the pairing may have left out enough of a side's time to matter."""
        unseen = self._unseen_in_loop if question.metric_name in OF_THE_LOOP else self._unseen
        shares = unseen.take(side.row)
        if np.isnan(shares).all():
            return None
        if 100 * np.nanmean(shares) <= MAX_UNSEEN_OF_BUDGET * self._comparison.budget_pct:
            return None
        return str(self._trials["unseen_cause"].iloc[side.row[np.nanargmax(shares)]])
