"""When and how the figures were taken, for a reader who was not there."""

import datetime

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.result import Result
from heptare.core.messages import count, job_length, listed
from heptare.core.spec import TURNS
from heptare.inputs.metrics import WALL
from heptare.report.dates import EARLIEST_S
from heptare.report.page.choices import Choice, kernels_in, type_name
from heptare.report.sections import answer

# From EARLIEST_S up to this, a trial's `order` is in seconds since 1970.
LAST_DATE_S = 1e10
MAX_NAMES = 4
ALIKE = 1.2  # Jobs whose lengths differ by less than this factor are given one length.


def date(result: Result) -> str:
    order = result.trials["order"]
    first_s, last_s = order.min(), order.max()
    if not EARLIEST_S < first_s <= last_s < LAST_DATE_S:
        return f"Report of {_day(datetime.date.today())}"
    first, last = (_day(datetime.date.fromtimestamp(time_s)) for time_s in (first_s, last_s))
    return f"Measured on {first}" if first == last else f"Measured from {first} to {last}"


def _day(day: datetime.date) -> str:
    return f"{day.day} {day:%B %Y}"


def conditions(result: Result) -> str:
    """The job, the load and the nodes that the verdicts are about."""
    place, metrics = answer.place(result, lone_node="one node"), set(result.headlines["metric"])
    if metrics == {PROJECTED}:
        return f"for jobs of {result.comparison.design.job_hours:g} h {place}"
    if metrics != {WALL} or not (times_s := timed_jobs_s(result)):
        return place
    shortest, longest = job_length(min(times_s)), job_length(max(times_s))
    span = shortest if max(times_s) < ALIKE * min(times_s) else f"{shortest} to {longest}"
    return f"for jobs of {span} {place}"


def timed_jobs_s(result: Result) -> list[float]:
    """The baseline's mean times, in those headlines that are about a job as it was timed."""
    keys = ["workload", "metric", "slots"]
    rows, arms = result.headlines, result.arms
    wanted = set(rows.loc[rows["metric"] == WALL, keys].itertuples(index=False, name=None))
    baseline = arms.loc[(arms["arm"] == arms["versus"]) & arms["mean"].notna(), [*keys, "mean"]]
    return [mean for *key, mean in baseline.itertuples(index=False) if tuple(key) in wanted]


def legend(choices: list[Choice], result: Result) -> str:
    if not choices:
        return ""
    references = listed(dict.fromkeys(c.worst["versus"] for c in choices if c.compares != "kernel"))
    worst = ", at its worst" if any(choice.where for choice in choices) else ""
    kernels = kernels_in(result)
    text = f"Extra time against {references or kernels[0]}{worst}."
    if references and kernels:
        text += f" A kernel's is against {kernels[0]}, and the two add up."
    return text


def method(control: Choice | None, result: Result) -> list[str]:
    return [_what_ran(result), _how_compared(result), _how_judged(control, result)]


def _what_ran(result: Result) -> str:
    trials = result.trials
    sizes = {w.name: f" ({w.size})" for w in result.measurements.workloads if w.size}
    workloads = [name + sizes.get(name, "") for name in trials["workload"].unique() if name]
    text = count(len(trials), "timed run")
    text += f" of {listed(workloads, MAX_NAMES)}" if workloads else ""
    if nodes := [name for name in trials["node"].unique() if name]:
        text += f" on {nodes[0] if len(nodes) == 1 else count(len(nodes), 'node')}"
    if cpus := [type_name(cpu, result) for cpu in trials["node_type"].unique() if cpu]:
        text += f" ({listed(dict.fromkeys(cpus), MAX_NAMES)})"
    if not result.measurements.origins:
        text += f", read from {listed(result.inputs, MAX_NAMES)}"
    return f"{text}. A slot is one of the jobs that a node runs at once."


def _how_compared(result: Result) -> str:
    rows = result.headlines[result.headlines["overhead_pct"].notna()]
    of_arms = rows[rows["compares"] == "arm"]
    sentences = []
    if len(of_arms) and of_arms["pairs"].isna().any():
        sentences.append(f"Not every choice ran side by side with {result.baseline}.")
    elif len(of_arms) and result.measurements.origins:
        how = "taking turns" if (of_arms["pairing"] == TURNS).all() else "in shuffled order"
        sentences.append(f"Each choice ran beside {result.baseline} on the same node, {how}.")
    elif len(of_arms):
        sentences.append(f"Each run is compared with that of {result.baseline} in its round.")
    if len(of_arms) < len(rows):
        what = "Campaigns" if result.compare == "campaign" else "Kernels"
        sentences.append(f"{what} are compared over nodes or boots.")
    if (rows["metric"] == PROJECTED).any():
        hours = result.comparison.design.job_hours
        sentences.append(f"The times are projected to a job of {hours:g} h, which starts once.")
    return " ".join(sentences) or "Nothing was compared."


def _how_judged(control: Choice | None, result: Result) -> str:
    text = (
        "A choice fits only if its whole 95% interval lies below the budget of "
        f"{result.comparison.budget_pct:g}%, and nothing known could explain that away."
    )
    return f"{text} The control costs nothing, so it shows the noise." if control else text
