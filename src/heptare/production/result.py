"""All that a report on real jobs shows."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from heptare.analysis import comparison
from heptare.analysis.estimate import unpaired_difference
from heptare.analysis.rows import POOLED, Row, as_table, public, rows_of
from heptare.analysis.setting import Choices
from heptare.core.errors import InputError
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Design, Note
from heptare.production.estimate import share_difference_pct
from heptare.production.real_jobs import DONE, RUNNING, TIME_LIMIT, RealJobs
from heptare.production.survey import Survey, SurveyRow, survey_of, time_rows

ALL_JOBS = "all jobs"
PHASES = ("launch_s", "teardown_s")


@dataclass(frozen=True)
class RealJobsResult:
    jobs: RealJobs
    arms: list[str]  # the baseline first
    surveys: list[Survey]
    table: pd.DataFrame
    notes: list[Note]

    def obstacles(self) -> Iterator[str]:
        """Yields whatever stands in the way of a plain yes."""
        if not self.surveys:
            yield "there is no survey"
        for row in rows_of(self.table[self.table["headline"]], Row):
            if row["verdict"] != "within":
                why = f" ({row['withheld']})" if row["withheld"] else ""
                yield f"{row['arm']} ({row['workload']}): {row['verdict'] or 'no verdict'}{why}"


def analyze_real_jobs(jobs: RealJobs, choices: Choices = Choices()) -> RealJobsResult:  # noqa: B008
    usual = Choices(choices.baseline, choices.budget_pct)
    if unfit := [name for name, value in vars(choices).items() if value != getattr(usual, name)]:
        option = f"--{unfit[0].replace('_', '-')}"
        raise InputError(f"{option} does not apply to records of real jobs", "leave it out")
    table = jobs.table
    surveyed = table[table["survey"] != ""].groupby("survey", sort=False)
    surveys = [survey_of(str(text), survey_jobs, choices) for text, survey_jobs in surveyed]
    design = Design(arms=surveys[-1].arms, baseline=surveys[-1].arms[0]) if surveys else Design()
    arms = comparison.arms_of(table, design, choices.baseline)
    rows = [row for survey in surveys for row in _survey_rows(survey)]
    rows += [*_phase_rows(table, arms), *_failure_rows(ALL_JOBS, table, arms)]
    common: Row = {"slots": POOLED, "emulated": bool(table["emulated"].any())}
    made = public(as_table([common | row for row in rows], SurveyRow))
    notes = [*jobs.notes, *_notes(table), *(n for survey in surveys for n in _survey_notes(survey))]
    return RealJobsResult(jobs, arms, surveys, made, notes)


def _survey_rows(survey: Survey) -> Iterator[Row]:
    yield from time_rows(survey)
    yield from _failure_rows(
        survey.name, survey.counted[~survey.counted["fills_limit"]], survey.arms
    )
    yield from _failure_rows(f"{survey.name}, pilots", survey.pilots, survey.arms)


def _phase_rows(jobs: pd.DataFrame, arms: list[str]) -> Iterator[Row]:
    for metric in PHASES:
        times = {arm: jobs.loc[jobs["arm"] == arm, metric].dropna().to_numpy() for arm in arms}
        for arm, arm_times in (
            (arm, arm_times) for arm, arm_times in times.items() if len(arm_times)
        ):
            row: Row = {"workload": ALL_JOBS, "metric": metric, "unit": "s", "arm": arm}
            row |= {"versus": arms[0], "n": len(arm_times), "mean": arm_times.mean()}
            if arm != arms[0] and (more := unpaired_difference(arm_times, times[arms[0]])).units:
                row |= _difference(more.value, more.low, more.high)
            yield row


def _difference(value: float, low: float, high: float) -> Row:
    figures: Row = {"difference": value, "difference_low": low, "difference_high": high}
    return figures | {"replicated_by": "job"}


def _failure_rows(workload: str, jobs: pd.DataFrame, arms: list[str]) -> Iterator[Row]:
    jobs = jobs[jobs["outcome"] != RUNNING]
    events = {
        "failed_pct": ~jobs["outcome"].isin([DONE, TIME_LIMIT]),
        "time_limit_pct": jobs["outcome"] == TIME_LIMIT,
    }
    for metric, happened in events.items():
        by_arm = {arm: happened[jobs["arm"] == arm] for arm in arms}
        counts = {arm: (int(mask.sum()), len(mask)) for arm, mask in by_arm.items() if len(mask)}
        for arm, (number, total) in counts.items():
            row: Row = {"workload": workload, "metric": metric, "unit": "%", "arm": arm}
            row |= {"versus": arms[0], "n": total, "mean": 100 * number / total}
            if arm != arms[0] and arms[0] in counts:
                row |= _difference(*share_difference_pct(counts[arm], counts[arms[0]]))
            yield row


def _notes(jobs: pd.DataFrame) -> Iterator[Note]:
    text = "Launch, teardown, CPU, memory and the isolation seen are self-reported by the tasks."
    yield Note("self-reported", text)
    if by_users := int((jobs["recorded_by"] != "root").sum()):
        text = f"For {count(by_users, 'job')} all figures are self-reported, as under HTCondor."
        yield Note("users-records", text)
    if mixed := int(jobs["other_arms"].sum()):
        text = f"In {count(mixed, 'job')} a step had another arm. A job counts under its first."
        yield Note("other-arms", text)


def _survey_notes(survey: Survey) -> Iterator[Note]:
    jobs, lead = survey.counted, survey.name.capitalize()
    if survey.not_yet:
        text = f"{lead} is not over. Short jobs end first, so its figures are only a first look."
        yield Note(Doubt.SURVEY_OPEN, text)
    if survey.later:
        text = f"{lead} ended at {survey.wanted} jobs, so {survey.later} later ones do not count."
        fix = "To begin another, render the plan with the count under needed, or else a larger one."
        yield Note("survey-over", text, fix)
    if len(names := jobs.loc[jobs["fills_limit"], "name"].unique()):
        text = f"Jobs named {listed(names)} mostly run until their limit, and count as pilots."
        yield Note("pilots", text, "List them in pilot_names, and they will not use up the count.")
