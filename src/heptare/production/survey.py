"""One survey: which of its jobs count, and what they say about total time."""

import fnmatch
import math
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import pandas as pd

from heptare.analysis import comparison, verdicts
from heptare.analysis.rows import Row
from heptare.analysis.setting import Choices
from heptare.core.messages import count
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import printable
from heptare.production.estimate import growth_to_see, more_often, overhead_in_groups_pct
from heptare.production.real_jobs import DONE, RUNNING, TIME_LIMIT
from heptare.production.spool import SurveySettings

GROUP = ["account", "name", "node_type"]
FILLS_LIMIT = 0.9  # a job that runs for this much of its limit probably stopped because of it
MAX_KILLED = 0.05
MIN_FREEDOM = 10  # with less, the spread is too rough to forecast from or to judge by
MAX_MIXED_SHARE = 0.05


@dataclass(frozen=True)
class Survey:
    name: str
    wanted: int  # the count that was set beforehand
    budget_pct: float
    arms: list[str]  # the baseline first
    counted: pd.DataFrame  # the first `wanted` jobs, with the columns group and fills_limit
    pilots: pd.DataFrame
    later: int

    @property
    def not_yet(self) -> str | None:
        """Short jobs end first. So the jobs that count are those that began first."""
        if len(self.counted) < self.wanted:
            return f"{len(self.counted)} of {self.wanted} jobs"
        running = int((self.counted["outcome"] == RUNNING).sum())
        return f"{count(running, 'job')} still running" if running else None


def survey_of(text: str, jobs: pd.DataFrame, choices: Choices) -> Survey:
    settings = msgspec.json.decode(text, type=SurveySettings)
    arms = list(dict.fromkeys(map(printable, [settings.baseline, *settings.shares])))
    if choices.baseline:
        arms.sort(key=comparison.chosen(choices.baseline, arms, "surveyed arm").__ne__)
    pilot = _matches(jobs["account"], settings.pilot_accounts)
    pilot |= _matches(jobs["name"], settings.pilot_names)
    others = jobs[~pilot].sort_values("began", kind="stable")
    counted = others[: settings.jobs]
    group = counted.groupby(GROUP, dropna=False).ngroup()
    fills = (counted["wall_s"] >= FILLS_LIMIT * counted["limit_s"]).where(counted["wall_s"].notna())
    # In each arm, or one that is slow enough to run into the limit would hide its own cost.
    by_arm = fills.astype(float).groupby([group, counted["arm"]]).transform("mean")
    counted = counted.assign(group=group, fills_limit=by_arm.groupby(group).transform("min") > 0.5)
    return Survey(
        f"survey {printable(settings.id)}",
        settings.jobs,
        choices.budget_pct or settings.budget_pct,
        arms,
        counted,
        pd.concat([jobs[pilot], counted[counted["fills_limit"]]]),
        len(others) - len(counted),
    )


def _matches(names: "pd.Series[str]", patterns: list[str]) -> "pd.Series[bool]":
    matching = {name for pattern in patterns for name in fnmatch.filter(names.unique(), pattern)}
    return names.isin(matching)


class SurveyRow(Row, total=False):
    jobs_needed: int | None  # for a survey that would find a free arm within the budget


def time_rows(survey: Survey) -> list[SurveyRow]:
    """A job that was killed at its limit counts with that time, which is the least it needed."""
    jobs = survey.counted[~survey.counted["fills_limit"] & (survey.counted["outcome"] != RUNNING)]
    ended = {arm: jobs[jobs["arm"] == arm].set_index("group") for arm in survey.arms}
    timed = {
        arm: arm_jobs[arm_jobs["outcome"].isin([DONE, TIME_LIMIT])]
        for arm, arm_jobs in ended.items()
    }
    baseline, rows = survey.arms[0], []
    for arm, arm_jobs in timed.items():
        row: SurveyRow = {"workload": survey.name, "metric": "wall_s", "unit": "s", "arm": arm}
        row |= {"versus": baseline, "n": len(arm_jobs), "mean": arm_jobs["wall_s"].mean()}
        row |= {"invalid": len(ended[arm]) - len(arm_jobs), "headline": arm != baseline}
        if arm != baseline:
            doubts = dict.fromkeys(_doubts(ended[arm], ended[baseline]), "")
            row |= _compared(survey, arm_jobs, timed[baseline], doubts)
        rows.append(row)
    return rows


def _doubts(arm_jobs: pd.DataFrame, baseline: pd.DataFrame) -> Iterator[Doubt]:
    """Real jobs fail in any arm, so one failure is not yet the arm's own."""
    if arm_jobs["failed_starts"].any():  # also where the job went back to the queue, and ran later
        yield Doubt.DID_NOT_START
    failures = [(int((side["outcome"] != DONE).sum()), len(side)) for side in (arm_jobs, baseline)]
    if len(arm_jobs) and len(baseline) and more_often(*failures):
        yield Doubt.FAILS_MORE
    if len(arm_jobs) and len(baseline) and more_often(*failures[::-1]):
        yield Doubt.BASELINE_FAILS_MORE
    killed_s = arm_jobs["wall_s"].where(arm_jobs["outcome"] == TIME_LIMIT).sum()
    if killed_s > MAX_KILLED * arm_jobs["wall_s"].sum():
        yield Doubt.CUT_SHORT
    if any(side["other_arms"].mean() > MAX_MIXED_SHARE for side in (arm_jobs, baseline)):
        yield Doubt.MIXED_ARMS


def _compared(
    survey: Survey, arm_jobs: pd.DataFrame, baseline: pd.DataFrame, doubts: dict[Doubt, str]
) -> SurveyRow:
    overhead = overhead_in_groups_pct(arm_jobs["wall_s"], baseline["wall_s"])
    row: SurveyRow = {"overhead_pct": overhead.value, "replicated_by": "job"}
    row |= {"ci_low_pct": overhead.low, "ci_high_pct": overhead.high, "replicates": overhead.units}
    if (overhead.freedom or 0) >= MIN_FREEDOM:
        ended = int((survey.counted["outcome"] != RUNNING).sum())
        row["jobs_needed"] = math.ceil(min(ended * growth_to_see(overhead, survey.budget_pct), 1e9))
    else:
        doubts[Doubt.FEW_JOBS] = ""
    if survey.not_yet:
        doubts[Doubt.SURVEY_OPEN] = survey.not_yet
    if survey.counted["emulated"].any():
        doubts[Doubt.EMULATED] = ""
    if verdicts.is_implausible(overhead):
        doubts[Doubt.IMPLAUSIBLE] = ""
    evidence = verdicts.Evidence(overhead=overhead, doubts=doubts)
    return {**row, **verdicts.judged(evidence, survey.budget_pct), "more_needed": None}
