"""A campaign's status for scripts."""

import json
from pathlib import Path

from heptare.campaign.standing import Outcome
from heptare.campaign.status import Failure, Status
from heptare.core.redaction import REDACTOR
from heptare.core.spec import Campaign


def as_json(status: Status, folder: Path, campaign: Campaign, warnings: list[str]) -> str:
    missing = {
        "running": status.running,
        "waiting": status.waiting.total(),
        "not_started": status.unsent,
        **{outcome.name.lower(): status.ended(outcome) for outcome in Outcome},
    }
    document = {
        "campaign": campaign.id,
        "folder": str(folder),
        "created": campaign.created or None,
        "scheduler": campaign.scheduler,
        "state": _state(status),
        "blocks": {
            "total": status.total,
            "done": status.done,
            # Only the scheduler knows where the others stand, so a 0 would be a guess.
            **(dict.fromkeys(missing) if status.no_answer else missing),
        },
        "more_rounds_may_follow": status.undecided,
        "work_left_s": round(status.work_left_s, 1),
        "waiting": [{"reason": why, "blocks": n} for why, n in status.waiting.most_common()],
        "failures": list(map(_failure, status.failures)),
        "advice": status.advice or status.reboot or None,
        "warnings": warnings,
    }
    return json.dumps(REDACTOR.data(document), indent=1)  # An older worker's log may hold secrets.


def _state(status: Status) -> str:
    if status.done == status.total and not status.undecided:
        return "done"
    if status.no_answer:
        return "unknown"
    if status.running_jobs:
        return "running"
    return "waiting" if status.waiting else "stopped"


def _failure(failure: Failure) -> dict[str, object]:
    return {
        "job": failure.job or None,
        "blocks": failure.blocks,
        "outcome": failure.cause.outcome.name.lower(),
        "cause": failure.cause.text,
        "log": str(failure.log) if failure.log else None,
        "still_queued": failure.still_queued,
    }
