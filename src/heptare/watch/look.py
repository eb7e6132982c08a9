"""Boils a campaign down to a look: for each node, a value of each measure, and its facts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from heptare.analysis.changes import recorded_facts
from heptare.analysis.checks import conditions
from heptare.analysis.comparison import main_metrics, metrics_by_workload
from heptare.batch.jobs import place_of
from heptare.core.messages import count
from heptare.core.redaction import REDACTOR
from heptare.core.spec import Campaign
from heptare.inputs.campaign.reader import read_measurements
from heptare.inputs.measurements import Origin, text_column
from heptare.inputs.metrics import Metric
from heptare.watch.fingerprint import fingerprint
from heptare.watch.history import Look, Measure, Reading, Visit

KIB_PER_GIB = 1 << 20
# The trials that ran together. An arm in turns is never compared with a whole trial.
TOGETHER = ["node", "load", "round", "pairing", "turn_group"]


def look_of(folder: Path, missed: Mapping[str, Visit]) -> Look:
    """`missed` says what became of the nodes that may have no trials."""
    measurements = read_measurements(folder)
    (origin,) = measurements.origins
    campaign = origin.campaign
    names = _names(measurements.trials, campaign)
    trials = measurements.trials.assign(node=text_column(measurements.trials["node"].map(names)))
    plan = fingerprint(folder, campaign)
    readings: dict[str, list[Reading]] = defaultdict(list)
    measures: dict[Measure, int] = {}
    for node, measure, costs in _costs(trials, measurements.metrics, campaign, plan):
        error = costs.std() / np.sqrt(len(costs)) if len(costs) > 1 else 0
        place = measures.setdefault(measure, len(measures))
        readings[node].append(Reading(place, round(float(costs.mean()), 6), round(float(error), 6)))

    recorded, disturbances = _facts(origin, names), _disturbances(trials, campaign)
    failures = {node: visit.failure for node, visit in missed.items()} | _failures(
        origin, names, trials
    )
    visits, facts = dict(missed), []
    for node in dict.fromkeys(names.values()):
        its_trials = trials[trials["node"] == node]
        its_facts = recorded[node] | _how_it_ran(its_trials)
        if its_facts not in facts:
            facts.append(its_facts)
        first = its_trials.iloc[0]
        visits[node] = Visit(
            time=datetime.fromtimestamp(its_trials["order"].max(), UTC),
            kind=f"{first['node_type']}, {count(first['node_cpus'], 'CPU')}",
            facts=facts.index(its_facts),
            readings=readings[node],
            disturbance=disturbances.get(node, ""),
            failure=failures.get(node, ""),
        )
    return Look(
        time=datetime.fromisoformat(campaign.created),
        campaign=campaign.id,
        plan=plan,
        budget_pct=campaign.budget_pct,
        whole_fleet=campaign.scheduler is not None,
        measures=list(measures),
        facts=facts,
        nodes=visits,
    )


def _names(trials: pd.DataFrame, campaign: Campaign) -> dict[str, str]:
    """The scheduler's name for each host, which need not be the one that it has for itself."""
    rounds = trials.drop_duplicates("node")[["node", "round"]].to_numpy()
    return {host: place_of(campaign, int(number))[0] or host for host, number in rounds}


def _costs(
    all_trials: pd.DataFrame, known: dict[str, Metric], campaign: Campaign, plan: str
) -> Iterator[tuple[str, Measure, "pd.Series[float]"]]:
    """Yield a node, a measure, and its logarithm in each round."""
    valid = all_trials[all_trials["failure"] == ""]
    for workload, metrics in metrics_by_workload(valid, known).items():
        for name in main_metrics(metrics):
            trials = valid[(valid["workload"] == workload) & (valid[name] > 0)]
            sign = -1 if metrics[name].better == "higher" else 1
            # It is the node's time for one job: without SMT, "full" is fewer and faster copies.
            trials = trials.assign(cost=sign * np.log(trials[name]) - np.log(trials["slots"]))
            by_arm = _against_baseline(trials, campaign).groupby(["node", "load", "arm"])
            for (node, load, arm), rows in by_arm:
                versus = "" if arm == campaign.baseline else campaign.baseline
                measure = Measure(plan, workload, str(load), name, str(arm), versus)
                yield str(node), measure, rows.groupby("round")["cost"].mean()


def _against_baseline(trials: pd.DataFrame, campaign: Campaign) -> pd.DataFrame:
    """An arm's cost becomes its excess, which has none of the noise that the node adds to both."""
    is_baseline = trials["arm"].isin([campaign.baseline, campaign.control])
    baseline = trials["cost"].where(is_baseline)
    paired = baseline.groupby([trials[key] for key in TOGETHER]).transform("mean")
    place = [trials["node"], trials["load"]]
    excess = trials["cost"] - paired.fillna(baseline.groupby(place).transform("mean"))
    # Where the baseline ran in both ways, its whole trials are the ones that users' jobs are like.
    is_whole = trials["turn_group"] == 0
    has_whole = (is_baseline & is_whole).groupby(place).transform("any")
    own = trials[is_baseline & (is_whole | ~has_whole)].assign(arm=campaign.baseline)
    others = trials.assign(cost=excess, arm=trials["arm"].astype(str))[~is_baseline]
    return pd.concat([own, others]).dropna(subset="cost")


def _facts(origin: Origin, names: dict[str, str]) -> dict[str, dict[str, str]]:
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for what, host, value in recorded_facts(origin):
        if not what.startswith(f"{origin.campaign.control}: "):
            facts[names.get(host, host)][what] = REDACTOR.text(value)
    for host, record in origin.nodes.items():
        its_facts = facts[names.get(host, host)]
        its_facts["heptare"] = origin.campaign.heptare
        if memory := record["facts"].get("memory"):  # Each kernel keeps a little more or less.
            its_facts["memory"] = f"{int(memory.split()[0]) / KIB_PER_GIB:.0f} GiB"
    return facts


def _how_it_ran(trials: pd.DataFrame) -> dict[str, str]:
    pairings = trials.groupby("arm")["pairing"].unique()
    return {
        "slots": ", ".join(map(str, sorted(trials["slots"].unique()))),
        **{f"{arm}: pairing": " and ".join(sorted(its)) for arm, its in pairings.items()},
    }


def _disturbances(trials: pd.DataFrame, campaign: Campaign) -> dict[str, str]:
    bare = trials[trials["arm"].isin([campaign.baseline, campaign.control])]
    cpus = trials.groupby("node")["node_cpus"].max()
    stolen = conditions.mean_above(trials, "steal_share", conditions.MAX_STEAL)
    busy = conditions.mean_above(bare, "other_cpus", conditions.MAX_OTHER_CPUS)
    found = {node: f"{share:.0%} of the CPU time was stolen" for node, share in stolen.items()}
    for node, others in busy.items():
        if others > conditions.MAX_OTHER_SHARE * cpus[node]:
            found[node] = f"other work kept {others:.1f} CPUs busy"
    return found


def _failures(origin: Origin, names: dict[str, str], trials: pd.DataFrame) -> dict[str, str]:
    invalid = trials.loc[trials["failure"] != "", ["node", "arm", "failure"]].to_numpy()
    failures = {node: f"a trial in {arm} is invalid: {why}" for node, arm, why in invalid}
    for record in origin.unavailable:
        text = f'the arm "{record["arm"]}" cannot run: {record["cause"]}'
        failures[names.get(record["host"], record["host"])] = text
    return failures
