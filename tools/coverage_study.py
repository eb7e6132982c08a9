"""How often the 95% interval holds the true overhead, in seeded simulations: make coverage.

Each simulated campaign is a workload of one table, which goes through `heptare.overhead`.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import heptare
from heptare.analysis.adaptive import total_rounds
from heptare.core.spec import Arm, Campaign, Workload
from heptare.inputs.measurements import Design as Plan
from heptare.inputs.measurements import Measurements, Origin, as_trials
from heptare.inputs.metrics import WALL, Metric

TRUTH = 0.03
BATCH = 2000
Values = NDArray[np.float64]


class Design:
    """A design has every combination of the given levels, for `campaigns` campaigns."""

    def __init__(
        self, rng: np.random.Generator, campaigns: int, **levels: list[int] | range
    ) -> None:
        factors = {
            "workload": range(campaigns),
            "round": range(1, 7),
            **levels,
            "arm": ["native", "arm"],
        }
        self.rng = rng
        self.rows = pd.MultiIndex.from_product(
            list(factors.values()), names=list(factors)
        ).to_frame(False)
        self.is_arm = (self.rows["arm"] == "arm").to_numpy()

    def normal(self, *shared_by: str) -> Values:
        """Draw once for each row, or once for the rows of a campaign that agree in `shared_by`."""
        if not shared_by:
            return self.rng.normal(size=len(self.rows))
        groups = self.rows.groupby(["workload", *shared_by]).ngroup().to_numpy()
        return np.asarray(self.rng.normal(size=groups.max() + 1)[groups])

    def timed(self, factor: Values, noise: float = 0.01) -> pd.DataFrame:
        usual = 100 * np.where(self.is_arm, 1 + TRUTH, 1)
        return self.rows.assign(wall_s=usual * factor * (1 + noise * self.normal()))


def drift(design: Design) -> pd.DataFrame:
    position = 2 * design.rows["round"].to_numpy() + ((design.normal("round") > 0) == design.is_arm)
    return design.timed(1 + 0.01 * position)


def lognormal(design: Design) -> pd.DataFrame:
    return design.timed(np.exp(0.2 * design.normal()), 0)


def unequal(design: Design) -> pd.DataFrame:
    return design.timed(np.where(design.is_arm, 1 + 0.05 * design.normal(), 1))


def shared_by_a_round(design: Design) -> pd.DataFrame:
    return design.timed(1 + 0.03 * design.normal("round", "arm"))


def by_node(design: Design) -> pd.DataFrame:
    speed = np.exp(0.1 * design.normal("node"))
    return design.timed(speed * np.where(design.is_arm, 1 + 0.02 * design.normal("node"), 1))


def missing(design: Design) -> pd.DataFrame:
    trials = design.timed(1 + 0.05 * design.normal("round"))
    return trials[design.rng.random(len(trials)) > 0.15]


def unpaired(design: Design) -> pd.DataFrame:
    return unequal(design).drop(columns="round")


def kernels(design: Design) -> pd.DataFrame:
    trials = design.timed(1 + 0.02 * design.normal("boot", "arm"))
    boots = trials["arm"] + trials["boot"].astype(str)
    return trials.assign(kernel=trials["arm"], arm="native", boot=boots)


def stopped_when_enough(noise: float, budget_pct: float) -> Callable[[Design], pd.DataFrame]:
    """Run 6 to 30 rounds, by the rule that real campaigns follow, for a precision of 1.5%."""

    def simulate(design: Design) -> pd.DataFrame:
        trials = design.timed(np.ones(len(design.rows)), noise).astype({"workload": str})
        trials = trials.assign(sequential=True)
        totals = {name: {"1": 6} for name in trials["workload"].unique()}
        arms = [Arm(name, "native") for name in ("native", "arm")]

        def so_far(names: Iterable[str]) -> pd.DataFrame:
            last = trials["workload"].map({name: totals[name]["1"] for name in names})
            return as_trials(trials[trials["round"] <= last])

        growing = dict(totals)
        while growing:
            workloads = [Workload(name, []) for name in growing]
            plan = Campaign("", 0, workloads, arms, "native", None, [1], 6, budget_pct)
            origin = Origin(
                input="",
                campaign=replace(plan, max_rounds=30, precision_pct=1.5),
                nodes={},
                arms=[],
                finished_blocks=0,
                planned_blocks=0,
            )
            measured = Measurements(
                so_far(growing), {WALL: Metric("s")}, Plan(budget_pct=budget_pct), origins=[origin]
            )
            decided = total_rounds(measured, growing)
            growing = {name: total for name, total in decided.items() if total != totals[name]}
            totals |= decided
        return so_far(totals)

    return simulate


def spikes(design: Design) -> pd.DataFrame:
    hit = design.rng.random(len(design.rows)) < 0.05
    return design.timed(np.where(design.is_arm, (1 + 0.5 * hit) / 1.025, 1))


def skew(design: Design) -> pd.DataFrame:
    delay = 0.05 * (np.exp(design.normal()) - np.exp(0.5))
    return design.timed(np.where(design.is_arm, 1 + delay, 1))


def wandering(design: Design) -> pd.DataFrame:
    phase = 2 * np.pi * design.rng.random(BATCH)[design.rows["workload"]]
    swing = np.sin(phase + 2 * np.pi * design.rows["round"].to_numpy() / 24)
    return design.timed(np.where(design.is_arm, 1 + 0.02 * swing, 1))


@dataclass(frozen=True)
class Scenario:
    text: str
    simulate: Callable[[Design], pd.DataFrame]
    levels: dict[str, list[int] | range]


HOLDS = {
    "shared drift": Scenario("each trial 1% slower than the one before", drift, {}),
    "lognormal noise": Scenario("sigma 0.2", lognormal, {}),
    "unequal variances": Scenario("5% more noise in the arm", unequal, {}),
    "correlated slots": Scenario(
        "8 copies that share 3% of noise", shared_by_a_round, {"slots": [8], "slot": range(8)}
    ),
    "pooled slot counts": Scenario(
        "3 that share 3% of noise in a round", shared_by_a_round, {"slots": [1, 2, 4]}
    ),
    "overhead varies by node": Scenario(
        "by 2 points, on 3 nodes whose speeds vary by 10%", by_node, {"node": range(3)}
    ),
    "missing trials": Scenario("15% at random, of 10 rounds", missing, {"round": range(1, 11)}),
    "a range, stopped early": Scenario(
        "6 to 30 rounds for a precision of 1.5%, with the budget at the truth",
        stopped_when_enough(0.01, 3),
        {"round": range(1, 31)},
    ),
    "a range, stopped late": Scenario(
        "the same with 2% of noise", stopped_when_enough(0.02, 3), {"round": range(1, 31)}
    ),
    "a range, stopped by a verdict": Scenario(
        "with 3% of noise, and a budget of 10%",
        stopped_when_enough(0.03, 10),
        {"round": range(1, 31)},
    ),
    "unpaired arms": Scenario("with unequal variances", unpaired, {}),
    "kernels": Scenario("5 boots each, which vary by 2%", kernels, {"boot": range(5)}),
}
FAILS = {
    "rare spikes": Scenario("5% of the arm's trials take 50% longer", spikes, {}),
    "skew in one arm": Scenario("a lognormal delay of sigma 1, with median 5%", skew, {}),
    "overhead that drifts": Scenario("by 2 points either way, over 24 rounds", wandering, {}),
}


def coverage(
    scenario: Scenario, campaigns: int = BATCH, seed: int = 1, rounds: int | None = None
) -> float:
    levels = scenario.levels | ({"round": range(1, rounds + 1)} if rounds else {})
    trials = scenario.simulate(Design(np.random.default_rng(seed), campaigns, **levels))
    compare = "kernel" if trials.get("kernel", pd.Series()).nunique() > 1 else "arm"
    table = heptare.overhead(trials, compare=compare)  # type: ignore[arg-type]
    rows = table.dropna(subset="ci_low_pct").drop_duplicates("workload", keep="last")
    return float(
        ((rows["ci_low_pct"] <= 100 * TRUTH) & (rows["ci_high_pct"] >= 100 * TRUTH)).sum()
        / campaigns
    )


def main() -> None:
    logging.getLogger("heptare").setLevel(logging.ERROR)
    for name, scenario in (HOLDS | FAILS).items():
        shares = [
            np.mean([coverage(scenario, BATCH, seed, rounds) for seed in range(5)])
            for rounds in ([None, 30] if name in FAILS else [None])
        ]
        print(
            f"| {name} | {scenario.text} | {' | '.join(f'{share:.1%}' for share in shares)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
