"""Jobs per hour and per kWh of a whole node, against its slots."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.rows import column_for
from heptare.analysis.sides import Codes
from heptare.analysis.slot_cells import facts_by_node, labels_of_a_curve, slot_cells
from heptare.core.record_types import NodeFacts
from heptare.inputs.measurements import STALL_COLUMNS, Measurements
from heptare.inputs.metrics import WALL

WORTHWHILE = 0.5  # of what a slot yields on the emptiest node
MAX_INVALID_SHARE = 0.1  # of the trials at one slot count
JOULES_PER_KWH = 3.6e6
FITTING_PASSES = 30
STALLS = [f"{kind}_stall_pct" for kind in STALL_COLUMNS]
MEANS = [WALL, "job_s", "job_j", "slot_bytes", "cpu_share", "contention_stretch", "in_turns"]
MEANS += ["other_share", *STALLS]
FIGURES = ["slots", WALL, "jobs_per_hour", "knee", "job_s", "jobs_per_kwh", "memory_bytes", *STALLS]


@dataclass(frozen=True, kw_only=True)
class Curve:
    """One arm on one type of node, at each slot count that has a valid trial."""

    labels: dict[str, str]
    slots: Codes
    node_s: Samples  # the node's time for each job, by unit and slot count; NaN where none ran
    means: dict[str, Samples]  # each of MEANS, by slot count
    replicated_by: str
    failing: list[int]  # the slot counts that ran out of memory, or had many invalid trials
    nodes: list[NodeFacts]  # empty for a log or a table
    in_part: bool  # A worker had only some of its node's CPUs.
    emulated: bool
    doubts: set[str]

    @functools.cached_property
    def jobs_per_hour(self) -> Samples:
        return np.asarray(3600 / _without_gaps(self.node_s).mean(axis=0))

    @property
    def worthwhile_per_slot(self) -> float:
        """The jobs per hour that a further slot has to add, if the node is still to scale."""
        return float(WORTHWHILE * self.jobs_per_hour[0] / self.slots[0])

    @property
    def knee(self) -> int:
        """The place of the slot count at which scaling stops, which may be the last.

        There the curve is furthest above the line on which a further slot is just worthwhile.
        Unlike the first step that falls short, that point is not moved by one noisy mean.
        """
        return int(np.argmax(self.jobs_per_hour - self.worthwhile_per_slot * self.slots))


def _without_gaps(node_s: Samples) -> Samples:
    """Fill in what a unit did not run, or a fast node would flatter the slot counts that it did."""
    gaps = np.isnan(node_s)
    if not gaps.any():
        return node_s
    logs, of_unit = np.log(node_s), np.zeros((len(node_s), 1))
    for _ in range(FITTING_PASSES):
        of_count = np.nanmean(logs - of_unit, axis=0)
        of_unit = np.nanmean(logs - of_count, axis=1, keepdims=True)
    return np.where(gaps, np.exp(of_unit + of_count), node_s)


def curves(trials: pd.DataFrame, arms: Comparison, measurements: Measurements) -> list[Curve]:
    """A curve of one point is kept only if it says what the overheads do not."""
    if measurements.micro:  # A microbenchmark says nothing about a node's capacity.
        trials = trials[~trials["workload"].isin(measurements.micro)]
    if WALL not in trials or trials.empty:
        return []
    has_energy = "energy_j" in trials and bool(trials["energy_j"].notna().any())
    keeps_points = has_energy or bool(trials["own_slots"].any())
    if not keeps_points and trials["slots"].min() == trials["slots"].max():
        return []
    cells = _with_distinct_types(slot_cells(trials, arms, measurements), arms)
    found = _curves_in(cells, arms, measurements)
    return [c for c in found if keeps_points or len({*c.slots, *c.failing}) > 1]


def _with_distinct_types(cells: pd.DataFrame, arms: Comparison) -> pd.DataFrame:
    """A node holds other slot counts once its SMT is switched, though the kernel is the same."""
    sizes = cells.groupby(labels_of_a_curve(arms.scope))["node_cpus"].transform("nunique")
    if (sizes == 1).all():
        return cells
    longer = cells["node_type"] + " with " + cells["node_cpus"].astype(str) + " CPUs"
    return cells.assign(node_type=longer.where(sizes > 1, cells["node_type"]))


def _curves_in(
    cells: pd.DataFrame, arms: Comparison, measurements: Measurements
) -> Iterator[Curve]:
    failing, facts = _failing(cells), facts_by_node(measurements)
    valid = _of_one_pairing(cells[~cells["failed"] & (cells["node_s"] > 0)])
    by_unit = valid.groupby(["curve", "slots", "unit"])[["node_s", *MEANS]].mean()
    points = by_unit.groupby(["curve", "slots"]).mean()

    # There may be thousands of curves, so each is only cut out of these arrays.
    of_cells = {str(name): column.to_numpy() for name, column in valid.items()}
    of_units = {str(name): column.to_numpy() for name, column in by_unit.reset_index().items()}
    of_points = {str(name): column.to_numpy() for name, column in points.reset_index().items()}
    unit_rows, point_rows = by_unit.groupby("curve").indices, points.groupby("curve").indices
    keys = labels_of_a_curve(arms.scope)
    for number, rows in valid.groupby("curve").indices.items():
        slots = of_points["slots"][point_rows[number]]
        units, unit_at = np.unique(of_units["unit"][unit_rows[number]], return_inverse=True)
        slots_at = np.searchsorted(slots, of_units["slots"][unit_rows[number]])
        node_s = np.full((len(units), len(slots)), np.nan)
        node_s[unit_at, slots_at] = of_units["node_s"][unit_rows[number]]
        nodes = dict.fromkeys(zip(of_cells["node"][rows], of_cells["node_cpus"][rows], strict=True))
        yield Curve(
            labels={column_for(key): of_cells[key][rows[0]] for key in keys},
            slots=slots,
            node_s=node_s,
            means={name: of_points[name][point_rows[number]] for name in MEANS},
            replicated_by="node" if of_cells["by_node"][rows[0]] else "round",
            failing=failing.get(number, []),
            nodes=[facts[node] for node in nodes if node in facts],
            in_part=bool(of_cells["node_in_part"][rows].any()),
            emulated=bool(of_cells["emulated"][rows].any()),
            doubts=set(" ".join(set(of_cells["doubts"][rows])).split()),
        )


def _failing(cells: pd.DataFrame) -> dict[object, list[int]]:
    counted = cells[["curve", "slots", "trials", "oom_kills"]]
    counted = counted.assign(invalid=cells["trials"].where(cells["failed"], 0))
    sums = counted.groupby(["curve", "slots"]).sum()
    bad = (sums["invalid"] > MAX_INVALID_SHARE * sums["trials"]) | (sums["oom_kills"] > 0)
    failing: dict[object, list[int]] = {}
    for curve, slots in sums.index[bad]:
        failing.setdefault(curve, []).append(int(slots))
    return failing


def _of_one_pairing(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairing that a curve has more of, and the other only at slot counts that lack it.

    A tie goes to whole trials, whose copies the kernel places as it does a site's jobs.
    """
    in_turns = cells["in_turns"]
    is_main = in_turns == (in_turns.groupby(cells["curve"]).transform("mean") > 0.5)
    has_main = is_main.groupby([cells["curve"], cells["slots"]]).transform("any")
    return cells[is_main | ~has_main]


def throughput(found: list[Curve], scope: list[str]) -> pd.DataFrame:
    """One row for each point. `knee` marks where a curve stops scaling, unless that is its end."""
    keys = list(map(column_for, labels_of_a_curve(scope)))
    if not found:
        return pd.DataFrame(columns=[*keys, *FIGURES])
    parts = list(map(_columns, found))
    return pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in (*keys, *FIGURES)}
    )


def _columns(curve: Curve) -> "dict[str, np.typing.NDArray[np.generic]]":
    places, job_j = np.arange(len(curve.slots)), curve.means["job_j"]
    return {
        **{name: np.full(len(places), label) for name, label in curve.labels.items()},
        **curve.means,
        "slots": curve.slots,
        "jobs_per_hour": curve.jobs_per_hour,
        "knee": (places == curve.knee) & (places < places[-1]),
        "jobs_per_kwh": JOULES_PER_KWH / np.where(job_j > 0, job_j, np.nan),
        "memory_bytes": curve.slots * curve.means["slot_bytes"],
    }
