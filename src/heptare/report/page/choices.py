"""The headline rows, gathered into the things that a site can choose between."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum

from heptare.analysis.fleet import FleetRow
from heptare.analysis.node_sizes import model_and_size
from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Gap, Headline, Label, Row, rows_of
from heptare.analysis.tradeoff import Pilots, Tradeoff
from heptare.core.messages import count
from heptare.inputs.doubts import Doubt
from heptare.plan.fleet import type_of
from heptare.report import grouping, unprotected

CPU_TRIMMINGS = re.compile(r"\((R|TM)\)|\b(CPU|Processor|\d+-Core)\b|@.*")


class Standing(StrEnum):
    """A choice's verdict, in the reader's words."""

    FITS = "fits"
    OVER = "over budget"
    UNDECIDED = "undecided"
    NO_VERDICT = "no verdict"
    NOT_MEASURED = "not measured"
    CANNOT_RUN = "cannot run"


@dataclass(frozen=True, kw_only=True, eq=False)
class Choice:
    """An arm under one kernel, a later kernel, or an arm in a later campaign."""

    compares: str  # arm, kernel or campaign
    name: str
    full_name: str  # with the protections that heptare had to switch off
    rows: list[Headline]
    worst: Headline  # This row stands for all in the table.
    where: str  # what tells the worst row from the others
    standing: Standing
    under_later_kernel: bool = False  # of an arm
    with_kernel: Headline | None = None  # what such an arm and its kernel cost together, at worst
    fits_only_alone: bool = False  # It fits, but not with its kernel's cost added.
    loss: FleetRow | None = None  # on all the measured node types together
    tradeoff: Tradeoff | None = None  # For a kernel, this is the baseline's under it.
    stops_pilots: bool = False

    @property
    def is_affordable(self) -> bool:
        pilot_failed = self.tradeoff is not None and self.tradeoff.pilot_failed
        return self.standing is Standing.FITS and not (self.stops_pilots or pilot_failed)

    @property
    def is_ruled_out(self) -> bool:
        """Whether no further measurement would make it affordable."""
        return self.stops_pilots or self.standing in (Standing.OVER, Standing.CANNOT_RUN)


def choices_in(result: Result) -> list[Choice]:
    """The arms come first, and then each later kernel with the arms under it."""
    groups: dict[tuple[str, str, str, str], list[Headline]] = {}
    for row in rows_of(grouping.without_parts(result.headlines, result), Headline):
        arm = "" if row["compares"] == "kernel" else row["arm"]
        groups.setdefault((row["compares"], row["campaign"], row["kernel"], arm), []).append(row)
    longer = unprotected.names(result)
    made = [_choice(rows, longer, result) for rows in groups.values()]
    place = {kernel: at for at, kernel in enumerate(kernels_in(result))}
    return sorted(made, key=lambda c: (place.get(c.worst["kernel"], 0), c.compares != "kernel"))


def kernels_in(result: Result) -> list[str]:
    """The kernels that are compared, with the reference first."""
    across = result.across
    return across.comparison.order if across and across.comparison.varied == "kernel" else []


def control_in(result: Result) -> Choice | None:
    """The control's row that strays furthest from zero, where the headlines were measured."""
    name = result.comparison.design.control
    keys: list[Label] = ["workload", "metric", "slots"]
    headlines = rows_of(result.headlines, Row)
    wanted = {tuple(row[key] for key in keys) for row in headlines}
    pairings = {row["pairing"] for row in headlines}
    of_control = result.arms[(result.arms["arm"] == name) & (result.arms["versus"] != name)]
    rows = [
        row
        for row in rows_of(grouping.without_parts(of_control, result), Headline)
        if tuple(row[key] for key in keys) in wanted and not math.isnan(row["overhead_pct"])
    ]
    rows = [row for row in rows if row["withheld_by"] is not Doubt.FLATTERED] or rows
    rows = [row for row in rows if row["pairing"] in pairings] or rows
    if not rows or result.baseline != result.comparison.design.baseline:
        return None  # Against another baseline, its true cost is not zero.
    widest = max(rows, key=lambda row: _largest(-row["ci_low_pct"], row["ci_high_pct"]))
    return Choice(
        compares="arm",
        name=str(name),
        full_name=f"{name} ({result.baseline} again)",
        rows=[widest],
        worst=widest,
        where="",
        standing=Standing.NO_VERDICT,
    )


def worst_of(rows: list[Headline]) -> Headline:
    """Of the rows with a figure, the one that is furthest from fitting the budget."""

    def badness(row: Headline) -> tuple[bool, bool, bool, float]:
        is_over = row["verdict"] == "over"
        size = row["overhead_pct"] if is_over else _largest(row["overhead_pct"], row["ci_high_pct"])
        return not math.isnan(row["overhead_pct"]), is_over, row["verdict"] != "within", size

    return max(rows, key=badness)


def standing_of(rows: list[Headline]) -> Standing:
    """A choice is over if it is over in any row, and fits only if it does in all."""
    verdicts, gaps = {row["verdict"] for row in rows}, {row["withheld_by"] for row in rows}
    if "over" in verdicts:
        return Standing.OVER
    if verdicts == {"within"}:
        return Standing.FITS
    if verdicts != {None}:
        return Standing.UNDECIDED
    if gaps == {Gap.NOT_MEASURED}:
        return Standing.NOT_MEASURED
    return Standing.CANNOT_RUN if gaps == {Gap.CANNOT_RUN} else Standing.NO_VERDICT


def type_name(cpu: str, result: Result) -> str:
    """The fleet's name for a CPU model, or else the model without its trimmings."""
    model, size = model_and_size(cpu)
    if of_fleet := type_of(cpu, result.comparison.design.fleet):
        return of_fleet.name + ("" if size.strip() in of_fleet.match else size)
    short = " ".join(CPU_TRIMMINGS.sub("", model).split())
    return short + size if short else cpu


def _largest(*values: float) -> float:
    return max((value for value in values if not math.isnan(value)), default=-math.inf)


def _choice(rows: list[Headline], longer: dict[str, str], result: Result) -> Choice:
    worst = worst_of(rows)
    compares, arm, kernel = worst["compares"], worst["arm"], worst["kernel"]
    is_later = kernel in kernels_in(result)[1:]
    if compares == "kernel":
        name = full_name = f"{kernel} kernel"
        tradeoff = _tradeoff(worst, result.baseline, result)
        stops_pilots = _kernel_stops_pilots(result.breakage.planned_kernel(worst), result)
    else:
        tail = f" on top of {kernel}" if is_later else ""
        if compares == "campaign":
            tail = f" on {kernel}" if result.headlines["kernel"].nunique() > 1 else ""
            tail += f" in {worst['campaign']}"
        name, full_name = arm + tail, longer.get(arm, arm) + tail
        tradeoff = _tradeoff(worst, arm, result)
        stops_pilots = any(result.breakage.stops_pilots_in(row) for row in rows)
    under_later_kernel = compares == "arm" and is_later
    totals = _with_kernel(worst, result) if under_later_kernel else []
    fit_together = len(totals) == len(rows) and standing_of(totals) is Standing.FITS
    standing = standing_of(rows)
    fits_only_alone = under_later_kernel and standing is Standing.FITS and not fit_together
    with_kernel = worst_of(totals) if totals else None
    return Choice(
        compares=compares,
        name=name,
        full_name=full_name,
        rows=rows,
        worst=worst,
        where=_where(with_kernel if fits_only_alone and with_kernel else worst, rows, result),
        standing=standing,
        under_later_kernel=under_later_kernel,
        with_kernel=with_kernel,
        fits_only_alone=fits_only_alone,
        loss=_loss(worst, result),
        tradeoff=tradeoff,
        stops_pilots=stops_pilots,
    )


def _with_kernel(row: Headline, result: Result) -> list[Headline]:
    totals = result.together
    same = (totals["arm"] == row["arm"]) & (totals["kernel"] == row["kernel"])
    return rows_of(totals[same], Headline)


def _tradeoff(row: Row, arm: str, result: Result) -> Tradeoff | None:
    breakage = result.breakage
    wanted = row["campaign"], breakage.planned_kernel(row), arm
    return next((t for t in breakage.tradeoffs if (t.campaign, t.kernel, t.arm) == wanted), None)


def _kernel_stops_pilots(kernel: str, result: Result) -> bool:
    """An arm that stops pilots under any kernel is not held against this one."""
    breakage = result.breakage
    under_it = [one for one in breakage.tradeoffs if one.kernel == kernel]
    if not (breakage.has_pilots and under_it):
        return False
    by_kernel = any(stopper.by_kernel for one in under_it for stopper in one.pilot_stoppers)
    return by_kernel or all(one.pilots is Pilots.STOPPED for one in under_it)


def _where(worst: Headline, rows: list[Headline], result: Result) -> str:
    if math.isnan(worst["overhead_pct"]):
        return ""
    if worst["verdict"] == "within" and (gaps := [row for row in rows if row["at_best_count"]]):
        return f"no figure at {count(int(gaps[0]['slots']), 'slot')}"
    columns: list[Label] = ["workload", "metric", "arm", "node_type", "node", "slots"]
    varied = [name for name in columns if len({row[name] for row in rows}) > 1]
    words = {name: grouping.label(worst, name) for name in varied if name != "slots"}
    if "node_type" in words:
        words["node_type"] = type_name(worst["node_type"], result) or "all types"
    names_slots = varied == ["slots"] or worst["at_best_count"]
    slots = count(int(worst["slots"]), "slot") if names_slots else ""
    return grouping.phrase(*words.values(), slots)


def _loss(worst: Headline, result: Result) -> FleetRow | None:
    """The loss at the fullest load, unless that would understate it.

    It would if the arm is worse at a lower load, or if the sum lacks a measured node type.
    """
    if not (fleet := result.fleet) or worst["at_best_count"]:
        return None
    nodes = sum(kind.nodes for kind in fleet.fleet if kind.name in fleet.measured)
    table = fleet.table
    same = (table["node_type"] == POOLED) & (table["nodes"] == nodes)
    for name in ("compares", "campaign", "workload", "kernel", "arm"):
        same &= table[name] == worst[name]
    return next(iter(rows_of(table[same], FleetRow)), None)
