"""Decides how many rounds a campaign needs, if its plan gives a range of rounds."""

import math

from heptare.analysis.at_best_count import rows_at_best_counts
from heptare.analysis.headlines import Answer, answer_to
from heptare.analysis.rows import Row, rows_of
from heptare.analysis.setting import Choices, prepared
from heptare.analysis.slot_choice import SlotChoice, slot_choices
from heptare.analysis.throughput import curves
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Measurements
from heptare.plan.blocks import Totals

# A verdict ends the campaign only if the budget lies this many half-widths from the figure. Each
# look is another chance of a wrong verdict, and this margin pays for that.
DECIDING_HALF_WIDTHS = 2
# Each look costs a warm-up or a wait in the queue. Few rounds, though, forecast their need badly.
MIN_STEP, MAX_STEP = 1.3, 2


def total_rounds(so_far: Measurements, done: Totals) -> Totals:
    """Returns `done` where its rounds are enough. All sizes of one job get the same rounds."""
    campaign = so_far.origins[0].campaign
    assert campaign.precision_pct
    trials, arms, _, _ = prepared(so_far, Choices())
    families = {workload.name: workload.family or workload.name for workload in campaign.workloads}
    growth = dict.fromkeys(families.values(), 1.0)
    best_counts = slot_choices(curves(trials, arms, so_far), arms, None, so_far)
    for row in _deciding_rows(answer_to(trials, arms), best_counts):
        family = families[row["workload"]]
        growth[family] = max(growth[family], _growth(row, arms.budget_pct, campaign.precision_pct))
    return {
        workload: {
            load: max(
                rounds,
                min(math.ceil(rounds * growth[families[workload]]), campaign.max_rounds or 0),
            )
            for load, rounds in by_load.items()
        }
        for workload, by_load in done.items()
    }


def _deciding_rows(answer: Answer, best_counts: list[SlotChoice]) -> list[Row]:
    """The rows at the fullest load and at the recommended slot counts decide.

    If the control is the only arm to compare, its rows do instead.
    """
    table, rows, arms = answer.table, answer.headlines, answer.comparison
    if rows.empty:
        answers = [(name, metric) for name, metrics in arms.headlines.items() for metric in metrics]
        rows = table[table.set_index(["workload", "metric"]).index.isin(answers)]
    deciding = [*rows_of(rows, Row), *rows_at_best_counts(answer, best_counts)]
    return [row for row in deciding if not math.isnan(row["overhead_pct"])]


def _growth(row: Row, budget_pct: float, precision_pct: float) -> float:
    """By what factor the row's rounds should grow before the next look."""
    half_width_pct = row["ci_high_pct"] - row["overhead_pct"]
    if math.isnan(half_width_pct) or Doubt.LUCKY in (row["doubts"] or ()):
        return MAX_STEP
    enough_pct = precision_pct
    if row["verdict"]:
        # Isolation rarely speeds a job up, so a small gain is mostly luck: no reason to stop.
        figure_pct = row["overhead_pct"]
        figure_pct = figure_pct if figure_pct > 0 else min(figure_pct + budget_pct, 0)
        enough_pct = max(enough_pct, abs(figure_pct - budget_pct) / DECIDING_HALF_WIDTHS)
    if half_width_pct <= enough_pct:
        return 1
    return float(min(max((half_width_pct / enough_pct) ** 2, MIN_STEP), MAX_STEP))
