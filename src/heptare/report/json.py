"""The table as JSON, with all else that a report shows."""

import json
from dataclasses import asdict
from typing import Any, Final

import numpy as np
import pandas as pd

from heptare.analysis.confinement import confinements
from heptare.analysis.delivery import deliveries
from heptare.analysis.result import Result
from heptare.analysis.rows import public
from heptare.report.summary import Summary

ARM_KEYS: Final = ("arm", "host", "runtime", "image", "command", "expect", "remedies", "facts")


def render(result: Result | Summary) -> str:
    document = {
        "rows": _objects(result.table),
        "warnings": [note.plain() for note in result.warnings],
        "notes": [note.plain() for note in (*result.warnings, *result.notes)],
    }
    further = result.data if isinstance(result, Summary) else _of_trials(result)
    return json.dumps(further | document, indent=1, allow_nan=False, default=_objects) + "\n"


def _of_trials(result: Result) -> dict[str, Any]:
    origins, comparison, fleet = result.measurements.origins, result.comparison, result.fleet
    breakage = result.breakage
    return {
        "campaign": origins[0].campaign.id if len(origins) == 1 else None,
        "baseline": result.baseline,
        "budget_pct": comparison.budget_pct,
        "job_hours": comparison.design.job_hours,
        "headlines": _objects(public(result.headlines)),
        "together": _objects(public(result.together)),
        "throughput": _objects(result.throughput),
        "slots": list(map(asdict, result.slots)),
        "fleet": fleet
        and {
            "rows": _objects(fleet.table),
            "unmeasured": [kind.name for kind in fleet.unmeasured],
            "unmatched_cpus": fleet.strangers,
        },
        "shifts": _objects(result.across.shifts) if result.across else [],
        "cpu_split": result.cpu_split,
        "profiles": result.cpu_samples,
        "changes": list(map(asdict, result.changes)),
        "abilities": [one.plain(has_pilots=breakage.has_pilots) for one in breakage.tradeoffs],
        "delivery": list(map(asdict, deliveries(origins))),
        "confinement": list(map(asdict, confinements(result.trials, origins, comparison.order))),
        "arms": [{key: arm[key] for key in ARM_KEYS} for origin in origins for arm in origin.arms],
        "nodes": {host: node["facts"] for origin in origins for host, node in origin.nodes.items()},
    }


def _objects(table: pd.DataFrame) -> list[dict[Any, Any]]:
    cells = table.astype(object)
    return cells.where(cells.notna() & ~cells.isin(["", np.inf, -np.inf]), None).to_dict("records")
