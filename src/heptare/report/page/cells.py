"""The columns of the page's table. Each format takes those that it has room for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from heptare.analysis.breakage_words import labels
from heptare.analysis.result import Result
from heptare.analysis.tradeoff import BROKEN, State, Tradeoff
from heptare.core.abilities import NEEDS, THREATS, Ability
from heptare.core.messages import listed
from heptare.report.document import Cells, Table, Verdict, table
from heptare.report.figures import interval, percent
from heptare.report.page import Page
from heptare.report.page.choices import Choice, Standing

Key = Literal["choice", "cost", "interval", "verdict", "where", "nodes", "hs23", "breaks", "buys"]

# The verdict of the full report whose colour each takes.
TONES = {Standing.FITS: "within", Standing.OVER: "over", Standing.UNDECIDED: "undecided"}
THREAT_NAMES = {
    "see_processes": "seeing other jobs",
    "signal_processes": "signalling other jobs",
    "read_tmp": "reading other jobs' /tmp",
    "read_home": "reading the home folder",
    "gain_privileges": "gaining privileges",
}
UNTRIED = "not tried"
NOT_ATTACKED = "not known: heptare tries no attack on a kernel"


@dataclass(frozen=True)
class Column:
    header: str
    cell: Callable[[Choice], str | Verdict]
    figures: bool = False


Columns = dict[Key, Column]


def columns_of(page: Page, result: Result) -> Columns:
    """Leaves out those about which the input says nothing."""

    def is_start(choice: Choice) -> bool:
        return choice.compares == "arm" and choice.worst["workload"] in result.measurements.starting

    def cost(choice: Choice) -> str:
        row = choice.worst
        return _in_ms(row["difference"]) if is_start(choice) else percent(row["overhead_pct"])

    def span(choice: Choice) -> str:
        row = choice.worst
        if is_start(choice) and not math.isnan(row["difference_low"]):
            return f"{_in_ms(row['difference_low'])} to {_in_ms(row['difference_high'])}"
        return interval(row["ci_low_pct"], row["ci_high_pct"])

    columns: Columns = {
        "choice": Column("choice", lambda choice: choice.full_name),
        "cost": Column("cost", cost, figures=True),
        "interval": Column("95% interval", span, figures=True),
        "verdict": Column("verdict", verdict),
    }
    if any(choice.where for choice in page.choices):
        columns["where"] = Column("worst case", lambda choice: choice.where)
    if result.fleet and len(result.fleet.table):
        columns["nodes"] = Column("nodes lost", _nodes_lost, figures=True)
        columns["hs23"] = Column("HS23 lost", _hs23_lost, figures=True)
    if result.breakage.was_tried:
        columns["breaks"] = Column("breaks", lambda choice: _breaks(choice, result))
        columns["buys"] = Column("buys", lambda choice: _buys(choice, result))
    return columns


def table_of(page: Page, columns: Columns) -> Table:
    rows = [[column.cell(choice) for column in columns.values()] for choice in page.choices]
    if control := page.control:
        shown = {key: columns[key].cell(control) for key in ("choice", "cost", "interval")}
        shown["verdict"] = "the noise"
        rows.append([shown.get(key, "") for key in columns])
    headers = [column.header for column in columns.values()]
    return Table(headers, [column.figures for column in columns.values()], [rows])


def tradeoff_table(page: Page, columns: Columns) -> Table:
    """An arm that fares the same under a later kernel is not listed again."""
    rows: list[Cells] = []
    first: dict[str, Cells] = {}
    for choice in page.choices:
        found = [columns["buys"].cell(choice), columns["breaks"].cell(choice)]
        if choice.under_later_kernel and first.get(choice.worst["arm"]) == found:
            continue
        if choice.compares == "arm" and not choice.under_later_kernel:
            first[choice.worst["arm"]] = found
        rows.append([choice.name, *found])
    return table(["choice", "buys", "breaks"], [], [], rows)


def verdict(choice: Choice) -> Verdict:
    if choice.stops_pilots:
        remark = "over budget" if choice.standing is Standing.OVER else ""
        return Verdict("stops pilots", remark, tone="stopped")
    if choice.fits_only_alone:
        total = choice.with_kernel
        remark = f"{percent(total['overhead_pct'])} in all" if total else ""
        return Verdict("fits alone", remark, tone="undecided")
    return Verdict(choice.standing.value, "", tone=TONES.get(choice.standing, "plain"))


def threat_names(threats: list[Ability]) -> str:
    return listed(THREAT_NAMES.get(threat.name, threat.label) for threat in threats)


def _in_ms(time_s: float) -> str:
    return "" if math.isnan(time_s) else f"{1e3 * time_s:+z.1f} ms"


def _nodes_lost(choice: Choice) -> str:
    loss = choice.loss
    return _lost(loss["lost_nodes"], loss["lost_nodes_margin"]) if loss else "not known"


def _hs23_lost(choice: Choice) -> str:
    loss = choice.loss
    return _lost(loss["lost_hs23"], loss["lost_hs23_margin"]) if loss else "not known"


def _lost(value: float, margin: float) -> str:
    if math.isnan(value):
        return "not known"
    digits = 0 if margin >= 3 or abs(value) >= 1000 else 2 if margin < 0.1 else 1
    return f"{value:z.{digits}f} +/-{margin:.{digits}f}"


def _under_kernel(choice: Choice, result: Result) -> list[Tradeoff]:
    kernel = result.breakage.planned_kernel(choice.worst)
    return [one for one in result.breakage.tradeoffs if one.kernel == kernel]


def _breaks(choice: Choice, result: Result) -> str:
    if choice.compares == "kernel":
        return _broken_by_kernel(choice, result)
    if not (one := choice.tradeoff) or not one.was_tried:
        return UNTRIED
    texts = ["the job itself"] if one.refusals else []
    texts += [labels(one.breaks)] if one.breaks else []
    if opened := list(dict.fromkeys(finding.ability for finding in one.having(State.OPENS))):
        texts.append(f"newly allows {threat_names(opened)}")
    if texts:
        return "; ".join(texts)
    return UNTRIED if set(NEEDS) <= set(one.untried) else _nothing(one.untried)


def _nothing(untried: list[Ability]) -> str:
    return "none of those tried" if set(untried) & set(NEEDS) else "nothing"


def _broken_by_kernel(choice: Choice, result: Result) -> str:
    under_it = _under_kernel(choice, result)
    needs = [f.ability for one in under_it for f in one.having(*BROKEN) if f.by_kernel]
    arms = [one.arm for one in under_it if any(refusal.by_kernel for refusal in one.refusals)]
    if needs or arms:
        return "; ".join(filter(None, [labels(needs), listed(arms)]))
    if under_it and result.breakage.kernel_breaks_nothing(under_it[0].kernel):
        return _nothing(result.breakage.untried_everywhere())
    return "not known"


def _buys(choice: Choice, result: Result) -> str:
    if choice.compares == "kernel":
        return _purpose(choice, result)
    if not (one := choice.tradeoff) or set(THREATS) <= set(one.untried):
        return UNTRIED
    if not one.buys:
        return f"no more than {result.baseline}"
    if len(one.buys) == len(THREATS):
        return f"stops all {len(THREATS)} threats"
    text = f"stops {len(one.buys)} of {len(THREATS)} threats"
    return f"{text}; still allows {threat_names(one.leaves_open)}" if one.leaves_open else text


def _purpose(choice: Choice, result: Result) -> str:
    name = result.breakage.planned_kernel(choice.worst)
    kernels = (k for origin in result.measurements.origins for k in origin.campaign.kernels)
    description = next((kernel.description for kernel in kernels if kernel.name == name), "")
    return f"{NOT_ATTACKED}. Its profile says: {description}" if description else NOT_ATTACKED
