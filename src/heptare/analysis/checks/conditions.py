"""What the trials record about the conditions under which they ran."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.checks.kinds import warning
from heptare.analysis.comparison import Comparison
from heptare.analysis.sides import Mask, codes, with_their_sizes
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note, Origin
from heptare.inputs.metrics import WALL

MAX_STEAL = 0.01
MAX_OTHER_CPUS = 0.25
MAX_OTHER_SHARE = 0.03  # of a wide node, whose daemons and stopwatches need more than that
MIN_S = 2  # the kernel counts in ticks of 10 ms, so in less time a share is mostly rounding
MAX_REASONS = 20
MAX_CACHED = 0.2
THROTTLE_S = 0.1  # the longest that one event stops a trial: a period of the CPU quota
PAGE_S = 0.01  # the longest that one page takes: a seek of a hard disk
MIN_DELAY_SHARE = 0.001


def disturbances(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    if stolen := mean_above(trials, "steal_share", MAX_STEAL):
        names = listed(f"{100 * share:.1f}% on {node}" for node, share in stolen.items())
        about = trials["node"].isin(stolen).to_numpy()
        yield warning(Doubt.STEAL_TIME, f"CPU time was stolen: {names}.", about)
    for doubt, column, longest_s, what in (
        (Doubt.THROTTLED, "throttle_events", THROTTLE_S, "The CPUs were throttled"),
        (Doubt.SWAPPED, "swapped_pages", PAGE_S, "The node swapped"),
    ):
        if (hit := _delayed(trials, column, longest_s)).any():
            nodes = listed(trials.loc[hit, "node"].unique())
            yield warning(doubt, f"{what} in {count(int(hit.sum()), 'trial')}, on {nodes}.", hit)
    yield from _short_of_memory(trials)
    node_cpus = trials["node_cpus"].groupby(trials["node"]).max()
    busy = mean_above(of_baseline(trials, arms), "other_cpus", MAX_OTHER_CPUS)
    if loaded := {n: cpus for n, cpus in busy.items() if cpus > MAX_OTHER_SHARE * node_cpus[n]}:
        names = listed(f"{cpus:.1f} CPUs busy on {node}" for node, cpus in loaded.items())
        about = trials["node"].isin(loaded).to_numpy()
        yield warning(Doubt.OTHER_LOAD, f"Something beside the workload kept {names}.", about)
    if len(crowded := trials.loc[trials["crowded"], "slots"]):
        text = f"From {count(crowded.min(), 'slot')} on, the copies outnumbered the CPUs."
        yield warning("more-slots-than-cpus", text)


def of_baseline(trials: pd.DataFrame, arms: Comparison) -> pd.DataFrame:
    """The trials that show other work. Beside an arm, its daemon's would pass for that."""
    shown = trials.filter(["node", WALL, "node_elapsed_s", "other_cpus", "contention_stretch"])
    return shown[trials["arm"].isin([arms.design.baseline, arms.design.control])]


def _short_of_memory(trials: pd.DataFrame) -> Iterator[Note]:
    """At its limit a job loses pages of its cache, and arms outside its cgroup do not."""
    killed = (trials["oom_kills"] > 0).to_numpy()
    if (hit := killed | _delayed(trials, "memory_limit_events", PAGE_S)).any():
        nodes = listed(trials.loc[hit, "node"].unique())
        text = f"The job was at its memory limit in {count(int(hit.sum()), 'trial')}, on {nodes}."
        if killed.any():
            text += f" The kernel killed a process in {killed.sum()} of them."
        yield warning(Doubt.MEMORY_LIMIT, text, hit)


def _delayed(trials: pd.DataFrame, column: str, longest_s: float) -> Mask:
    """Marks the trials with such events, if those could have cost their arm enough to matter."""
    if not (hit := trials[column] > 0).any():
        return hit.to_numpy()
    cell = codes(trials, "workload", "kernel", "arm", "slots")
    time_s = trials.reindex(columns=[WALL])[WALL].fillna(trials["node_elapsed_s"])
    delay_s = longest_s * trials[column].groupby(cell).transform("sum")
    return (hit & (delay_s > MIN_DELAY_SHARE * time_s.groupby(cell).transform("sum"))).to_numpy()


def mean_above(trials: pd.DataFrame, column: str, limit: float) -> dict[str, float]:
    """Returns the nodes on which the mean over time exceeds `limit`, with that mean."""
    if WALL not in trials:
        return {}
    wall_s = trials[WALL].fillna(trials["node_elapsed_s"]).where(trials[column].notna())
    total_s = wall_s.groupby(trials["node"]).sum()
    means = (trials[column] * wall_s).groupby(trials["node"]).sum() / total_s
    found = means[(means > limit) & (total_s >= MIN_S)].sort_values(ascending=False)
    return {str(node): float(mean) for node, mean in found.items()}


def served_by_cache(trials: pd.DataFrame) -> Iterator[Note]:
    """Warns of the workloads and arms whose file I/O did not reach the disks."""
    known = trials[trials["cached_share"].notna() & (trials["failure"] == "")]
    shares = known.groupby(["workload", "arm"], sort=False)["cached_share"].mean()
    if (found := shares[shares > MAX_CACHED]).empty:
        return
    texts = (
        f"{share:.0%} for {arm} in {name}" for name, arm, share in found.reset_index().to_numpy()
    )
    text = f"A cache, and not the node's disks, took much of fio's I/O: {listed(texts, 20)}."
    about = pd.MultiIndex.from_frame(trials[["workload", "arm"]]).isin(found.index)
    yield warning(Doubt.CACHED, text, about)


def failed_trials(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    """The lost trials may have been an arm's slow ones, or the baseline's fast ones."""
    totals = trials["arm"].value_counts().to_dict()
    failed = trials[trials["failure"] != ""].groupby(["arm", "failure"], sort=False)["log"]
    texts = [
        f"{size} of {count(totals[arm], 'trial')} of {arm} invalid: {failure}"
        + (f" (see {log})" if log else "")
        for arm, failure, size, log in failed.agg(["size", "first"]).reset_index().to_numpy()
    ]
    if len(texts) > MAX_REASONS:
        texts[MAX_REASONS:] = [f"Likewise for {len(texts) - MAX_REASONS} more arms or reasons"]
    if texts:
        invalid, place = trials["failure"] != "", [*arms.scope, "kernel"]
        about = with_their_sizes(trials, invalid, *place, "arm")
        if (of_control := invalid & (trials["arm"] == arms.design.control)).any():
            is_baseline = (trials["arm"] == arms.design.baseline).to_numpy()
            about |= is_baseline & with_their_sizes(trials, of_control, *place)
        yield warning(Doubt.INVALID, ". ".join(texts) + ".", about)


def mixed_hardware(trials: pd.DataFrame, scope: list[str]) -> Iterator[Note]:
    cpus = [cpu for cpu in trials["node_type"].unique() if cpu]
    if len(cpus) > 1 and not {"node", "node_type"} & set(scope):
        yield warning("mixed-hardware", f"The nodes are of {len(cpus)} types: {listed(cpus)}.")


def unlike_arms(
    trials: pd.DataFrame, baseline: str, same_isolation: set[str], origins: list[Origin]
) -> Iterator[Note]:
    """Notes what differs between the arms besides their isolation."""
    if hosts := list(trials.loc[trials["emulated"], "node"].unique()):
        text = f"The CPU of {listed(hosts)} is emulated, so there are no verdicts."
        if not trials.loc[trials["node"].isin(hosts), "emulated"].all():
            arms = listed(trials.loc[trials["emulated"], "arm"].unique(), 20)
            text = f"The CPU of {arms} is emulated: those times say nothing about hardware."
        advice = "Measure on hardware, with KVM for VMs."
        yield Note(Doubt.EMULATED, text, advice, first=True, about=trials["emulated"].to_numpy())
    known = trials[(trials["failure"] == "") & (trials["image"] != "")]
    known = known[["arm", "image", "speculation"]].drop_duplicates()
    usual = known[known["arm"] == baseline]
    if usual.empty:
        return
    for arm, image, _ in (
        known[~known["image"].isin(usual["image"])].drop_duplicates("arm").to_numpy()
    ):
        yield Note(
            "other-image",
            f"{arm} has another image than {baseline} ({image}): its overhead is that of "
            + (
                "the userland alone."
                if arm in same_isolation
                else "isolation and userland together."
            ),
        )
    # Another kernel's flags are not the node's.
    other_kernel = [
        isolation for isolation in trials["isolation"].unique() if "kernel" in isolation
    ]
    shown = ~trials.loc[known.index, "isolation"].isin(other_kernel)
    odd = known[shown & ~known["speculation"].isin(usual["speculation"])]
    asked = {arm.name for origin in origins for arm in origin.campaign.arms if arm.mitigations}
    for arm, _, flags in odd.drop_duplicates("arm").to_numpy():
        yield Note(
            "speculation",
            f"{arm} ran with other speculation flags ({flags}) than {baseline} "
            f"({usual['speculation'].iloc[0]}).",
            "The plan asks for mitigations."
            if asked & {arm, baseline}
            else "A seccomp filter can switch these mitigations on, which slows pure computation.",
        )
