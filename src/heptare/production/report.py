"""The report on real jobs."""

import math
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.estimate import paired_difference
from heptare.analysis.rows import rows_of
from heptare.core.messages import count, listed
from heptare.production.real_jobs import DONE, FAILED, LOST, NOT_STARTED, RUNNING, TIME_LIMIT
from heptare.production.result import PHASES, RealJobsResult
from heptare.production.survey import Survey, SurveyRow
from heptare.report.document import Cells, Heading, Paragraph, Part, Verdict, table
from heptare.report.figures import JUDGEMENT, amount, interval, percent, with_margin
from heptare.report.summary import Summary

OUTCOMES = (DONE, FAILED, TIME_LIMIT, NOT_STARTED, LOST, RUNNING)


def summary(result: RealJobsResult) -> Summary:
    surveys = [
        {"name": survey.name, "jobs_wanted": survey.wanted, "jobs_counted": len(survey.counted)}
        | {
            "budget_pct": survey.budget_pct,
            "over": not survey.not_yet,
            "pilots": len(survey.pilots),
        }
        for survey in result.surveys
    ]
    data = {"baseline": result.arms[0], "jobs": len(result.jobs.table), "surveys": surveys}
    trees = {"jobs": result.jobs.table.astype({"user": float})}
    newest = dict.fromkeys(result.table["workload"], result.jobs.table["began"].max())
    newest |= {survey.name: survey.counted["began"].max() for survey in result.surveys}
    parts, inputs = list(_parts(result)), result.jobs.inputs
    return Summary(parts, result.table, result.notes, inputs, data, trees, measured_at=newest)


def _parts(result: RealJobsResult) -> Iterator[Part]:
    jobs = result.jobs.table
    if not result.surveys:
        text = (
            "No job was given its arm at random, so total times are not compared: jobs differ "
            "more than arms do. A [plugin.survey] in the plan does that."
        )
        yield Paragraph(text, "answer")
    for survey in reversed(result.surveys):
        yield from _survey(survey, result.table[result.table["workload"] == survey.name])
    hosts = count(jobs["host"].nunique(), "node")
    yield Heading(f"All {count(len(jobs), 'job')} on {hosts}")
    yield Paragraph("A task's launch and teardown, with half the 95% interval over the jobs.")
    yield table(
        ["arm"],
        ["jobs", "tasks", "launch ms", "teardown ms", "CPU", "peak memory"],
        ["isolation seen"],
        [_phases(arm, arm_jobs) for arm, arm_jobs in _by_arm(jobs, result.arms)],
    )
    if not result.surveys or (jobs["survey"] == "").any():
        yield _outcomes(jobs, result.arms)
    for arm, arm_jobs in _by_arm(jobs[jobs["outcome"] != NOT_STARTED], result.arms):
        if again := int((arm_jobs["failed_starts"] > 0).sum()):
            yield Paragraph(f"{count(again, 'job')} ran only after {arm} had failed to start.")


def _by_arm(jobs: pd.DataFrame, arms: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((arm, arm_jobs) for arm in arms if len(arm_jobs := jobs[jobs["arm"] == arm]))


def _phases(arm: str, jobs: pd.DataFrame) -> Cells:
    times_ms = (1e3 * jobs[name].dropna().to_numpy() for name in PHASES)
    means = (paired_difference(times, 0 * times) for times in times_ms)
    seen = [
        set(kinds.split()) for kinds in jobs.loc[jobs["launch_s"].notna(), "isolation"].unique()
    ]
    return [
        *(arm, str(len(jobs)), str(jobs["tasks"].sum())),
        *(with_margin(m.value, m.half_width).removeprefix("+") if m.units else "" for m in means),
        *(amount(jobs["cpu_s"].mean(), "s"), amount(jobs["max_rss_bytes"].mean(), "bytes")),
        " ".join(sorted(set.intersection(*seen))) or "none" if seen else "",
    ]


def _outcomes(jobs: pd.DataFrame, arms: list[str]) -> Part:
    shown = [
        *OUTCOMES[:3],
        *(outcome for outcome in OUTCOMES[3:] if (jobs["outcome"] == outcome).any()),
    ]

    def cells(outcomes: "pd.Series[str]") -> Iterator[str]:
        ended = int((outcomes != RUNNING).sum())
        for outcome in shown:
            n = int((outcomes == outcome).sum())
            yield f"{n} ({100 * n / ended:.1f}%)" if n and outcome != RUNNING else str(n)

    rows: list[Cells] = [
        [arm, str(len(arm_jobs)), *cells(arm_jobs["outcome"])]
        for arm, arm_jobs in _by_arm(jobs, arms)
    ]
    return table(["arm"], ["jobs", *shown], [], rows)


def _survey(survey: Survey, rows: pd.DataFrame) -> Iterator[Part]:
    compared = rows_of(rows[rows["headline"]], SurveyRow)
    yield Paragraph(_sentence(survey, compared), "answer")
    yield Paragraph(
        f"Total time against {survey.arms[0]}, among jobs of one account, name and node type; + is "
        "slower. n counts the jobs of both arms that were compared. needed is the size of a survey "
        f"that would find a free arm within {survey.budget_pct:g}%, four times in five."
    )
    yield table(["arm"], ["n", *JUDGEMENT, "needed"], ["verdict"], list(map(_line, compared)))
    if len(others := survey.counted[~survey.counted["fills_limit"]]):
        yield _outcomes(others, survey.arms)
    if len(survey.pilots):
        yield Paragraph("Pilots, whose lifetime is fixed, and so have no overhead:")
        yield _outcomes(survey.pilots, survey.arms)


def _sentence(survey: Survey, compared: list[SurveyRow]) -> str:
    lead = survey.name.capitalize()
    if survey.not_yet:
        return f"{lead} has no verdict yet: {survey.not_yet}."
    said = (
        f"{row['arm']} "
        + (f"is {row['verdict']}" if pd.notna(row["verdict"]) else "gets no verdict")
        for row in compared
    )
    budget = f"the budget of {survey.budget_pct:g}%"
    return f"{lead}, of {survey.wanted} real jobs, against {budget}: {listed(said)}."


def _line(row: SurveyRow) -> Cells:
    word, why = row["verdict"] or "", row["withheld"] or ""
    return [
        *(row["arm"], str(row["replicates"]), percent(row["overhead_pct"])),
        interval(row["ci_low_pct"], row["ci_high_pct"]),
        "" if row["jobs_needed"] is None else f"~{_two_digits(row['jobs_needed'])} jobs",
        Verdict(word, why if word or not why else f"none: {why}"),
    ]


def _two_digits(number: int) -> int:
    step = int(10 ** max(len(str(number)) - 2, 0))
    return max(20, math.ceil(number / step) * step)
