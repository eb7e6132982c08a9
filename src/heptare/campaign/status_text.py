"""Puts a campaign's status into words."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from heptare.campaign.folder import resume_command
from heptare.campaign.standing import Cause, Outcome
from heptare.campaign.status import Failure, Status
from heptare.core.messages import count, duration, say
from heptare.core.redaction import REDACTOR

CAUSES_SHOWN = 10


def _counts(status: Status) -> str:
    counts: dict[str, int] = {
        "running": status.running,
        "waiting": status.waiting.total(),
        **{outcome: status.ended(outcome) for outcome in Outcome},
        "not started": status.unsent,
    }
    others = "".join(f", {number} {state}" for state, number in counts.items() if number)
    unknown = "; the scheduler does not answer" if status.no_answer else ""
    return f"{status.done} of {count(status.total, 'block')} done{others}{unknown}."


def _time_left(status: Status) -> str:
    if status.done == status.total:
        return ""
    if status.running_jobs:
        left = duration(status.work_left_s / status.running_jobs)
        return f" About {left} left, with {count(status.running_jobs, 'job')} at a time."
    return f" The rest is about {duration(status.work_left_s)} of one node's time."


def _failures(failures: list[Failure]) -> Iterator[str]:
    by_cause: dict[Cause, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_cause[failure.cause].append(failure)
    for cause, (first, *others) in list(by_cause.items())[:CAUSES_SHOWN]:
        blocks = count(first.blocks + sum(other.blocks for other in others), "block")
        jobs = f" in {count(1 + len(others), 'job')}" if first.job else ""
        yield f"  {cause.outcome}: {blocks}{jobs}: {cause.text}"
        if first.log:
            yield f"    log: {first.log}"
    if len(by_cause) > CAUSES_SHOWN:
        yield f"  and jobs with {count(len(by_cause) - CAUSES_SHOWN, 'other cause')}"


def details(status: Status, folder: Path) -> str:
    lines = [_counts(status) + _time_left(status)]
    lines += [f"  waiting: {count(n, 'block')}: {why}" for why, n in status.waiting.most_common()]
    lines += _failures(status.failures)
    if status.advice:
        lines.append(status.advice)
    if any(failure.still_queued for failure in status.failures):
        lines.append("Jobs that cannot start stay in the queue until `heptare cancel` or `resume`.")
    if status.ended(Outcome.FAILED):
        lines.append(f"To try again with the same plan: {resume_command(folder)}")
        lines.append("A changed plan needs a new campaign.")
    elif status.failures:
        lines.append(status.reboot or f"To run what is missing: {resume_command(folder)}")
    elif status.unsent:
        lines.append(status.reboot or f"To run what has not started: {resume_command(folder)}")
    elif status.done == status.total and status.undecided:
        lines.append(f"To add the rounds that precision_pct needs: {resume_command(folder)}")
    if status.done and status.doctor:
        lines.append(f"For the findings: heptare doctor {shlex.quote(str(folder))}")
    elif status.done:
        lines.append(f"For the table: heptare analyze {shlex.quote(str(folder))}")
    return REDACTOR.text("\n".join(lines))  # An older worker's log may hold secrets.


class Progress:
    """Prints a line whenever the counts change."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, status: Status) -> None:
        reasons = f" Waiting: {'; '.join(status.waiting)}." if status.waiting else ""
        notes = f"{reasons} {status.advice}".rstrip()
        if _counts(status) + notes != self._shown:
            self._shown = _counts(status) + notes
            say(_counts(status) + _time_left(status) + notes)
